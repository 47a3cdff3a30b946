"""A model whose code is a label and a style."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from invenc import nn
from invenc._tensors import TensorLike, as_generator, as_tensor, require_trailing
from invenc.config import ModelConfig
from invenc.models.assembly import simplex
from invenc.models.encoder import Encoder
from invenc.models.prior import Prior

CERTAINTY = 0.9
"""The probability that stands for a label. 1 lies on the simplex's edge, where the inverse is infinite."""


class Classifier(Encoder):
    """A model that labels images, and that run backwards draws an image for a label.

    It is an autoencoder whose code has one score for each class, and then `config.bottleneck` values for the style:
    what sets an image apart from others of its class. An invertible softmax turns the scores into probabilities, and
    a shift that depends on the label turns the rest into the style z.
    The objectives "classify" and "generate" train one.

    Args:
        config: The architecture.
        x_shape: The (channels, height, width) of an image.
        classes: The names of the classes, at least two.
        generator: The source of the random start. By default, torch's global one.

    Attributes:
        simplex: The layer that maps scores to log-probabilities.
        coupling: The layer that shifts the style by the label. None for a layout, which does so in its own layers.

    Example:
        >>> model = Classifier(ModelConfig(layer="dense", bottleneck=2), (1, 4, 4), ["cat", "dog", "fox"])
        >>> model.classify(torch.zeros(5, 1, 4, 4)).shape
        torch.Size([5, 3])
        >>> model.generate(["dog", "fox"], generator=0).shape
        torch.Size([2, 1, 4, 4])
    """

    def __init__(
        self,
        config: ModelConfig,
        x_shape: Sequence[int],
        classes: Sequence[str],
        generator: torch.Generator | None = None,
    ) -> None:
        if len(classes) < 2:
            raise ValueError("A classifier needs at least two classes.")
        self.classes, count = tuple(classes), len(classes)
        super().__init__(config, x_shape, None, generator)
        self.simplex, self._gain = simplex(config, count), 1.0
        self.coupling: nn.ConditionalCoupling | None = None
        if config.layout is None:  # A layout's code goes to the simplex as it is, and its style is conditioned inside.
            if config.head != "softmax":
                self.simplex = nn.Sequential(nn.Leads(count), self.simplex)
            # A cool start classifies best, but a tied decoder needs scores that are no larger than the style.
            self._gain = 3.0 if config.bottleneck else 0.15
            self.coupling = nn.ConditionalCoupling(config.bottleneck, count, generator)

    def forward(self, x: TensorLike) -> Tensor:
        """Encode images. Call it as `model(x)`.

        Args:
            x: Images of shape (..., *x_shape).

        Returns:
            The codes: a score for each class, and then the values for the style.
        """
        return super().forward(require_trailing(as_tensor(x), self.x_shape, "The input"))

    def log_probabilities(self, code: Tensor) -> Tensor:
        """Read the classes from a code.

        Args:
            code: What `model(x)` gives.

        Returns:
            The logarithm of each class's probability, of shape (..., classes).
        """
        return self.simplex(code[..., : len(self.classes)] * self._gain)[..., :-1]

    def classify(self, x: TensorLike) -> Tensor:
        """Predict the class of each image.

        Args:
            x: Images of shape (..., *x_shape).

        Returns:
            The probabilities, of shape (..., classes), in the order of `classes`.
        """
        return self.log_probabilities(self(x)).exp()

    def _shares(self, labels: TensorLike) -> Tensor:
        """Turn indices, names or blends into each class's share, of shape (..., classes)."""
        if not isinstance(labels, Tensor) and (names := np.asarray(labels)).dtype.kind == "U":
            if unknown := set(names.flat) - set(self.classes):
                raise ValueError(f"There is no class {str(min(unknown))!r}. The model's `classes` lists them.")
            labels = np.vectorize(self.classes.index)(names)
        given, count = torch.as_tensor(labels), len(self.classes)
        if given.is_floating_point() and given.shape[-1:] == (count,):
            if given.is_cpu and bool((given < 0).any()):
                raise ValueError("A blend cannot have a negative share.")
            return given.to(self.y_mean)
        if given.is_floating_point() or (given.is_cpu and not bool(((given >= 0) & (given < count)).all())):
            raise ValueError(f"Labels are whole numbers from 0 to {count - 1}, or blends of shape (..., {count}).")
        return functional.one_hot(given.long(), count).to(self.y_mean)

    def style_in(self, code: Tensor, labels: TensorLike) -> Tensor:
        """Read the style from a code.

        Args:
            code: What `model(x)` gives.
            labels: The images' labels, in any form that `generate` takes.

        Returns:
            z, of shape (..., config.bottleneck).
        """
        rest = code[..., len(self.classes) :]
        return rest if self.coupling is None else self.coupling(rest, self._shares(labels))

    def style(self, x: TensorLike, labels: TensorLike | None = None) -> Tensor:
        """Find the style of each image, which `generate` can give to another class.

        Args:
            x: Images of shape (..., *x_shape).
            labels: Their labels, in any form that `generate` takes. By default, the predicted ones.

        Returns:
            z, of shape (..., config.bottleneck).
        """
        code = self(x)
        return self.style_in(code, self.log_probabilities(code).argmax(-1) if labels is None else labels)

    def generate(
        self, labels: TensorLike, z: TensorLike | None = None, generator: torch.Generator | int | None = None
    ) -> Tensor:
        """Draw an image for each label.

        Args:
            labels: Class indices, class names, or blends: shares of shape (..., classes).
            z: The styles, of shape (..., config.bottleneck). By default they are drawn from a standard normal.
            generator: A seed or a generator for that draw.

        Returns:
            Images of shape (..., *x_shape).

        Raises:
            ValueError: If a label is not one of the classes, or z's shape does not go with the labels'.
        """
        shares, count = self._shares(labels), len(self.classes)
        shape = (*shares.shape[:-1], self.config.bottleneck)
        style = torch.randn(shape, generator=as_generator(generator)) if z is None else as_tensor(z)
        clash = any(a != b and 1 not in (a, b) for a, b in zip(style.shape[::-1], shape[::-1], strict=False))
        if clash or style.shape[-1:] != shape[-1:]:
            raise ValueError(f"z has shape {tuple(style.shape)}, which does not go with the labels' {shape}.")
        logs = (torch.eye(count, dtype=shares.dtype, device=shares.device) * CERTAINTY + (1 - CERTAINTY) / count).log()
        scores = self.simplex.inverse(functional.pad(logs, (0, 1)))
        values = (scores - scores.mean(-1, keepdim=True)) / self._gain
        style = style.to(shares) if self.coupling is None else self.coupling.inverse(style.to(shares), shares)
        decoded = self.inverse(torch.cat([(shares @ values).expand(*style.shape[:-1], count), style], -1))
        # No bi-Lipschitz layer can give a flat black background.
        return decoded if self.coupling is None else (6 * decoded - 3).sigmoid()

    def rebuild(self, x: TensorLike) -> Tensor:
        """Draw each image again from its class probabilities and its style, to show what the code keeps.

        Args:
            x: Images of shape (..., *x_shape).

        Returns:
            Images of the same shape.
        """
        shares = self.log_probabilities(code := self(x)).exp()
        return self.inverse(code) if self.coupling is None else self.generate(shares, self.style_in(code, shares))


def build(
    config: ModelConfig,
    x_shape: Sequence[int],
    y_shape: Sequence[int] | None,
    classes: Sequence[str],
    generator: torch.Generator | None,
) -> Encoder:
    """Make a `Classifier` if there are classes, a `Prior` if the config has one, and else an `Encoder`."""
    if classes:
        return Classifier(config, x_shape, classes, generator)
    return (Encoder if config.prior is None else Prior)(config, x_shape, y_shape, generator)
