"""One simulated measurement of one image, with everything that regularising it can show."""

from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor

from invenc import operators
from invenc._tensors import Shape
from invenc.config import OperatorConfig, ProblemConfig
from invenc.config.parts.operators import OperatorPart
from invenc.operators.build import kernel_of
from invenc.problems import measure
from invenc.solvers.path import Path
from invenc.solvers.penalties import Penalty
from invenc.workflows.inversion import Inversion, Sweep, Trial

STEPS = (0.15, 1.0), (0.35, -0.7), (0.6, 0.4), (0.8, -0.7)
"""The signal "steps": where each jump lies, from 0 to 1, and its height."""


@lru_cache(maxsize=3)
def _operator(config: OperatorConfig, part: OperatorPart, shape: Shape) -> operators.Operator:
    """Studies that differ in their noise or their picture share an operator, and so all that it has worked out."""
    return part.signal(shape[0])[0] if len(shape) == 1 and part.signal else operators.from_config(config, shape)


class Study(Inversion):
    """Simulate a measurement of one image, and restore it by any method, as the Regularise page does.

    Args:
        config: The operator and the noise. With real edges, only the middle of the scene is measured.
        scene: The clean image, (C, H, W); or for an integral equation, a signal. See `on_signal`.
        penalty: The penalty that `with_weight` and `tikhonov` use: "gradient" or "identity".
        lams: The least and the largest λ on Tikhonov's curve.
        unobserved: With real edges, solve for the rim of the scene too, in place of assuming a boundary.
        device: Where the iterative methods run, as for `Inversion`.

    Attributes:
        truth: The part of the scene that was measured.
        operator: The operator that the solver is given.
        y: The measurement.
        clean: The measurement without its noise.
        y_is_image: Whether y is a picture of `truth`.
        noise: The noise's standard deviation.
        naive: The back-projection of y, at the size of `truth`.
        psnr_input: The peak signal-to-noise ratio (PSNR) of `naive`, in decibels.
        condition: The operator's condition number.
        spectral: y in the operator's singular basis, or None if there is none.

    Example:
        >>> from invenc import data
        >>> study = Study(ProblemConfig(operator="gaussian:1"), data.photograph("camera", 64))
        >>> study.trial("cgls", steps=8).psnr > study.psnr_input
        True
    """

    def __init__(
        self,
        config: ProblemConfig,
        scene: Tensor,
        penalty: Penalty = "gradient",
        lams: tuple[float, float] = (1e-10, 100),
        unobserved: bool = False,
        device: str | None = None,
    ) -> None:
        self.truth, self.penalty, self._spans = scene, penalty, {"tikhonov": lams}
        camera = operators.Blur(kernel_of(config.operator), scene.shape[-2:], "valid") if config.real_edges else None
        if camera is not None:
            self.truth = camera.observed(scene)
        self._whole = camera if unobserved else None
        self.operator = self._whole or _operator(config.operator, config.operator.part, self.truth.shape[-2:])
        _, self.y, self.clean = measure(config, camera or self.operator, scene, 0)
        brightness = float(self.clean.clamp(min=0).mean()) if config.noise_kind == "poisson" else 1
        self.noise = config.noise * brightness**0.5
        self.y_is_image = camera is not None or self.operator.y_is_image
        self.naive = self._observed(self.operator.back_project(self.y))
        self.condition = self.operator.condition_number()
        super().__init__(self.operator, self.y, self.truth, self.noise, device)

    @classmethod
    def on_signal(cls, config: ProblemConfig, size: int = 256, signal: Literal["own", "steps"] = "own") -> "Study":
        """Study an integral equation on a one-dimensional signal. Its operator has norm 1, and the signal a peak of 1.

        Args:
            config: The noise, and an operator such as "shaw" or "heat".
            size: The number of points.
            signal: The test problem's "own" solution, or some "steps", which suit total variation.
        """
        if (problem := config.operator.part.signal) is None:
            raise ValueError(f"{config.operator.part.label} acts on images, and not on signals.")
        places = torch.linspace(0, 1, size, dtype=torch.float64)
        steps = torch.stack([height * (places > place).double() for place, height in STEPS]).sum(0).clamp(min=0)
        return cls(config, {"own": problem(size)[1], "steps": steps}[signal])

    def _peak(self) -> float:
        return 1.0

    def _is_direct(self) -> bool:
        return self._whole is None and self.operator.has_singular_system

    def _set_span(self, path: Path) -> None:
        path.span = self._spans.get(path.method.name, path.span)

    def _observed(self, x: Tensor) -> Tensor:
        return x if self._whole is None else self._whole.observed(x)

    def with_weight(self, lam: float) -> Trial:
        """Return the `trial` of Tikhonov's method.

        Args:
            lam: Its weight λ.
        """
        return self.trial("tikhonov", lam=lam, penalty=self.penalty)

    def with_rank(self, rank: int) -> Trial:
        """Return the `trial` of the truncated singular value decomposition.

        Args:
            rank: K, how many singular values it keeps.
        """
        return self.trial("tsvd", rank=rank)

    def with_variation(self, lam: float) -> Trial:
        """Return the `trial` of total variation.

        Args:
            lam: Its weight λ.
        """
        return self.trial("tv", lam=lam)

    @property
    def tikhonov(self) -> Sweep | None:
        """The `sweep` of Tikhonov's method."""
        return self.sweep("tikhonov", penalty=self.penalty)

    @property
    def tsvd(self) -> Sweep | None:
        """The `sweep` of the truncated singular value decomposition, or None if there is no singular system."""
        return None if self.spectral is None else self.sweep("tsvd")

    @property
    def variation(self) -> Sweep | None:
        """The `sweep` of total variation."""
        return self.sweep("tv")
