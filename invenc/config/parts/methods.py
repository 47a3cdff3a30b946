"""The built-in methods. The library, Regularise, Restore, `invenc restore` and the baselines share them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic.fields import FieldInfo

import invenc
from invenc.config.base import Config, choice, number
from invenc.config.prior import SHIPPED_PRIORS
from invenc.config.registry import Part, Registry, on_first_use

Rule = Literal["gcv", "lcurve", "discrepancy"]
RULES: tuple[Rule, ...] = get_args(Rule)
ROUNDS = 12
_ANY_PATH = on_first_use("solvers.path:Path")
_ANY_WEIGHT = {"lam": on_first_use("solvers.methods:any_weight")}
_BY_NOISE = _ANY_WEIGHT | {"noise": on_first_use("solvers.methods:any_noise")}


@dataclass(frozen=True, eq=False)
class Method(Part):
    """`build(op, y, settings)` gives the estimate of x, as a tensor or a `Solution`.

    Attributes:
        parameter: The setting that decides how strongly it regularises, if it has one.
        symbol: How a result names that parameter, such as "λ".
        rules: The rules that can choose the parameter.
        sliders: Its settings on the Regularise page, if they differ from `settings`.
        renamed: The settings that go by another name there, because the page has their own name already.
        needs_singular_system: It works only where the operator's singular value decomposition is known.
        needs_counts: It takes y for counts of photons, so the operator may have no negative entry.
        takes: For a setting that in Python may be more than a config can hold, such as a matrix: what checks it.
        is_filter: It scales each singular component of y by a factor.
        path: Gives the `Path` that follows it along its parameter. A method may bring a quicker one.
        settle: `settle(image, settings)` looks at a whole `Blurred` image, and gives the `solve(tile)` for each of its
            tiles. A method needs one if it chooses something from y that all tiles must share.
        skips_unobserved: That `solve` leaves out lost and saturated pixels. Other methods get them filled in.
        fits_to_noise: With its automatic parameter, the residual should be about as large as the noise.
        learned: It has the setting `prior`, a model that learned from images. So x must be an image.
    """

    parameter: str = ""
    symbol: str = ""
    rules: tuple[Rule, ...] = RULES
    sliders: type[Config] | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    needs_singular_system: bool = False
    needs_counts: bool = False
    is_filter: bool = False
    path: Callable[..., Any] = _ANY_PATH
    settle: Callable[..., Any] | None = None
    skips_unobserved: bool = False
    fits_to_noise: bool = False
    learned: bool = False
    takes: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)

    @property
    def truncates(self) -> bool:
        """Whether its parameter counts singular values, and so ends at the operator's rank."""
        return self.is_filter and self.needs_singular_system

    @property
    def shown_with(self) -> list["Method"]:
        """Itself, or for a filter all the filters, since their λ and K do the same job."""
        return [each for each in METHODS.values() if each is self or (each.is_filter and self.is_filter)]

    @property
    def slider(self) -> tuple[str, FieldInfo]:
        """The name and the declaration of its parameter on the Regularise page."""
        name = self.renamed.get(self.parameter, self.parameter)
        return name, (self.sliders or self.settings or Config).model_fields[name]


class Weighted(Config):
    lam: float | None = number(None, "Weight λ", 1e-10, 100, "The penalty's weight. Chosen from the image if unset.")


class TikhonovSettings(Weighted):
    penalty: Literal["gradient", "identity"] = choice(
        "gradient",
        "Tikhonov penalty",
        "What λ holds down: the differences between neighbours, or the values themselves.",
        {"gradient": "Gradient, ‖∇x‖²", "identity": "Identity, ‖x‖²"},
    )


class TikhonovSliders(TikhonovSettings):
    lam: float = number(0.02, "Tikhonov weight λ", 1e-10, 100, "Minimises ‖Ax − y‖² + λ‖Lx‖².")


class TsvdSettings(Config):
    rank: int | None = number(None, "TSVD rank K", 1, 10**9, "How many singular values are inverted. Chosen if unset.")


class TsvdSliders(Config):
    rank: int = number(20_000, "TSVD rank K", 1, 512 * 512, "The truncated SVD inverts so many singular values.")


class WeightedByNoise(Weighted):
    noise: float | None = number(None, "Noise in your image, σ", 0, 1, "Sets the automatic λ. Estimated if unset.")

    def unused(self) -> dict[str, str]:
        return {} if self.lam is None else {"noise": "It only sets the automatic λ."}


class VariationSettings(WeightedByNoise):
    positive: bool = choice(False, "Non-negative", "Keep the solution at or above black.")


class VariationSliders(Config):
    tv_lam: float = number(0.003, "Total variation weight λ", 1e-5, 1, "Minimises ‖Ax − y‖² + λ Σ‖∇x‖.")


STEPS_HELP = "Each step sharpens, and lets in more noise. Stopping early regularises."


