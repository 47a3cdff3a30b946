"""The two branches that end the thesis's deeper models."""

import torch
from torch import Tensor

from invenc import nn
from invenc._tensors import Shape, TensorLike, as_tensor
from invenc.nn.layers.latent import LOG_VARIANCES, gaussian_kl, gaussian_sample


class _Pass:
    """One way through some layers. With a generator, stochastic layers draw, and leave their KL terms here."""

    def __init__(self, generator: torch.Generator | None = None) -> None:
        self.generator, self.divergences = generator, list[Tensor]()

    def forward(self, layer: torch.nn.Module, x: Tensor, condition: Tensor | None = None) -> Tensor:
        if isinstance(layer, nn.Sequential):
            for part in layer:
                x = self.forward(part, x, condition)
            return x
        if isinstance(layer, nn.Stochastic):
            mean = self.forward(layer.mean, x, condition)
            if self.generator is None:
                return mean
            log_variance = self.forward(layer.log_variance, x, condition).clamp(*LOG_VARIANCES)
            self.divergences.append(gaussian_kl(mean, log_variance))
            return gaussian_sample(mean, log_variance, self.generator)
        layer = layer.encoder if isinstance(layer, nn.Untied) else layer
        return layer(x, condition) if isinstance(layer, nn.ConditionalCoupling) else layer(x)


def _undo(layer: nn.Reversible, y: Tensor, condition: Tensor | None) -> Tensor:
    layer = layer.mean if isinstance(layer, nn.Stochastic) else layer.decoder if isinstance(layer, nn.Untied) else layer
    if isinstance(layer, nn.Sequential):
        for part in reversed(list(layer)):
            y = _undo(part, y, condition)
        return y
    return layer.inverse(y, condition) if isinstance(layer, nn.ConditionalCoupling) else layer.inverse(y)


class Heads(nn.Reversible):
    """A layout's two branches. `head` takes the first `size` values and `style` the rest; their outputs are joined.

    With a `simplex`, which gives log-probabilities, the style's couplings are conditioned on the head's classes.
    """

    def __init__(
        self, head: nn.Sequential, style: nn.Sequential | None, size: int, simplex: nn.Reversible | None
    ) -> None:
        super().__init__()
        self.head, self.style, self.size, self.simplex = head, style, size, simplex

    @property
    def exact(self) -> bool:
        return self.head.exact and (self.style is None or self.style.exact)

    def _condition(self, scores: Tensor) -> Tensor | None:
        return None if self.simplex is None else self.simplex(scores)[..., :-1].exp()

    def _joined(self, x: Tensor, way: _Pass) -> Tensor:
        if self.style is None:
            return way.forward(self.head, x)
        first = way.forward(self.head, x[..., : self.size])
        return torch.cat([first, way.forward(self.style, x[..., self.size :], self._condition(first))], -1)

    def forward(self, x: TensorLike) -> Tensor:
        return self._joined(as_tensor(x), _Pass())

    def sample(self, x: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Return a random draw of the output, and the KL term of each value that was drawn."""
        code = self._joined(x, way := _Pass(generator))
        return code, torch.cat([code[..., :0], *way.divergences], -1)

    def inverse(self, y: TensorLike) -> Tensor:
        code = as_tensor(y)
        if self.style is None:
            return self.head.inverse(code)
        first, rest = code[..., : self.size], code[..., self.size :]
        return torch.cat([self.head.inverse(first), _undo(self.style, rest, self._condition(first))], -1)

    def output_shape(self, shape: Shape) -> Shape:
        return self.head.output_shape(shape) if self.style is None else shape
