"""The architecture of a learned prior."""

from typing import Literal, Self

from pydantic import Field, model_validator

from invenc.config.base import Config, choice, number
from invenc.config.parts.families import Family
from invenc.config.registry import on_first_use

SHIPPED_PRIORS = {"photographs": "Photographs: a deep denoiser", "ridge": "Ridge: one tied layer"}
"""The priors that come with invenc, each with its label."""


class PriorConfig(Config):
    """The architecture of a prior: a denoiser that is trained once, and then serves every operator.

    Example:
        >>> from invenc.config import PRESETS
        >>> PRESETS["prior"].with_values({"model.prior.convex": True}).model.prior.k
        2.0
    """

    kind: Literal["ridge", "unet"] = choice(
        "ridge", "Kind of prior", "One tied layer round learned splines, or a deep network.", {"unet": "U-Net"}
    )
    width: int = number(24, "Filters", 2, 128, "A ridge's filters, or the channels of a U-Net's finest grid.", step=1)
    kernel_size: int = number(5, "Filter side", 3, 11, "The side of each of a ridge's filters, in pixels.", step=2)
    k: float = number(2.0, "Steepest slope k", 0.1, 4, "A ridge's splines keep their slopes in [−k, k].", step=0.1)
    convex: bool = choice(
        False, "Convex", "Keep the slopes in [0, k]. The solver then finds the one minimum of an energy, and is stable."
    )
    start: Literal["cosine", "random"] = choice(
        "cosine", "Filters start as", "Waves of the cosine transform, or noise.", {"cosine": "Cosines"}
    )
    bfloat16: bool = Field(False, description="Train a U-Net in this half-size type, where that is quicker.")

    @model_validator(mode="after")
    def _only_a_ridge_is_convex(self) -> Self:
        if self.convex and self.kind != "ridge":
            raise ValueError("Only a ridge can be convex. A U-Net gives no guarantee.")
        return self

    def unused(self) -> dict[str, str]:
        if self.kind == "ridge":
            return {"bfloat16": "Only a U-Net trains in it."}
        return dict.fromkeys(("kernel_size", "k", "convex", "start"), "Only a ridge has this setting.")


def _prior(label: str, about: str, **traits: object) -> Family:
    return Family("prior", label, about, on_first_use("models.prior:denoiser"), square=("conv",), blocks=True, **traits)  # type: ignore[arg-type]


PRIOR_TRAITS = {
    "ridge": _prior(
        "Ridge prior",
        "Tied weights round splines, Wᵀφ(Wx), are the gradient of a regulariser.",
        rate=0.03,
        weights=lambda plan, layer: plan.config.prior.width * plan.config.prior.kernel_size**2,
        inner_layers=lambda config: 2 * config.prior.width,
        reach=lambda config, kernel_size, side: config.prior.kernel_size,
    ),
    "unet": _prior(
        "U-Net prior",
        "A deep network that denoises on three grids.",
        rate=0.002,
        weights=lambda plan, layer: 370 * plan.config.prior.width**2,
        inner_layers=lambda config: 4 * config.prior.width,
        reach=lambda config, kernel_size, side: 48,
    ),
}
"""What the rest of the library asks of a prior's one layer, by the prior's kind."""