class CountSettings(Config):
    steps: int = number(30, "Steps", 1, 10_000, STEPS_HELP)
    positive: bool = choice(False, "Non-negative", "This method's result is never below black anyway.")


class CountSliders(Config):
    steps: int = number(30, "Steps", 1, 200, STEPS_HELP)


class CglsSettings(Config):
    steps: int = number(8, "Steps", 1, 10_000, STEPS_HELP)


class CglsSliders(Config):
    steps: int = number(8, "Steps", 1, 200, STEPS_HELP)


PRIOR_HELP = "Both learned from photographs. The deep one is better, and the ridge is quicker."
PRIOR_WEIGHT_HELP = "How much the prior counts against the data. The best is near the noise's variance, σ²."
ROUNDS_HELP = "Each round fits the data and then denoises. With few, less is restored."


class PriorSettings(WeightedByNoise):
    rounds: int = number(ROUNDS, "Rounds K", 1, 1000, ROUNDS_HELP)
    prior: str = choice("photographs", "Prior", PRIOR_HELP, SHIPPED_PRIORS)


class PriorSliders(Config):
    prior_lam: float = number(1e-4, "Prior's weight λ", 1e-7, 1, PRIOR_WEIGHT_HELP)
    prior: Literal["photographs", "ridge"] = choice("photographs", "Prior", PRIOR_HELP, SHIPPED_PRIORS)
    rounds: int = number(ROUNDS, "Rounds K", 1, 40, ROUNDS_HELP, step=1)


METHODS = Registry(
    "method",
    Method(
        "tikhonov",
        "Tikhonov",
        "Fits y while holding down the solution's size or roughness, which damps the small singular values.",
        lambda op, y, given: invenc.solvers.tikhonov(op, y, given.lam or "gcv", given.penalty),
        TikhonovSettings,
        parameter="lam",
        symbol="λ",
        sliders=TikhonovSliders,
        is_filter=True,
        path=on_first_use("solvers.tikhonov:TikhonovPath"),
        settle=on_first_use("solvers.tikhonov:settle"),
        takes=_ANY_WEIGHT | {"penalty": on_first_use("solvers.penalties:as_penalty")},
        skips_unobserved=True,
    ),
    Method(
        "tsvd",
        "TSVD",
        "The truncated singular value decomposition (SVD) inverts the K largest singular values and drops the rest.",
        lambda op, y, given: invenc.solvers.tsvd(op, y, given.rank or "gcv"),
        TsvdSettings,
        parameter="rank",
        symbol="K",
        sliders=TsvdSliders,
        needs_singular_system=True,
        is_filter=True,
        path=on_first_use("solvers.tsvd:TsvdPath"),
        settle=on_first_use("solvers.tsvd:settle"),
    ),
    Method(
        "tv",
        "Total variation",
        "Prefers images that are flat between sharp edges, so it keeps the edges.",
        lambda op, y, given: invenc.solvers.total_variation(op, y, given.lam or "auto", given.noise, given.positive),
        VariationSettings,
        aliases=("total-variation",),
        parameter="lam",
        symbol="λ",
        sliders=VariationSliders,
        renamed={"lam": "tv_lam"},
        path=on_first_use("solvers.total_variation:VariationPath"),
        settle=on_first_use("solvers.automatic_weight:settle"),
        takes=_BY_NOISE,
        fits_to_noise=True,
        skips_unobserved=True,
    ),
    Method(
        "richardson-lucy",
        "Richardson-Lucy",
        "Takes steps towards the image that makes y most likely as counts of photons, and stops early.",
        lambda op, y, given: invenc.solvers.richardson_lucy(op, y, given.steps),
        CountSettings,
        parameter="steps",
        symbol="steps",
        sliders=CountSliders,
        needs_counts=True,
    ),
    Method(
        "cgls",
        "CGLS",
        "Conjugate gradients for least squares (CGLS) fit the large singular values first, and stop early.",
        # From zero, an unseen border would take many steps to fill.
        lambda op, y, own: invenc.solvers.cgls(op, y, own.steps, start=None if op.y_is_image else op.back_project(y)),
        CglsSettings,
        parameter="steps",
        symbol="steps",
        sliders=CglsSliders,
    ),
    Method(
        "prior",
        "Learned prior",
        "Takes turns to fit y and to denoise, with a network that learned from photographs. It can invent detail.",
        lambda op, y, own: invenc.solvers.with_prior(op, y, own.prior, own.lam or "auto", own.noise, own.rounds),
        PriorSettings,
        parameter="lam",
        symbol="λ",
        sliders=PriorSliders,
        renamed={"lam": "prior_lam"},
        path=on_first_use("solvers.prior:PriorPath"),
        settle=on_first_use("solvers.prior:settle"),
        takes=_BY_NOISE | {"prior": lambda prior: prior},
        fits_to_noise=True,
        skips_unobserved=True,
        learned=True,
    ),
)
