"""Restorers: functions that take a measured picture to a restored one, by a classical method or by a model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from invenc._tensors import TensorLike, as_tensor, require_finite
from invenc.config import OperatorConfig, RestoreConfig, limits
from invenc.config.parts.methods import METHODS
from invenc.data.picture import Picture
from invenc.models import Encoder
from invenc.operators import Operator, from_config
from invenc.operators.build import kernel_of
from invenc.problems.pairs import needs_back_projection
from invenc.solvers.methods import run, why_unfit
from invenc.workflows.deconvolve import Progress, deconvolve
from invenc.workflows.tiling import decode_tiled


class Restoration(str):
    """How a picture was restored. It is also a string, the line that `invenc restore` prints.

    Args:
        method: The method's name, or "model".
        parameters: The parameter (λ, K or the steps) that each plane and channel got. It is empty if there is none.
        converged: False if a solver reached its limit of steps.
        caution: What to look out for in the result, if anything.
    """

    method: str
    parameters: tuple[float, ...]
    converged: bool
    caution: str

    def __new__(cls, method: str, parameters: Sequence[float] = (), converged: bool = True, caution: str = "") -> Self:
        """Put the line together from its data."""
        line = ", ".join([method, *remarks(method, parameters, converged)]) + (caution and f" ({caution})")
        made = super().__new__(cls, line)
        made.method, made.parameters, made.converged, made.caution = method, tuple(parameters), converged, caution
        return made

    def __getnewargs__(self) -> tuple[str, tuple[float, ...], bool, str]:  # type: ignore[override]
        return self.method, self.parameters, self.converged, self.caution


def remarks(method: str, parameters: Sequence[float], converged: bool) -> list[str]:
    """Such as "λ = 0.0021 to 0.0034" and "not converged"."""
    ends = (min(parameters), max(parameters)) if parameters else ()
    span = " to ".join(dict.fromkeys(str(end) if isinstance(end, int) else f"{end:.3g}" for end in ends))
    return ([f"{METHODS[method].symbol} = {span}"] if span else []) + ["not converged"] * (not converged)


Restorer = Callable[[Picture, Progress], tuple[Picture, Restoration]]


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """The progress of one of `count` equal parts."""
    return lambda share: progress((index + share) / count)


def classical(psf: TensorLike | OperatorConfig, config: RestoreConfig | None = None) -> Restorer:
    """Make a restorer that undoes a known operator by a classical method.

    Args:
        psf: The blur's point-spread function, which is scaled to sum to 1; or any registered operator, as an
            `OperatorConfig`. A blur is undone in tiles, with nothing assumed past the picture's edges. Any other
            operator is built at the picture's size, and undone in one piece.
        config: The method and its settings. The default is total variation, with an automatic weight.

    Returns:
        A restorer, for `restore_file`.
    """
    config = config or RestoreConfig()
    if isinstance(psf, OperatorConfig) and not psf.is_blur:
        return _in_one_piece(psf, config)
    kernel = kernel_of(psf) if isinstance(psf, OperatorConfig) else require_finite(as_tensor(psf).double(), "The PSF")
    if kernel.ndim != 2 or not kernel.sum() > 0:
        raise ValueError("A PSF is a two-dimensional array with a positive sum.")
    return _deblurring(kernel / kernel.sum(), config)


def _restoration(config: RestoreConfig, results: Sequence[tuple[float, bool]]) -> Restoration:
    parameters = [value for value, _ in results if config.part.parameter and not math.isnan(value)]
    return Restoration(config.method, parameters, all(converged for _, converged in results))


def _deblurring(kernel: Tensor, config: RestoreConfig) -> Restorer:
    # Such a blur cannot have made a speck, which would only ring. It is left out of the problem, and put back.
    spreads = bool(kernel.max() < 0.2)

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, Restoration]:
        planes = (picture.mended() if spreads else picture).planes()
        (low, high), (height, width), channels = picture.window(), planes.shape[-2:], planes.flatten(0, 1)
        if kernel.shape[0] > height or kernel.shape[1] > width:
            raise ValueError(
                f"The PSF, {kernel.shape[1]}×{kernel.shape[0]} pixels, is larger than the image, {width}×{height}, "
                "on at least one side. Use a smaller PSF or a larger image."
            )
        results = []
        for index, channel in enumerate(channels):  # One at a time, to bound the memory.
            y = channel.sub_(low).div_(high - low)
            result = deconvolve(y, kernel, config, part_of(progress, index, len(channels)))
            channel.copy_(result.x).mul_(high - low).add_(low)
            results.append(result[1:])
        restored = picture.with_planes(planes)
        return restored.with_outliers_of(picture) if spreads else restored, _restoration(config, results)

    return restore


def _operator_behind(config: OperatorConfig, y_shape: tuple[int, ...]) -> Operator:
    """The operator at the size at which it gives a y of this shape."""
    rule = config.part.x_shape
    x_shape = rule(y_shape, config.settings) if rule else [config.cell * side for side in y_shape]
    if math.prod(x_shape) > limits.UNTILED_PIXELS:
        raise ValueError(
            f"{config.kind!r} is no blur, so it is undone whole, on up to {limits.UNTILED_PIXELS:,} pixels."
        )
    if (op := from_config(config, x_shape)).range_shape != y_shape:
        raise ValueError(
            f"{config.kind!r} takes an image of {op.domain_shape} to {op.range_shape}, not to this file's {y_shape}. "
            "Check its settings. An operator of your own may also need register.operator's x_shape."
        )
    return op


def _in_one_piece(operator: OperatorConfig, config: RestoreConfig) -> Restorer:
    if operator.part.exercise:
        raise ValueError(f"{operator.part.label} is only an exercise. Choose the blur that measured your image.")

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, Restoration]:
        planes, scale = picture.planes().flatten(0, 1), max(map(abs, picture.window()))  # No offset: A1 need not be 1.
        op, images, results = _operator_behind(operator, tuple(planes.shape[-2:])), [], []
        if reason := why_unfit(config.part, op):
            raise ValueError(reason)
        for done, y in enumerate(planes, 1):
            solution = run(config.part, config.settings, op, y / scale)
            images.append(solution.x * scale)
            results.append((solution.parameter, solution.status == "solved"))
            progress(done / len(planes))
        return _holding(picture, torch.stack(images), op.y_is_image), _restoration(config, results)

    return restore


def untiled_operator(model: Encoder) -> Operator | None:
    """The operator that a model was trained for, if its y is no picture, and so cannot be cut into tiles."""
    if model.run is None or not model.run.problem.operator.part.known:
        return None
    op = from_config(model.run.problem.operator, model.x_shape[1:])
    return None if op.y_is_image else op


def learned(model: Encoder) -> Restorer:
    """Make a restorer that applies a model's inverse, in overlapping tiles, to pictures of any size.

    Args:
        model: A model that was trained to undo an operator. If that operator's y is no picture, such as a sinogram,
            the model takes only measurements of the size that it was trained on.

    Returns:
        A restorer, for `restore_file`.
    """
    if model.y_shape is None:
        kind = "a classifier" if model.classes else "an autoencoder"
        raise ValueError(f"This model is {kind}: it has no operator to undo. Train one with `invenc train deblur`.")
    caution = "a bounded convolution may ring on real images; the preset deblur does not" * model.config.by_frequency
    channels, factor, op = model.y_shape[0], model.plan.factor, untiled_operator(model)

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, Restoration]:
        planes = (picture if op else picture.mended()).planes()
        if planes.shape[1] < channels:
            raise ValueError("This model was trained on colour images, and cannot restore a grey one.")
        groups, outcome = planes.view(-1, channels, *planes.shape[-2:]), Restoration("model", caution=caution)
        if op is not None:
            if planes.shape[-2:] != op.range_shape:
                raise ValueError(f"This model takes measurements of {op.range_shape}, not {tuple(planes.shape[-2:])}.")
            given = op.back_project(groups) if needs_back_projection(op, model.config) else groups
            return _holding(picture, model.inverse(given), same_scene=False), outcome
        limits.require_pixels(planes[:, 0].numel() * factor**2)
        low, high = picture.window()
        groups = (groups - low) / (high - low)
        parts = [decode_tiled(model, each, part_of(progress, i, len(groups))) for i, each in enumerate(groups)]
        restored = _holding(picture, torch.stack(parts) * (high - low) + low, same_scene=True)
        return restored.with_outliers_of(picture) if factor == 1 else restored, outcome

    return restore


def _holding(picture: Picture, planes: Tensor, same_scene: bool) -> Picture:
    """A picture like this one, with planes of any size. Its calibration carries over if it showed the scene."""
    pixels, factor = picture.pixels, planes.shape[-1] / picture.samples().shape[-1]
    for axis, side in zip(map(picture.axes.index, "YX"), planes.shape[-2:], strict=True):
        pixels = pixels.take(np.arange(side) * pixels.shape[axis] // side, axis)
    if not same_scene:
        return Picture(pixels, picture.axes).with_planes(planes)
    tags = {name: dict(options) for name, options in picture.tags.items()}
    for options in tags.values():
        for key in {"resolution", "dpi"} & {key for key, value in options.items() if value}:
            options[key] = tuple(factor * float(density) for density in options[key])
        if metadata := options.get("metadata"):
            sizes = {"PhysicalSizeX", "PhysicalSizeY"} & metadata.keys()
            options["metadata"] = metadata | {key: float(metadata[key]) / factor for key in sizes}
    return replace(picture, pixels=pixels, tags=tags).with_planes(planes)
