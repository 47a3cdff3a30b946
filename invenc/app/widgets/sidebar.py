"""The sidebar's groups of controls."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import panel as pn

from invenc.app.state import datasets
from invenc.app.state.run_configs import twin_model
from invenc.app.state.session import Session
from invenc.app.state.settings import Settings
from invenc.app.widgets.button import ICONS
from invenc.app.widgets.controls import Control, part_widgets
from invenc.app.widgets.layout import Text, action, column, heading, pair, sparse_column, words
from invenc.app.widgets.lazy import Later
from invenc.app.widgets.own_problem import own_controls
from invenc.config import OperatorConfig
from invenc.config.base import extra_of
from invenc.config.dashboard import DashboardConfig, RegulariseConfig
from invenc.config.model import MAX_CHANNELS, ModelConfig
from invenc.config.parts.activations import ACTIVATIONS
from invenc.config.parts.families import FAMILIES
from invenc.config.parts.losses import LOSSES
from invenc.config.parts.methods import METHODS, Method
from invenc.config.registry import Registry
from invenc.config.run import conflicts
from invenc.config.with_parts import settings_of_parts
from invenc.models.plan import suggested_rate, suggested_width

RULES = (
    "A rule sets the sliders from y alone. Generalised cross-validation (GCV) would best predict a measurement that "
    "was left out. The L-curve takes that plot's corner. Discrepancy fits y to just within the noise."
)
METHOD_HEIGHT, RULES_HEIGHT = 280, 140
CODED = ("reconstruct", "generate")


def model_conflict(config: DashboardConfig, path: str) -> str:
    """Why the value that `config` has at `path` cannot go with the rest; empty if it can."""
    model = config.model
    if path == "twin.family":
        model, path = twin_model(config), "model.family"
    return next((c.reason for c in conflicts(config.problem, model, config.train) if path in c.paths), "")


def problem_controls(session: Session) -> pn.Column:
    settings = session.settings

    def unless_mapped(name: str) -> dict[str, Any]:
        def why() -> str:
            mapped = settings["page"] == "map" and f"problem.{name}" in (settings["map.across"], settings["map.down"])
            return "It is an axis of the map, so each cell has its own." if mapped else ""

        return {"why_unused": why}

    def widget(name: str, **options: Any) -> Any:
        return Control(settings, f"problem.{name}", **unless_mapped(name) | options).widget

    def own_kernel() -> dict[str, str]:
        kernel = settings.config.problem.operator.kernel
        return {"kernel": f"Your PSF, {len(kernel)}×{len(kernel[0])}"} if kernel else {}

    data = column(widget("data", more=lambda: datasets.choices(session.dataset)))

    def has_data() -> bool:
        return settings["page"] != "restore" or settings["viewer.using"] == "trained"

    edges = widget("edges", why_unused=lambda: "" if has_data() else "Nothing is simulated.", hide_unused=True)

    def show_data() -> None:
        regularising = settings["page"] == "regularise"
        data.visible = has_data() and not (regularising and settings.config.on_signal)
        simulated.visible = not (regularising and settings["regularise.source"] == "own")
        whole.visible = settings["page"] not in ("representers", "compare")

    parts = {name: unless_mapped(f"operator.{name}") for name, _ in settings_of_parts(OperatorConfig)}
    simulated = column(
        data,
        widget("operator.kind", more=own_kernel),
        pair(*part_widgets(settings, "problem.operator", parts), edges),
        pair(widget("noise_kind"), widget("noise")),
    )
    source = Control(settings, "regularise.source", visible=lambda: settings["page"] == "regularise")
    whole = column(heading("Problem"), source.widget, simulated)
    show_data()
    settings.listen(show_data)
    return whole


def method_controls(settings: Settings) -> Iterator[Any]:
    """What the methods on show do, and their settings, apart from the sliders that stand above the figures."""
    yield (about := Text(margin=(2, 8)))

    def follow() -> None:
        about.text = " ".join(f"{each.label}: {each.about}" for each in settings["regularise"].methods_shown)

    def shown(method: Method) -> bool:
        return method in settings["regularise"].methods_shown

    follow()
    settings.listen(follow)
    for method in METHODS.values():
        for name, field in RegulariseConfig._settings_of(method).model_fields.items():
            if extra_of(field) and not (method.parameter and name == method.slider[0]):
                choose = {"regularise.method": method.name}
                yield Control(settings, f"regularise.{name}", field, also=choose, visible=partial(shown, method)).widget


def regularise_controls(session: Session) -> pn.Column:
    settings = session.settings

    def own_image() -> str:
        return "" if settings["problem.data"] == "photos" else "The image comes from the chosen data."

    def fixed_sheet() -> str:
        return "The digits come as one sheet." if settings["problem.data"] == "digits" and pictured() else ""

    def no_border() -> str:
        return "" if settings.config.problem.real_edges else "It needs a blur with real edges."

    def pictured() -> bool:
        return not settings.config.on_signal

    def follow() -> None:
        own.visible = settings["regularise.source"] == "own"
        example.visible = not own.visible
        if own.visible and not own.objects:
            own.objects = [own_controls(session)]

    def method() -> pn.Column:
        border = Control(settings, "regularise.unobserved", why_unused=no_border).widget
        return sparse_column(heading("Method"), *method_controls(settings), border)

    own = column(visible=False)
    example = sparse_column(
        heading("Truth"),
        Control(settings, "regularise.signal", visible=lambda: bool(settings["problem.operator"].part.signal)).widget,
        Control(settings, "regularise.photo", why_unused=own_image, visible=pictured).widget,
        Control(settings, "regularise.size", shown=lambda: 64, why_unused=fixed_sheet).widget,
        Control(settings, "regularise.fourier", visible=pictured).widget,
        Later(method, METHOD_HEIGHT),
    )
    follow()
    settings.listen(follow)
    return sparse_column(own, example, Later(lambda: column(heading("Rules"), words(RULES, "13px")), RULES_HEIGHT))


def patch_control(settings: Settings) -> Any:
    def whole() -> str:
        return "Digits are 8×8." if settings["problem.data"] == "digits" else ""

    return Control(settings, "problem.patch", shown=lambda: 8, why_unused=whole).widget


def pin_button(session: Session, label: str = "Pin it for Compare") -> Any:
    button = action(label, lambda _: session.pin(), icon=ICONS["pin"])

    def count() -> None:
        button.label = f"{label} ({len(session.pins)} pinned)" if session.pins else label

    count()
    session.settings.listen(count)
    return button


def model_controls(session: Session) -> pn.Column:
    settings = session.settings

    def second() -> ModelConfig | None:
        return twin_model(settings.config) if settings["twin.on"] else None

    def widget(path: str, **options: Any) -> Any:
        if path.startswith("model.") and path != "model.width":  # A square twin takes a width of its own.
            options["shared"] = second
        return Control(settings, path, **options).widget

    def choice(path: str) -> Any:
        return widget(path, why_impossible=model_conflict)

    def x_shape() -> tuple[int, ...]:
        return datasets.expected_shape(settings.config.problem)

    def widest() -> float:
        return MAX_CHANNELS if settings["model.layer"] == "conv" else 4096

    def only(applies: Callable[[], bool], path: str) -> Any:
        return widget(path, why_unused=lambda: "" if applies() else "It does not apply.", hide_unused=True)

    def used_by(registry: Registry[Any], section: str, but: tuple[str, ...] = ()) -> list[Any]:
        """The settings that only some of these parts read, each shown while one of those is chosen."""
        names = dict.fromkeys(name for part in registry.values() for name in part.uses if name not in but)
        return [widget(f"{section}.{name}", hide_unused=True) for name in names]

    def labelled() -> bool:
        return settings.config.train.uses_labels

    def rate() -> float:
        return suggested_rate(settings.config.model, x_shape(), labelled())

    return column(
        heading("Architecture"),
        choice("model.family"),
        pair(choice("model.layer"), widget("model.activation")),
        pair(
            widget("model.depth"),
            widget("model.width", shown=lambda: suggested_width(settings.config.model, x_shape()), highest=widest),
        ),
        widget("model.k"),
        widget("model.lam"),
        widget("model.terms"),
        pin_button(session),
        heading("Finer points"),
        pair(widget("model.bottleneck", highest=widest), choice("model.diagonal")),
        widget("model.patch_size", hide_unused=True),
        widget("model.init", shown=lambda: settings.config.model.start, why_impossible=model_conflict),
        *used_by(FAMILIES, "model", but=("width", "init", "lam", "terms")),
        *part_widgets(settings, "model"),
        *used_by(ACTIVATIONS, "model", but=("k",)),
        only(lambda: settings.config.model.activation_traits.has_knots, "train.tv2"),
        heading("Training"),
        choice("train.objective"),
        only(lambda: settings.config.train.uses_operator or settings["model.latent"], "model.latent"),
        only(lambda: settings["train.objective"] in CODED or settings["model.stochastic"], "model.stochastic"),
        only(lambda: settings["train.objective"] == "generate" or settings["model.stochastic"], "train.kl"),
        *(only(labelled, f"model.{name}") for name in ("head", "alpha", "learn_alpha")),
        pair(widget("train.loss"), widget("train.optimiser")),
        *used_by(LOSSES, "train"),
        *part_widgets(settings, "train"),
        widget("train.rate", shown=rate),
        widget("train.schedule"),
        pair(widget("train.steps"), widget("train.batch")),
        patch_control(settings),
        widget("train.parseval"),
        widget("train.weight_penalty"),
        widget("train.seed"),
        widget("model.bias"),
        widget("model.centre"),
        widget("problem.flips"),
        heading("Second model"),
        widget("twin.on"),
        choice("twin.family"),
    )
