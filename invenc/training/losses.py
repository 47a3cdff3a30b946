"""Losses, penalties and objectives."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from invenc import nn
from invenc._tape import fresh
from invenc._tensors import TensorLike, as_tensor
from invenc.analysis import gramian
from invenc.config import TrainConfig
from invenc.config.parts.losses import LOSSES
from invenc.models import Classifier, Encoder, Prior
from invenc.nn.layers.latent import gaussian_kl, gaussian_sample
from invenc.nn.numerics.custom_gradients import with_known_slope

LABEL_WEIGHT = 0.01
"""The cross-entropy's weight beside a cost for each pixel."""
PRIOR_NOISE = 0.008, 0.2
"""A prior learns to remove noise between these levels, drawn evenly in their logarithm."""


def log_cosh(error: TensorLike, beta: float = 1.0) -> Tensor:
    """Compute the log-cosh error ln cosh(βe) / β of each entry.

    It is about βe²/2 for small errors and |e| for large ones, so outliers weigh less than in a squared error. It
    neither overflows for large errors nor loses digits for small ones.

    Args:
        error: The errors e, of any shape.
        beta: β. Errors past about 1/β count linearly.

    Returns:
        A tensor of the same shape. Its mean is a loss.

    Example:
        >>> [round(value, 3) for value in log_cosh([0.1, 1000.0]).tolist()]
        [0.005, 999.307]
    """

    def curve(at: Tensor) -> tuple[Tensor, Tensor]:
        scaled = beta * at
        size = scaled.abs()
        near = size.clamp(max=20)  # Past that, ln cosh is a straight line to rounding.
        return (torch.log1p(2 * torch.sinh(near / 2) ** 2) + (size - near)) / beta, scaled.tanh()

    return with_known_slope(curve, as_tensor(error))


def _free_operators(model: Encoder) -> Iterator[Tensor]:
    for layer, shape in model.stages():
        for part in layer.modules():
            if isinstance(part, nn.Dense):
                yield from part.weight.free_arrays()
            elif isinstance(part, nn.Conv2d):
                # The Gramian's kernel is 2k − 1 wide, so a grid that size gives the same value as a larger one.
                reach = part.stride * math.ceil((2 * part.kernel_size - 1) / part.stride)
                for index in range(len(part.weight.free_arrays())):
                    yield part.symbol([min(side, reach) for side in shape[-2:]], inverse=index == 1)


def parseval_penalty(model: Encoder) -> Tensor:
    """Compute Σ ‖G − I‖²_F / n, which pulls a model's unconstrained weights towards being orthogonal.

    G is a weight's n×n Gramian: WᵀW, or WWᵀ if that is smaller. For a convolution, W is the whole operator, and not
    its kernel. `train.parseval` adds this to the loss.

    Args:
        model: The model. Only its tied and untied weights count.

    Returns:
        One number, which has a gradient.
    """
    total = model.y_mean.new_zeros(())
    for gram in map(gramian, _free_operators(model)):
        excess = gram - torch.eye(gram.shape[-1], device=gram.device)
        total = total + (excess * excess.conj()).real.mean() * gram.shape[-1]
    return total


def weight_penalty(model: torch.nn.Module) -> Tensor:
    """Compute Σ ‖θ‖, the sum of the Euclidean norms of a model's parameter tensors.

    The norms are not squared, as in the thesis. `train.weight_penalty` adds this to the loss.

    Args:
        model: Any module with parameters.

    Returns:
        One number, which has a gradient.

    Example:
        >>> weight_penalty(torch.nn.ParameterList([torch.tensor([3.0, 4.0]), torch.tensor([-2.0])])).item()
        7.0
    """
    return torch.stack([parameter.norm() for parameter in model.parameters()]).sum()


def squared_cost(estimate: Tensor, target: Tensor, _: TrainConfig) -> Tensor:
    """The mean of e²."""
    return functional.mse_loss(estimate, target)


def absolute_cost(estimate: Tensor, target: Tensor, _: TrainConfig) -> Tensor:
    """The mean of |e|."""
    return functional.l1_loss(estimate, target)


def log_cosh_cost(estimate: Tensor, target: Tensor, config: TrainConfig) -> Tensor:
    """The mean of ln cosh(βe) / β."""
    return log_cosh(estimate - target, config.loss_beta).mean()


def _cost(config: TrainConfig) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda estimate, target: LOSSES[config.loss].build(estimate, target, config)


def _nested(model: Encoder, x: Tensor, code: Tensor, config: TrainConfig, generator: torch.Generator) -> Tensor:
    """The mean, over every prefix of the code, of the cost of rebuilding x from that prefix alone."""
    size = code.shape[1]
    if model.config.depth > 1 or not LOSSES[config.loss].quadratic:  # No closed form: draw one prefix an image.
        lasts = fresh(partial(torch.randint, size, (len(code), 1), generator=generator), code)
        kept = torch.arange(size, device=code.device) <= lasts
        return _cost(config)(model.inverse(code * kept), x)
    # With an affine decoder, dropping unit i adds zᵢdᵢ to the residual, and a share i/size of prefixes do.
    decoded = model.inverse(torch.eye(size + 1, size, dtype=code.dtype, device=code.device)).flatten(1)
    images, origin = decoded[:-1] - decoded[-1], decoded[-1]
    residual = torch.addmm(x.flatten(1) - origin, code, images, alpha=-1)
    dropped = torch.arange(size, dtype=code.dtype, device=code.device) / size
    crossed = 2 * (dropped * code * (residual @ images.T)).sum()
    added = (torch.minimum(dropped, dropped[:, None]) * (code.T @ code) * (images @ images.T)).sum()
    return (residual.square().sum() + crossed + added) / x.numel()


