"""The Representers page's settings."""

import math
from collections.abc import Iterable
from typing import Literal

from pydantic import Field, field_validator

from invenc.config import limits
from invenc.config.base import Config, choice, number

Points = tuple[list[float], list[float]]


def points_text(x: Iterable[float], y: Iterable[float]) -> str:
    """Points as they stand in a URL."""
    return "~".join(f"{float(across)!r}_{float(up)!r}" for across, up in zip(x, y, strict=True))


def points_of(text: str) -> Points:
    if (count := text.count("~") + 1) > limits.LIVE_POINTS:
        raise ValueError(f"{count:,} points is past the page's limit of {limits.LIVE_POINTS:,}. Python takes more")
    pairs = [tuple(map(float, point.split("_"))) for point in text.split("~") if point]
    if not all(len(pair) == 2 and all(math.isfinite(v) and abs(v) < 1e30 for v in pair) for pair in pairs):
        raise ValueError("write each point as x_y, with ~ between points, and no value past 1e30")
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


EXAMPLE_POINTS = points_text(
    (0.03, 0.11, 0.17, 0.26, 0.33, 0.41, 0.47, 0.55, 0.62, 0.7, 0.78, 0.85, 0.91, 0.98),
    (0.05, 0.22, 0.58, 0.97, 0.71, 0.2, -0.02, -0.13, -0.46, -0.62, -0.31, 0.04, 0.13, 0.08),
)


class RepresenterConfig(Config):
    """The settings of the Representers page, for `workflows.fit_all` and `workflows.compressed_sensing`."""

    points: str = Field(EXAMPLE_POINTS, description="The points to fit, each as x_y, with ~ between them.")
    lam: float = number(0.1, "Weight λ", 0, 100, "Of the norm, with x in kernel widths and y scaled to about 1.")
    kernel: Literal["gaussian", "laplacian"] = choice(
        "gaussian",
        "Operator L, by its kernel h",
        "L undoes h. Under ‖Lf‖² the atoms are h∗h, and under the total variation of Lf they are h itself.",
    )
    width: float = number(0.08, "Kernel width", 0.005, 1, "As a share of the power of ten nearest to the span of x.")
    order: Literal["cubic", "linear"] = choice(
        "cubic",
        "Spline to set beside TV⁽²⁾",
        "The cubic spline has the same L, the second derivative. The H¹ spline has the first.",
        {"cubic": "Cubic, ∫(f″)²", "linear": "H¹, ∫(f′)²"},
    )
    p: float = number(1.0, "Exponent p", 1, 50, "Of the ℓp norm.")
    slope: float = number(
        0.5, "Constraint's slope", 0, 2, "At 1 the line runs along an edge of the ℓ1 ball.", step=0.05
    )
    measurements: int = number(32, "Measurements M", 4, 128, "Random projections of a signal of 128 values.", step=2)
    spikes: int = number(6, "Non-zeros in the signal", 1, 40, "ℓ1 needs about four measurements for each.", step=1)

    @field_validator("points")
    @classmethod
    def _readable(cls, text: str) -> str:
        points_of(text)
        return text
