"""The sidebar's groups of controls."""

from typing import Any

import panel as pn

from invenc.app.controls import Control
from invenc.app.parts import column, heading, pair
from invenc.app.runs import problem_for
from invenc.app.settings import Settings
from invenc.config import ProblemConfig
from invenc.config.dashboard import DashboardConfig
from invenc.config.model import MAX_CHANNELS
from invenc.config.run import conflicts
from invenc.models.plan import suggested_rate, suggested_width

OPERATOR_FIELDS = ("size", "sigma", "length", "angle", "radius", "factor", "keep", "boundary")


def model_conflict(config: DashboardConfig, path: str) -> str:
    """Why the value that `config` has at `path` cannot go with the rest; empty if it can."""
    model = config.model
    if path == "twin.family":
        model, path = model.replace(family=config.twin.family, width=None, bottleneck=0), "model.family"
    return next((c.reason for c in conflicts(config.problem, model, config.train) if path in c.paths), "")


def problem_controls(settings: Settings) -> pn.Column:
    def widget(name: str, **options: Any) -> Any:
        return Control(settings, f"problem.{name}", **options).widget

    return column(
        heading("Problem"),
        widget("data"),
        widget("operator.kind"),
        *(widget(f"operator.{name}", hide_unused=True) for name in OPERATOR_FIELDS[:-1]),
        pair(widget("noise_kind"), widget("operator.boundary", hide_unused=True)),
        widget("noise"),
    )


def regularise_controls(settings: Settings) -> pn.Column:
    def fixed_sheet() -> str:
        return "The digits come as one sheet." if settings["problem.data"] == "digits" else ""

    return column(
        heading("Image"),
        Control(settings, "regularise.photo", why_unused=fixed_sheet).widget,
        Control(settings, "regularise.size", shown=lambda: 64, why_unused=fixed_sheet).widget,
        Control(settings, "regularise.fourier").widget,
        heading("Solver"),
        Control(settings, "regularise.penalty", also={"regularise.method": "tikhonov"}).widget,
    )


def patch_control(settings: Settings) -> Any:
    def whole() -> str:
        return "Digits are 8×8." if settings["problem.data"] == "digits" else ""

    return Control(settings, "problem.patch", shown=lambda: 8, why_unused=whole).widget


def model_controls(settings: Settings) -> pn.Column:
    def widget(path: str, **options: Any) -> Any:
        return Control(settings, path, **options).widget

    def choice(path: str) -> Any:
        return widget(path, why_impossible=model_conflict)

    def x_shape() -> tuple[int, ...]:
        return problem_for(ProblemConfig(data=settings["problem.data"], patch=settings["problem.patch"])).x_shape

    def widest() -> float:
        return MAX_CHANNELS if settings["model.layer"] == "conv" else 4096

    return column(
        heading("Architecture"),
        choice("model.family"),
        pair(choice("model.layer"), choice("model.diagonal")),
        pair(
            widget("model.depth"),
            widget("model.width", shown=lambda: suggested_width(settings.config.model, x_shape()), highest=widest),
        ),
        widget("model.bottleneck", highest=widest),
        widget("model.kernel_size", hide_unused=True),
        widget("model.patch_size", hide_unused=True),
        widget("model.init", shown=lambda: settings.config.model.start),
        widget("model.retraction", hide_unused=True),
        widget("model.lam"),
        widget("model.terms"),
        heading("Activation"),
        widget("model.activation"),
        widget("model.k"),
        widget("model.beta"),
        widget("model.learnable"),
        heading("Training"),
        choice("train.objective"),
        pair(widget("train.loss"), widget("train.optimiser")),
        widget("train.loss_beta", hide_unused=True),
        widget("train.rate", shown=lambda: suggested_rate(settings.config.model, x_shape())),
        widget("train.schedule"),
        pair(widget("train.steps"), widget("train.batch")),
        patch_control(settings),
        widget("train.parseval"),
        widget("train.weight_penalty"),
        widget("train.seed"),
        widget("model.bias"),
        widget("model.centre"),
        heading("Second model"),
        widget("twin.on"),
        choice("twin.family"),
    )
