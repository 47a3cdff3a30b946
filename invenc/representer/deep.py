"""Deep splines: a network whose every neuron learns its own activation under TV⁽²⁾."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from invenc.config import limits
from invenc.representer.base import Array, Regressor, non_negative
from invenc.representer.splines import SparseSpline
from invenc.solvers.solution import count


class NormalisedLinear(nn.Module):
    """The linear layer of a deep spline: y = Ux, where each row of U has unit length.

    Without that constraint, a network could shrink the TV⁽²⁾ penalty on its activations by growing its weights.

    Args:
        in_features: The length of x.
        out_features: The length of y.
        generator: The source of the random start. By default, torch's global one.
    """

    def __init__(self, in_features: int, out_features: int, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.free = nn.Parameter(functional.normalize(torch.randn(out_features, in_features, generator=generator)))

    @property
    def weight(self) -> Tensor:
        """U, of shape (out_features, in_features)."""
        return functional.normalize(self.free)

    def forward(self, x: Tensor) -> Tensor:
        """Apply the layer.

        Args:
            x: (..., in_features).

        Returns:
            Ux, (..., out_features).
        """
        return x @ self.weight.T


class SplineActivation(nn.Module):
    """The activation of a deep spline: each neuron learns its own broken line, b₁ + b₂x + Σ aₖ (x − τₖ)₊.

    Args:
        features: The number of neurons, along the input's last axis.
        knots: The number of knots τ, where a line can bend.
        reach: The knots lie evenly from −reach to reach.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        knots: The places τ.
        bends: The parameter a, (features, knots): the change of slope at each knot.
    """

    knots: Tensor

    def __init__(
        self, features: int, knots: int = 21, reach: float = 3.0, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        self.register_buffer("knots", torch.linspace(-reach, reach, knots))
        self.offset, self.slope = nn.Parameter(torch.zeros(features)), nn.Parameter(torch.ones(features))
        self.bends = nn.Parameter(0.1 * torch.randn(features, knots, generator=generator))

    def forward(self, x: Tensor) -> Tensor:
        """Apply each neuron's line.

        Args:
            x: (..., features).

        Returns:
            A tensor of the same shape.
        """
        # Hinges that open away from zero differ from the usual ones by a line, and are far better conditioned.
        hinges = ((x[..., None] - self.knots) * torch.where(self.knots < 0, -1, 1)).relu()
        return self.offset + self.slope * x + (hinges * self.bends).sum(-1)

    def tv2(self) -> Tensor:
        """Compute the second-order total variation TV⁽²⁾: the sum of the absolute changes of slope.

        Returns:
            A scalar for all the neurons together, which gradients pass through.
        """
        return self.bends.abs().sum()

    @torch.no_grad()
    def prune(self, threshold: float) -> int:
        """Straighten the lines at the knots where they hardly bend.

        Args:
            threshold: Knots whose change of slope is under this are straightened.

        Returns:
            The number of knots, over all neurons, at which a line still bends.
        """
        return int(self.bends.mul_(self.bends.abs() >= threshold).count_nonzero())


def _train(network: nn.Sequential, x: Tensor, y: Tensor, lam: float, steps: int, rate: float) -> float:
    """Adam, with a soft threshold in its own metric so that knots vanish exactly. Gives the KKT residual."""
    bends = [layer.bends for layer in network if isinstance(layer, SplineActivation)]
    optimiser = torch.optim.Adam(network.parameters(), rate, (0.9, 0.99))
    for step in range(steps + 1):
        optimiser.zero_grad()
        (network(x)[:, 0] - y).square().sum().backward()
        if step == steps:
            break
        optimiser.param_groups[0]["lr"] = now = rate * min(1, 2 * (1 - step / steps)) ** 2
        optimiser.step()
        for each in bends:
            size = (optimiser.state[each]["exp_avg_sq"] / (1 - 0.99 ** (step + 1))).sqrt() + 1e-8
            each.data -= each.data.clamp(-now * lam / size, now * lam / size)
    for each in bends:
        assert each.grad is not None
        each.grad = torch.where(each == 0, functional.softshrink(each.grad, lam), each.grad + lam * each.sign())
    return max(float(each.grad.detach().abs().max()) for each in network.parameters() if each.grad is not None)


class DeepSpline(Regressor):
    """A network with one output, whose every neuron learns its own activation σ as a broken line with few knots.

    It seeks a minimum of Σ (yₘ − f(xₘ))² + lam Σ TV⁽²⁾(σ), with X and y standardised, where TV⁽²⁾ is the sum of the
    absolute changes of slope. Training is by Adam with a soft threshold. Each activation is then pruned to the fewest
    knots that give the same values on the data. The problem is not convex, so there is no duality gap.

    Args:
        hidden: The number of neurons in each hidden layer.
        lam: The regularisation weight λ. A larger one leaves fewer knots.
        knots: The number of places where each activation can bend during training.
        steps: The number of training steps.
        rate: Adam's learning rate, which falls to 0 over the second half of the steps.
        random_state: The seed of the random start.

    Attributes:
        weights_: Each layer's matrix, with rows of unit length.
        activations_: For each layer, one fitted `SparseSpline` for each neuron.
        objective_: The value that the minimised objective reached.
        kkt_residual_: How far from a stationary point the training ended: the largest violation of the
            Karush-Kuhn-Tucker (KKT) conditions.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (8,),
        lam: float = 0.1,
        knots: int = 21,
        steps: int = 1000,
        rate: float = 0.02,
        random_state: int = 0,
    ) -> None:
        self.hidden, self.lam, self.knots = hidden, lam, knots
        self.steps, self.rate, self.random_state = steps, rate, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the network on points and their values.

        Args:
            X: M points, (M, d). A vector is M points on a line.
            y: The value at each point, (M,).

        Returns:
            The estimator itself, fitted.
        """
        points, values = self._data(X, y)
        lam, sizes = non_negative(self.lam, "lam"), [points.shape[1], *np.ravel(self.hidden), 1]
        if min(count(size, "Each hidden size, and knots,") for size in (*sizes, self.knots)) < 1:
            raise ValueError("Each hidden size, and knots, must be at least 1.")
        limits.require_dense(len(points), sum(sizes[1:]) * self.knots)
        self._x_scale = points.mean(0), np.where(np.ptp(points, axis=0) > 0, points.std(0), 1)
        self._y_scale = values.mean(), values.std() or 1.0
        signal, target = (points - self._x_scale[0]) / self._x_scale[1], (values - values.mean()) / self._y_scale[1]
        draws, network = torch.Generator().manual_seed(self.random_state), nn.Sequential()
        for before, after in pairwise(sizes):
            network.extend([NormalisedLinear(before, after, draws), SplineActivation(after, self.knots, 3.0, draws)])
        settings = lam, count(self.steps, "steps"), non_negative(self.rate, "rate", positive=True)
        with torch.enable_grad():
            self.kkt_residual_ = _train(network.double(), torch.tensor(signal), torch.tensor(target), *settings)
        network.requires_grad_(False)
        self.weights_ = [layer.weight.numpy() for layer in network if isinstance(layer, NormalisedLinear)]
        self.activations_: list[list[SparseSpline]] = []
        for weight, activation in zip(self.weights_, list(network)[1::2], strict=True):
            inputs = signal @ weight.T
            signal = activation(torch.tensor(inputs)).numpy()
            self.activations_.append([_pruned(*pair) for pair in zip(inputs.T, signal.T, strict=True)])
        penalty = sum(abs(spline.coef_).sum() for layer in self.activations_ for spline in layer)
        self.objective_ = float(np.square((self._at(points) - values) / self._y_scale[1]).sum() + lam * penalty)
        return self

    def _at(self, points: Array) -> Array:
        signal = (points - self._x_scale[0]) / self._x_scale[1]
        for weight, splines in zip(self.weights_, self.activations_, strict=True):
            signal = np.column_stack([s.predict(z) for s, z in zip(splines, weight @ signal.T, strict=True)])
        return self._y_scale[0] + self._y_scale[1] * signal[:, 0]

    def predict(self, X: ArrayLike) -> Array:
        """Evaluate the trained network.

        Args:
            X: N points, (N, d). A vector is N points on a line.

        Returns:
            f at each point, (N,), in the units of y.
        """
        return self._at(self._points(X))


def _pruned(inputs: Array, outputs: Array) -> SparseSpline:
    """Inputs that differ only by rounding count once, since the slope between them would be noise."""
    _, distinct = np.unique(inputs.round(7), return_index=True)
    return SparseSpline(lam=0.0).fit(inputs[distinct], outputs[distinct])