def _cross_entropy(model: Classifier, code: Tensor, labels: Tensor) -> Tensor:
    # The thesis's printed transform gives some classes a probability of exactly 0.
    return -model.log_probabilities(code).gather(1, labels[:, None]).nan_to_num(math.nan, neginf=-20).mean()


def _binary(model: Classifier, code: Tensor, labels: Tensor) -> Tensor:
    logs = model.log_probabilities(code).clamp(-100, -1e-7)
    return -torch.lerp((-logs.expm1()).log(), logs, functional.one_hot(labels, len(model.classes)).to(code)).mean()


def binary_on_logits(model: Classifier, code: Tensor, labels: Tensor) -> Tensor:
    """The binary cross-entropy of each class's own sigmoid, which bypasses the model's softmax."""
    wanted = functional.one_hot(labels, len(model.classes)).to(code)
    return functional.binary_cross_entropy_with_logits(code[:, : len(model.classes)], wanted)


LABEL_LOSSES = {"cross_entropy": _cross_entropy, "binary": _binary, "binary_logits": binary_on_logits}


def _laid_out(model: Encoder, x: Tensor, y: Tensor, config: TrainConfig, generator: torch.Generator) -> Tensor:
    """The thesis's form for a model with labels or heads: x is rebuilt from the code as it was drawn."""
    cost = _cost(config)
    code, divergences = model.draw(x, generator) if model.config.stochastic or model.has_heads else (model(x), x[:0])
    total = config.kl * divergences.sum() / x.numel()
    if isinstance(model, Classifier):
        return total + LABEL_LOSSES[config.label_loss](model, code, y) + cost(model.inverse(code), x)
    encoded, decoded = model.halves_of_draw(code, y)
    return total + cost(decoded, x) + cost(encoded, y)


def _labelled(model: Classifier, x: Tensor, labels: Tensor, config: TrainConfig, generator: torch.Generator) -> Tensor:
    if config.objective == "classify":
        return LABEL_LOSSES[config.label_loss](model, model(x), labels)
    if model.config.layout is not None:
        return _laid_out(model, x, labels, config, generator)
    code, log_variance = model.moments(x) if model.config.stochastic else (model(x), None)
    surprise = LABEL_LOSSES[config.label_loss](model, code, labels)
    z = model.style_in(code, labels)
    divergence = z.square() / 2
    if log_variance is not None:
        moments = z, log_variance[:, len(model.classes) :]
        z, divergence = gaussian_sample(*moments, generator), gaussian_kl(*moments)
    rebuilt = _cost(config)(model.generate(labels, z), x)
    return rebuilt + LABEL_WEIGHT * surprise + config.kl * divergence.sum() / x.numel()


def _autoencoded(model: Encoder, x: Tensor, config: TrainConfig, generator: torch.Generator) -> Tensor:
    if config.ordering == "nested":
        return _nested(model, x, model(x), config, generator)
    if not model.config.stochastic:
        return _cost(config)(model.inverse(model(x)), x)
    moments = model.moments(x)
    rebuilt = model.inverse(gaussian_sample(*moments, generator))
    return _cost(config)(rebuilt, x) + config.kl * gaussian_kl(*moments).sum() / x.numel()


def _denoised(model: Prior, x: Tensor, config: TrainConfig, generator: torch.Generator) -> Tensor:
    """Each error is divided by √σ, so that the weak noise is learned as well as the strong."""
    (least, most), count = PRIOR_NOISE, len(x)
    shares = (torch.arange(count, device=x.device) + fresh(partial(torch.rand, count, generator=generator), x)) / count
    sigma = (least * (most / least) ** shares).view(-1, 1, 1, 1)
    estimate = model.denoise(x + sigma * fresh(partial(torch.randn, x.shape, generator=generator), x), sigma)
    return _cost(config)(estimate / sigma.sqrt(), x / sigma.sqrt())


def _paired(model: Encoder, x: Tensor, y: Tensor, config: TrainConfig) -> Tensor:
    cost, (code, spread) = _cost(config), model.encode_for_training(x) if model.config.latent else (model(x), None)
    total = cost(model.inverse(y if config.objective == "direct" else code), x) + cost(code, y)
    # The scale of z has parameters of its own, so its gradient is wanted, but not its value in the loss.
    return total if spread is None else total + (spread - spread.detach())


def misfit(model: Encoder, x: Tensor, y: Tensor, config: TrainConfig, generator: torch.Generator) -> Tensor:
    """Equation (4.33), (4.34) or (4.35) of the thesis, or a classifier's or a prior's own loss."""
    if isinstance(model, Classifier):
        return _labelled(model, x, y, config, generator)
    if isinstance(model, Prior):
        return _denoised(model, x, config, generator)
    if model.has_heads:
        return _laid_out(model, x, y, config, generator)
    return _paired(model, x, y, config) if config.uses_operator else _autoencoded(model, x, config, generator)


def penalised(total: Tensor, model: Encoder, config: TrainConfig) -> Tensor:
    """A loss, plus the penalties on the model's weights."""
    if config.parseval:
        total = total + config.parseval * parseval_penalty(model)
    if config.tv2 and model.config.activation_traits.has_knots:
        total = total + config.tv2 * sum(each.tv2() for each in model.modules() if isinstance(each, nn.BiSpline))
    if config.weight_penalty:
        total = total + config.weight_penalty * weight_penalty(model)
    return total


@nn.cached()
def objective(model: Encoder, x: Tensor, y: Tensor, config: TrainConfig, generator: torch.Generator) -> Tensor:
    """The loss that training lowers: the misfit, plus the penalties."""
    return penalised(misfit(model, x, y, config, generator), model, config)
