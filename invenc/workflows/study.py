"""One simulated measurement of one image, with everything that regularising it can show."""

from torch import Tensor

from invenc import operators
from invenc.config import ProblemConfig
from invenc.operators.build import kernel_of
from invenc.problems import measure
from invenc.solvers.path import Path
from invenc.solvers.penalties import Penalty
from invenc.workflows.inversion import Inversion, Sweep, Trial


class Study(Inversion):
    """Simulate a measurement of one image, and restore it by any method, as the Regularise page does.

    Args:
        config: The operator and the noise. With real edges, only the middle of the scene is measured.
        scene: The clean image, (C, H, W).
        penalty: The penalty that `with_weight` and `tikhonov` use: "gradient" or "identity".
        lams: The least and the largest λ on Tikhonov's curve.
        unobserved: With real edges, solve for the rim of the scene too, in place of assuming a boundary.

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
    ) -> None:
        self.truth, self.penalty, self._spans = scene, penalty, {"tikhonov": lams}
        camera = operators.Blur(kernel_of(config.operator), scene.shape[-2:], "valid") if config.real_edges else None
        if camera is not None:
            self.truth = camera.observed(scene)
        self._whole = camera if unobserved else None
        self.operator = self._whole or operators.from_config(config.operator, self.truth.shape[-2:])
        _, self.y, self.clean = measure(config, camera or self.operator, scene, 0)
        brightness = float(self.clean.clamp(min=0).mean()) if config.noise_kind == "poisson" else 1
        self.noise = config.noise * brightness**0.5
        self.y_is_image = camera is not None or self.operator.y_is_image
        self.naive = self._observed(self.operator.back_project(self.y))
        self.condition = self.operator.condition_number()
        super().__init__(self.operator, self.y, self.truth, self.noise)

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
