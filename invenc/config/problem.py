"""Data, a forward operator and noise."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from invenc.config.base import Config, choice, number
from invenc.config.parts.operators import OPERATORS
from invenc.config.with_parts import OnePart

BUILT_IN_DATA = {"photos": "Photographs", "digits": "Handwritten digits"}
PUBLIC_DATA = {"mnist": "MNIST", "emnist": "EMNIST Balanced", "cifar100": "CIFAR-100"}
HELD_OUT_PHOTOS = ("camera", "astronaut", "coins")
"""The built-in photographs that no model is trained on, and that scores are taken on."""


class OperatorConfig(OnePart):
    """A forward operator A by name, with that operator's own settings.

    Example:
        >>> OperatorConfig(kind="gaussian", sigma=2).spec
        'gaussian:2'
        >>> OperatorConfig.parse("motion:15:45:reflect").angle
        45.0
    """

    kind: str = choice("box", "Operator", "The forward model A in y = Ax + noise.", kind=OPERATORS.kind)

    @property
    def is_blur(self) -> bool:
        """Whether it is a convolution, which reaches past the picture's edges and can be undone in tiles."""
        return self.part.kernel is not None

    @property
    def cell(self) -> int:
        """The side of the square of x that becomes one pixel of y. It is above 1 for down-sampling."""
        return self.part.cell(self.settings)


class ProblemConfig(Config):
    """An inverse problem: clean images x, a forward operator A, and the noise in y = Ax + noise.

    Example:
        >>> ProblemConfig(data="digits", operator="gaussian:1", noise=0.02).operator.sigma
        1.0
    """

    data: tuple[str, ...] = choice(
        ("photos",), "Data", "The images x: photos, digits, a downloaded set, or paths.", BUILT_IN_DATA
    )
    measured: tuple[str, ...] = Field((), description="For each source of `data`, the one with its measurements y.")
    grey: bool = Field(False, description="Turn colour .npz and CIFAR-100 images grey.")
    flips: bool = choice(False, "Flip the images", "Train on mirror images too, where measurements are simulated.")
    patch: int = number(32, "Training patch (px)", 8, 512, "Larger images are cut to this side.", step=8)
    operator: OperatorConfig = Field(OperatorConfig(), description="The operator A, or its spec, such as box:3.")
    edges: Literal["assumed", "real"] = choice(
        "assumed",
        "Scene's edges",
        "Simulating with the solver's own boundary is the inverse crime: it flatters the solver. A camera's blur "
        "takes in light from past the edges of the picture.",
        {"assumed": "Inverse crime", "real": "Real"},
    )
    noise: float = number(
        0.01, "Noise level σ", 0, 1, "Standard deviation on the 0-1 scale; for Poisson noise, at intensity 1."
    )
    noise_kind: Literal["gaussian", "poisson"] = choice(
        "gaussian", "Noise", "Gaussian noise is the same everywhere; Poisson noise grows with brightness."
    )

    @property
    def real_edges(self) -> bool:
        """Whether the simulated blur takes in light from past the edges of the picture."""
        return self.edges == "real" and self.operator.is_blur

    def unused(self) -> dict[str, str]:
        return {} if self.operator.is_blur else {"edges": "Only a blur reaches past the edges."}

    @field_validator("data", "measured", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any, info: ValidationInfo) -> Any:
        if not value and info.field_name == "data":
            raise ValueError("Name at least one data set.")
        return (value,) if isinstance(value, str) else value

    @field_validator("operator", mode="before")
    @classmethod
    def _spec(cls, value: Any) -> Any:
        return OperatorConfig.parse(value) if isinstance(value, str) else value


def absolute_sources(sources: Iterable[str], folder: Path) -> tuple[str, ...]:
    """Resolve data paths against `folder`, so that a saved run finds them from anywhere."""
    paths = [(source, folder / Path(source).expanduser()) for source in sources]
    return tuple(
        source if source in BUILT_IN_DATA or (source in PUBLIC_DATA and not path.exists()) else str(path.resolve())
        for source, path in paths
    )
