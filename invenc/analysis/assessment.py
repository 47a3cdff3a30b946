"""Every measure of robustness for one model, on a problem's held-out images."""

from functools import cached_property, partial

import torch
from torch import Tensor

from invenc import metrics
from invenc.analysis.certificates import Certificate, certificate, tightened
from invenc.analysis.conditioning import Condition, cna, cnj
from invenc.analysis.filters import LearnedFilter, learned_filter
from invenc.analysis.jacobians import Spectrum, jacobian_spectrum
from invenc.analysis.maps import Direction, Map, each, evaluate, main_direction, model_map
from invenc.analysis.stability import NOISE_LEVELS, Score, TradeOff, noise_curve, probed
from invenc.models import Classifier, Encoder
from invenc.nn.base import Bounds
from invenc.operators import Operator
from invenc.problems import Pairs, Problem

FILTER_VECTORS = 128


class Assessment:
    """Every measure of a model's robustness, on held-out images, as the Robustness page shows them.

    Each result is computed when it is first asked for and then kept, so the model must not change meanwhile. Quality
    is the peak signal-to-noise ratio (PSNR) in dB, or for a classifier the accuracy.

    Args:
        model: The model.
        problem: Gives the images, the operator and the noise.
        count: How many held-out images quality is scored on. Derivatives are taken at 16 of them.

    Attributes:
        model: The model.
        problem: The problem as the model meets it: see `Problem.seen_by`.
        main: The direction that does the model's job: "inverse", "round_trip" for an autoencoder, or "classify".
        pairs: The held-out pairs.
        probed: Those at which derivatives are taken.

    Example:
        >>> from invenc.config import RunConfig
        >>> from invenc.training import Trainer
        >>> trainer = Trainer(RunConfig().with_values({"problem.data": "digits", "model.depth": 2}))
        >>> judged = Assessment(trainer.start, trainer.problem, 8)
        >>> judged.main, judged.measured()[1] <= judged.certificate.inverse[1]
        ('inverse', True)
    """

    def __init__(self, model: Encoder, problem: Problem, count: int = 64) -> None:
        problem = problem.seen_by(model.config)
        self.model, self.problem, self.main = model, problem, main_direction(model)
        self.pairs = problem.held_out(count)
        self.probed = Pairs(*map(probed, self.pairs))
        labelled = isinstance(model, Classifier)
        self._truth = problem.held_out_labelled(count)[1] if labelled else self.pairs.x
        self._score: Score = metrics.accuracy if labelled else metrics.psnr
        self._conditions: dict[Direction, Condition] = {}
        self._attacks: tuple[tuple[Direction, float], tuple[Condition, Condition]] | None = None
        self._spectra: dict[Direction, Spectrum] = {}

    def map(self, direction: Direction | None = None) -> tuple[Map, Tensor]:
        """Return one direction of the model as a function, and the probed inputs that it meets.

        Args:
            direction: "inverse", "forward", "round_trip" or "classify". By default, `main`.
        """
        return model_map(self.model, self.probed, direction)

    def cnj(self, direction: Direction | None = None) -> Condition:
        """Return the condition number by the Jacobian J (CNJ), ‖J‖ ‖x‖ / ‖f(x)‖, at each probed image.

        Args:
            direction: "inverse", "forward", "round_trip" or "classify". By default, `main`.
        """
        if (direction := direction or self.main) not in self._conditions:
            self._conditions[direction] = cnj(*self.map(direction))
        return self._conditions[direction]

    def cna(self, direction: Direction | None = None, radius: float = 1.0, shared: bool = False) -> Condition:
        """Return the condition number by an adversarial perturbation δ (CNA) at each probed image.

        It is the relative change of the output over that of the input, for the most harmful δ that a search finds.
        Each image's δ is sought from two starts, its Jacobian's and the shared δ, and the better is kept.

        Args:
            direction: "inverse", "forward", "round_trip" or "classify". By default, `main`.
            radius: The Euclidean norm of δ.
            shared: Whether one δ must serve for all images, as in the thesis.
        """
        key = direction or self.main, radius
        if self._attacks is None or self._attacks[0] != key:
            search = partial(cna, *self.map(direction), radius)
            one = search(True, start=self.cnj(direction).perturbation)
            first, second = (search(False, start=found.perturbation) for found in (self.cnj(direction), one))
            better = second.gains > first.gains
            parts = (torch.where(each(better, a), b, a) for a, b in zip(first[:3], second[:3], strict=True))
            self._attacks = key, (Condition(*parts), one)
        return self._attacks[1][shared]

    def spectrum(self, direction: Direction | None = None) -> Spectrum:
        """Return the singular values of the Jacobian, at the probed image where the gain is largest.

        Args:
            direction: "inverse", "forward", "round_trip" or "classify". By default, `main`.
        """
        if (direction := direction or self.main) not in self._spectra:
            function, inputs = self.map(direction)
            self._spectra[direction] = jacobian_spectrum(function, inputs[self.cnj(direction).gains.argmax()])
        return self._spectra[direction]

    def measured(self, direction: Direction | None = None) -> Bounds:
        """Return the least and the largest gain that `cnj` met, to set beside the `certificate`.

        Args:
            direction: "inverse", "forward", "round_trip" or "classify". By default, `main`.
        """
        found = self.cnj(direction)
        assert found.least_gains is not None
        return float(found.least_gains.min()), float(found.gains.max())

    @cached_property
    def certificate(self) -> Certificate:
        """The Lipschitz bounds that the model's weights guarantee, for any two inputs."""
        return tightened(self.norm_product, self.model, self.problem.x_shape)

    @cached_property
    def norm_product(self) -> Certificate:
        """The looser bounds that come from multiplying those of the layers."""
        return certificate(self.model, self.problem.x_shape, effort=0)

    @cached_property
    def trade_off(self) -> TradeOff:
        """The quality and the mean CNJ of the main direction."""
        return TradeOff(self._score(evaluate(*model_map(self.model, self.pairs)), self._truth), self.cnj().mean)

    @cached_property
    def noise_curve(self) -> dict[float, float]:
        """The quality by noise level σ, from 0.001 to 0.5, with the problem's kind of noise on the model's input.

        If the model starts from a back-projection, the noise is on the measurement, before that.
        """
        function, clean = model_map(self.model, self.pairs._replace(y=self.pairs.clean))
        if self.main == "inverse":
            function, clean = self._from_measurement, self.problem.as_measured(self.pairs)[1].clean
        kind = self.problem.config.noise_kind
        qualities = noise_curve(function, clean, self._truth, NOISE_LEVELS, kind, score=self._score)
        return dict(zip(NOISE_LEVELS, qualities, strict=True))

    @property
    def why_no_filter(self) -> str:
        """Why there is no `learned_filter`, nor a classical filter to compare with. It is empty if there is."""
        if self.model.y_shape is None:
            return "This model inverts no operator."
        if self.problem.operator is None:
            return "The data are pairs, so the operator is unknown."
        if not self.problem.operator.has_singular_system:
            return "This operator has no structure that gives its singular vectors, and is too large for a dense SVD."
        return ""

    @property
    def operator(self) -> Operator:
        """The problem's operator. It raises `ValueError` with `why_no_filter` if it can give no filter."""
        if self.why_no_filter or self.problem.operator is None:
            raise ValueError(self.why_no_filter)
        return self.problem.operator

    @cached_property
    def learned_filter(self) -> LearnedFilter:
        """The share of each of 128 singular components of x that the decoder recovers. See `why_no_filter`."""
        measured = self.problem.as_measured(self.pairs)[1]
        return learned_filter(self._from_measurement, self.operator, probed(measured.y), FILTER_VECTORS)

    def _from_measurement(self, y: Tensor) -> Tensor:
        op = self.problem.operator
        return self.model.inverse(op.back_project(y) if op and self.problem.back_projected else y)
