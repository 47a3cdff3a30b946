"""Data, a forward operator and noise."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationInfo, field_validator, model_validator

from invenc.config import limits
from invenc.config.base import Config, choice, number

BUILT_IN_DATA = {"photos": "Photographs", "digits": "Handwritten digits"}
PUBLIC_DATA = {"mnist": "MNIST", "emnist": "EMNIST Balanced", "cifar100": "CIFAR-100"}
HELD_OUT_PHOTOS = ("camera", "astronaut", "coins")
BLURS = ("box", "gaussian", "motion", "disc", "airy", "kernel")
SPEC_FIELDS = {
    "box": ("size",),
    "gaussian": ("sigma",),
    "motion": ("length", "angle"),
    "disc": ("radius",),
    "airy": ("radius",),
    "downsample": ("factor",),
    "mask": ("keep",),
}


class OperatorConfig(Config):
    kind: str = choice(
        "box",
        "Operator",
        "The forward model A in y = Ax + noise.",
        {
            "box": "Box blur",
            "gaussian": "Gaussian blur",
            "motion": "Motion blur",
            "disc": "Disc blur (defocus)",
            "airy": "Airy blur (diffraction)",
            "kernel": "Blur by your kernel",
            "downsample": "Down-sampling",
            "mask": "Missing pixels",
            "identity": "Identity (noise only)",
            "shaw": "Fredholm: shaw, along rows",
            "phillips": "Fredholm: phillips, along rows",
            "deriv2": "Fredholm: deriv2, along rows",
            "unknown": "Unknown: the data are pairs",
        },
        "operator",
    )
    size: int = number(3, "Box side (px)", 1, 31, "Side of the square that is averaged.", step=1)
    sigma: float = number(1.5, "Blur width σ (px)", 0.1, 16, "Standard deviation of the blur.", step=0.1)
    length: float = number(9, "Streak length (px)", 1, 63, "How far the camera moved.", step=1)
    angle: float = number(30, "Streak angle (°)", -180, 180, "Anticlockwise from the horizontal.", step=5)
    radius: float = number(
        2, "Radius (px)", 0.5, 24, "Of the disc, or of the Airy pattern's first dark ring.", step=0.5
    )
    factor: int = number(2, "Down-sampling factor", 2, 8, "Side of the cell that becomes one pixel.", step=1)
    keep: float = number(0.5, "Share of pixels kept", 0.05, 1, "The rest read as zero.", step=0.05)
    boundary: Literal["circular", "reflect"] = choice(
        "circular", "Boundary", "What the blur finds past the edge: the far side, or a mirror image."
    )
    kernel: tuple[tuple[float, ...], ...] | None = None

    @model_validator(mode="after")
    def _check_kernel(self) -> Self:
        if self.kind == "kernel":
            if not self.kernel or len({len(row) for row in self.kernel}) != 1 or not self.kernel[0]:
                raise ValueError("The operator 'kernel' needs `kernel`: rows of numbers, all equally long.")
            limits.require_kernel(max(len(self.kernel), len(self.kernel[0])))
        return self

    @classmethod
    def parse(cls, spec: str) -> Self:
        """Read a spec: a kind, its numbers, and optionally a boundary, joined by colons.

        >>> OperatorConfig.parse("motion:15:45:reflect").spec
        'motion:15:45:reflect'
        """
        kind, *values = spec.strip().lower().split(":")
        fields: dict[str, Any] = {"kind": kind}
        if kind in BLURS and values and values[-1].isalpha():
            fields["boundary"] = values.pop()
        names = SPEC_FIELDS.get(kind, ())
        config = cls.model_validate(fields | dict(zip(names, values, strict=False)))
        if len(values) > len(names):
            raise ValueError(f"Too many values in {spec!r}: write {':'.join([kind, *map(str.upper, names)])}.")
        return config

    @property
    def spec(self) -> str:
        parts = [self.kind, *(f"{getattr(self, name):g}" for name in SPEC_FIELDS.get(self.kind, ()))]
        return ":".join(parts + ["reflect"] * (self.kind in BLURS and self.boundary == "reflect"))

    def unused(self) -> dict[str, str]:
        used = {"kind", *SPEC_FIELDS.get(self.kind, ())} | ({"boundary"} if self.kind in BLURS else set())
        if self.kind == "kernel":
            used.add("kernel")
        return dict.fromkeys(type(self).model_fields.keys() - used, "Not a setting of this operator.")


class ProblemConfig(Config):
    data: tuple[str, ...] = choice(("photos",), "Data", "The images x.", BUILT_IN_DATA)
    measured: tuple[str, ...] = ()
    """For each source of `data`, the one that holds its measurements y."""
    grey: bool = False
    flips: bool = choice(False, "Flip the images", "Train on mirror images too, where measurements are simulated.")
    patch: int = number(32, "Training patch (px)", 8, 512, "Larger images are cut to this side.", step=8)
    operator: OperatorConfig = OperatorConfig()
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
        return self.edges == "real" and self.operator.kind in BLURS

    def unused(self) -> dict[str, str]:
        return {} if self.operator.kind in BLURS else {"edges": "Only a blur reaches past the edges."}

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
