"""One tab's settings, and their form in the URL."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any
from urllib.parse import urlencode

from pydantic.fields import FieldInfo

from invenc.app.state import datasets
from invenc.config import Config, explain, limits
from invenc.config.base import range_of, registry_of
from invenc.config.dashboard import DashboardConfig
from invenc.config.parts.families import FAMILIES
from invenc.config.parts.operators import OPERATORS
from invenc.config.presets import starting_point
from invenc.config.prior import SHIPPED_PRIORS
from invenc.config.with_parts import same_setting

DEFAULTS = DashboardConfig()
# A visitor shares the server with others: they name no file or device, and their runs are of bounded size.
OPERATOR, KERNEL = "problem.operator.kind", "problem.operator.kernel"
LAYOUT = "model.layout"
SIGNAL, PICTURE = "regularise.signal", {"problem.data", "regularise.photo", "regularise.size", "regularise.fourier"}
SERVER_SIDE = {
    KERNEL,
    LAYOUT,
    "model.prior",
    "problem.measured",
    "problem.grey",
    "train.device",
    "train.graphs",
    "train.seconds",
    "train.ordering",
}
POINTS, URL_POINTS = "representer.points", 3000
"""More characters than that stay out of the address, and wait for a reload as an upload does."""
WITHOUT = "without"
NOT_IN_A_LINK = {
    "points": ("representers", "it was made with more points than a link can carry, so these are not those"),
    "images": ("restore", "it was made with uploaded images, which a link does not carry"),
    "layout": (None, "it was made with a model that has a layout, which a link does not carry"),
}
"""What an address can say under `WITHOUT` that it had to leave out: the page that misses it, and the notice there."""
CAPS = {"problem.patch": 64, "train.steps": 50_000, "restore.steps": 500, "restore.rounds": 100}
OWN_PRIORS = {"learned": "The Prior page's", "uploaded": "Your uploaded prior"}
"""What `restore.prior` may name beside the shipped priors."""
FOLLOW_ARCHITECTURE = {"model.width": None, "model.bottleneck": 0, "model.init": None, "train.rate": None}


def fields_of(config: Config, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """The settings that an address can hold, by path, those of the chosen parts included."""
    for name, field in config.declared().items():
        if isinstance(field.default, Config):
            yield from fields_of(getattr(config, name), f"{prefix}{name}.")
        elif prefix + name not in SERVER_SIDE:
            yield prefix + name, field


FIELDS = dict(fields_of(DEFAULTS))


def cap_of(path: str, field: FieldInfo) -> float:
    """The largest value that a visitor may give a number."""
    return CAPS[path] if path in CAPS and same_setting(field, FIELDS[path]) else range_of(field)[1]


def value_at(config: Config, path: str) -> Any:
    value: Any = reduce(getattr, path.split("."), config)
    return value[0] if path == "problem.data" else value


def _changed(config: DashboardConfig, changes: Mapping[str, Any]) -> DashboardConfig:
    datasets.find(changes.get("problem.data", "photos"))
    part = OPERATORS.find(changes.get(OPERATOR, "").split(":")[0])
    kernel = changes.get(KERNEL, config.problem.operator.kernel)
    if part and not part.listed and not (part.known and kernel):
        raise ValueError(f"{OPERATOR}: it names an uploaded PSF, which a link does not carry. Upload one")
    if kernel and max(len(kernel), len(kernel[0])) > limits.LIVE_KERNEL_SIDE:
        raise ValueError(
            f"A PSF of {len(kernel)}×{len(kernel[0])} is past the dashboard's limit of {limits.LIVE_KERNEL_SIDE} "
            "pixels a side. Crop it, or upload it as a bead"
        )
    result = config.with_values(changes)
    ours, known = same_setting(result.restore.declared()["prior"], FIELDS["restore.prior"]), SHIPPED_PRIORS | OWN_PRIORS
    if ours and result.restore.prior not in known:
        raise ValueError(f"restore.prior: choose from {', '.join(known)}. To use a file, upload it")
    for path in CAPS:
        section, name = path.split(".")
        if (value_at(result, path) or 0) > (cap := cap_of(path, getattr(result, section).declared()[name])):
            raise ValueError(f"{path}: the dashboard allows at most {cap:,}")
    return result


def from_query(query: Mapping[str, str], kernel: Any = None, browser: str = "") -> tuple[DashboardConfig, list[str]]:
    """The config that a URL describes, and the reason for each value that had to be left out.

    `kernel` is the tab's uploaded PSF, and `browser` the secret of the browser that asks.
    """
    named = {OPERATOR if path == "problem.operator" else path: text for path, text in query.items()}
    lacking = named.pop(WITHOUT, "").split()
    config, refused = DEFAULTS.with_values({KERNEL: kernel}), []
    part = OPERATORS.find(named.get(OPERATOR, "").split(":")[0])
    if part and part.signal and named.keys() & PICTURE:  # A link that chooses a picture and no signal means its rows.
        named.setdefault(SIGNAL, "rows")
    # Parts are chosen first, since they bring settings of their own.
    for path, text in sorted(named.items(), key=lambda item: not (item[0] in FIELDS and registry_of(FIELDS[item[0]]))):
        try:
            if path not in dict(fields_of(config)):
                raise ValueError(f"{path[:40]!r} is not a setting")
            if path == "problem.data":
                datasets.require_own(text, browser)
            config = _changed(config, {path: text})
        except ValueError as error:
            refused.append(explain(error).rstrip("."))
    notices = (
        notice for name, (page, notice) in NOT_IN_A_LINK.items() if name in lacking and page in (None, config.page)
    )
    return config, [*refused, *notices]


def beyond_address(config: DashboardConfig, images: bool = False) -> set[str]:
    """Those of `NOT_IN_A_LINK` that a tab has. `images` says that the Restore page has uploads."""
    has = {"points": len(config.representer.points) > URL_POINTS, "images": images, "layout": config.model.layout}
    return {name for name in has if has[name]}


def to_query(config: DashboardConfig, images: bool = False) -> str:
    """The query of a URL for these settings. `images` says that the Restore page has uploads."""
    values = {path: (value_at(config, path), field.default) for path, field in fields_of(config)}
    changed = {path: value for path, (value, default) in values.items() if default not in (value, (value,))}
    if config.problem.operator.part.signal and changed.keys() & PICTURE:
        changed[SIGNAL] = config.regularise.signal
    if lacking := beyond_address(config, images and config.page == "restore"):
        changed[WITHOUT] = " ".join(sorted(lacking))
    if "points" in lacking:
        del changed[POINTS]
    return urlencode(
        {path: str(value).lower() if isinstance(value, bool) else value for path, value in changed.items()}
    )


class Settings:
    def __init__(self, config: DashboardConfig = DEFAULTS) -> None:
        self.config = config
        self._listeners: list[Callable[[], None]] = []

    def __getitem__(self, path: str) -> Any:
        return value_at(self.config, path)

    def listen(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    @contextmanager
    def new_listeners(self) -> Iterator[Callable[[], None]]:
        """Gives a function that, called later, removes the listeners which were added within the block."""
        first, added = len(self._listeners), list[Callable[[], None]]()

        def remove() -> None:
            self._listeners = [each for each in self._listeners if each not in added]

        yield remove
        added += self._listeners[first:]

    def close(self) -> None:
        self._listeners.clear()

    def preview(self, changes: Mapping[str, Any]) -> DashboardConfig:
        """The config after `changes`.

        A new architecture brings the settings that suit it. It replaces those whose meaning it changes, such
        as the width, and of the others only those that the user has not moved. An operator likewise brings its side.
        """
        old = self.config.model.family, self.config.model.layer
        new = changes.get("model.family", old[0]), changes.get("model.layer", old[1])
        following: dict[str, Any] = {}
        if new != old:
            before, after = starting_point(*old), starting_point(*new)
            following = {path: after[path] for path in before if self[path] == before[path]}
            if self[LAYOUT] is not None:
                following |= {LAYOUT: None, "model.stochastic": self["train.objective"] == "generate"}
            if new[1] != old[1] or not (FAMILIES[old[0]].interchangeable and FAMILIES[new[0]].interchangeable):
                following |= FOLLOW_ARCHITECTURE
            if self.config.train.uses_labels:  # The bottleneck is then the style's size, in every architecture.
                following.pop("model.bottleneck", None)
        part = OPERATORS.find(changes.get(OPERATOR, "").split(":")[0])
        if part and self["regularise.size"] == self.config.problem.operator.part.side:
            following["regularise.size"] = part.side
        if changes.get("train.objective", self["train.objective"]) != self["train.objective"]:
            following |= self._following_objective(changes["train.objective"])
        return self._with(following | dict(changes))

    def _with(self, changes: Mapping[str, Any]) -> DashboardConfig:
        return _changed(self.config, changes)

    def _following_objective(self, objective: str) -> dict[str, Any]:
        """A z and a variational code exist only under some objectives, and generating needs a style."""
        new, old, generating = (
            self.config.train.replace(objective=objective),
            self.config.train,
            objective == "generate",
        )
        following: dict[str, Any] = {"model.stochastic": generating}
        if not new.uses_operator:
            following["model.latent"] = False
        if new.uses_labels or old.uses_labels:
            batch = 64 if new.uses_labels else starting_point(self["model.family"], self["model.layer"])["train.batch"]
            following |= {"model.bottleneck": 6 * generating, "train.batch": batch}
        return following

    def update(self, changes: Mapping[str, Any]) -> None:
        self.replace(self.preview(changes))

    def replace(self, config: DashboardConfig) -> None:
        if config != self.config:
            self.config = config
            self.announce()

    def announce(self) -> None:
        """Have everything look at the settings, and at the tab's uploads, again."""
        for listener in self._listeners:
            listener()
