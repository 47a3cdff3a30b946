"""Restoring image files."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from invenc._tensors import TensorLike, as_tensor, require_finite
from invenc.config import OperatorConfig, RestoreConfig, limits
from invenc.config.problem import BLURS
from invenc.data import read_kernel
from invenc.data.bead import background_share
from invenc.data.picture import Picture
from invenc.data.reading import image_files, read_picture
from invenc.data.writing import require_writable, write_picture
from invenc.models import Encoder
from invenc.operators import Blur
from invenc.operators.build import kernel_of
from invenc.workflows.deconvolve import Progress, deconvolve
from invenc.workflows.tiling import decode_tiled

Restorer = Callable[[Picture, Progress], tuple[Picture, str]]
"""Gives the restored picture, and a few words on how it was made."""


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """The progress of one of `count` equal parts."""
    return lambda share: progress((index + share) / count)


def load_psf(source: str, bead: bool = False) -> Tensor:
    """A kernel from a file, or from a spec such as "gaussian:1.5"."""
    if Path(source).is_file():
        return read_kernel(source, bead)
    if bead or source.split(":")[0].strip().lower() not in set(BLURS) - {"kernel"}:
        raise ValueError(f"There is no file {source}. A PSF is a file, or a spec such as gaussian:1.5 or airy:2.")
    return kernel_of(OperatorConfig.parse(source))


def psf_background(kernel: Tensor) -> str:
    """A warning if the kernel looks like a bead on a camera's offset; empty if it does not."""
    if (share := background_share(kernel.cpu().numpy())) < 0.1:
        return ""
    return f"A flat background makes up {min(share, 1):.0%} of this PSF, and counts as blur."


def psf_mismatch(model: Encoder, kernel: Tensor) -> str:
    """A warning if the model was trained for another blur; empty if it was not."""
    if model.run is None or model.run.problem.operator.kind == "unknown":
        return "The model's own operator is not known, so it cannot be compared with this PSF, which it ignores."
    trained = model.run.problem.operator
    if trained.kind in BLURS:
        own = kernel_of(trained)
        impulse = torch.zeros(2 * [max(*own.shape, *kernel.shape) + 1], dtype=torch.float64)
        impulse[0, 0] = 1
        first, second = (Blur(each, impulse.shape)(impulse) for each in (own, kernel))
        if (first - second).abs().sum() < 0.02:
            return ""
    return f"The model was trained for another operator ({trained.spec}) than this PSF; it ignores the PSF."


def classical(psf: TensorLike, config: RestoreConfig | None = None) -> Restorer:
    """Undo the blur `psf`, which is scaled to sum to 1, by the config's method; by default total variation."""
    kernel, config = require_finite(as_tensor(psf).double(), "The PSF"), config or RestoreConfig()
    if kernel.ndim != 2 or not kernel.sum() > 0:
        raise ValueError("A PSF is a two-dimensional array with a positive sum.")
    kernel = kernel / kernel.sum()
    # Such a blur cannot have made a speck, which would only ring. It is left out of the problem, and put back.
    spreads = bool(kernel.max() < 0.2)

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, str]:
        planes = (picture.mended() if spreads else picture).planes()
        (low, high), (height, width), channels = picture.window(), planes.shape[-2:], planes.flatten(0, 1)
        if kernel.shape[0] > height or kernel.shape[1] > width:
            raise ValueError(
                f"The PSF, {kernel.shape[1]}×{kernel.shape[0]} pixels, is larger than the image, {width}×{height}, "
                "on at least one side. Use a smaller PSF or a larger image."
            )
        parameters, unfinished = [], False
        for index, channel in enumerate(channels):  # One at a time, to bound the memory.
            y = channel.sub_(low).div_(high - low)
            result = deconvolve(y, kernel, config, part_of(progress, index, len(channels)))
            channel.copy_(result.x).mul_(high - low).add_(low)
            parameters.append(result.parameter)
            unfinished |= not result.converged
        name = {"tsvd": "K", "richardson-lucy": "steps"}.get(config.method, "λ")
        span = " to ".join(
            dict.fromkeys(f"{value:.3g}" if name == "λ" else str(value) for value in (min(parameters), max(parameters)))
        )
        restored = picture.with_planes(planes)
        restored = restored.with_outliers_of(picture) if spreads else restored
        return restored, f"{config.method}, {name} = {span}{', not converged' * unfinished}"

    return restore


def learned(model: Encoder) -> Restorer:
    """Apply a model's inverse, in overlapping tiles."""
    if model.y_shape is None:
        kind = "a classifier" if model.classes else "an autoencoder"
        raise ValueError(f"This model is {kind}: it has no operator to undo. Train one with `invenc train deblur`.")
    bounded = model.config.family == "bounded" and model.config.layer == "conv"
    note = "model" + " (a bounded convolution may ring on real images; the preset deblur does not)" * bounded
    channels, factor = model.y_shape[0], model.plan.factor

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, str]:
        planes = picture.mended().planes()
        if planes.shape[1] < channels:
            raise ValueError("This model was trained on colour images, and cannot restore a grey one.")
        limits.require_pixels(planes[:, 0].numel() * factor**2)
        low, high = picture.window()
        groups = ((planes - low) / (high - low)).view(-1, channels, *planes.shape[-2:])
        parts = [decode_tiled(model, each, part_of(progress, i, len(groups))) for i, each in enumerate(groups)]
        decoded = torch.stack(parts) * (high - low) + low
        restored = _enlarged(picture, factor).with_planes(decoded)
        return restored.with_outliers_of(picture) if factor == 1 else restored, note

    return restore


def _enlarged(picture: Picture, factor: int) -> Picture:
    pixels, tags = picture.pixels, {name: dict(options) for name, options in picture.tags.items()}
    for axis in "YX":
        pixels = np.repeat(pixels, factor, picture.axes.index(axis))
    for options in tags.values():
        for key in {"resolution", "dpi"} & {key for key, value in options.items() if value}:
            options[key] = tuple(factor * float(density) for density in options[key])
        if metadata := options.get("metadata"):
            sizes = {"PhysicalSizeX", "PhysicalSizeY"} & metadata.keys()
            options["metadata"] = metadata | {key: float(metadata[key]) / factor for key in sizes}
    return replace(picture, pixels=pixels, tags=tags)


def jobs(source: Path, target: str | Path, overwrite: bool) -> list[tuple[Path, Path]]:
    """Each input file with its output. A folder's images keep their names, as does one sent to "folder/"."""
    into, target = str(target).endswith(("/", os.sep)), Path(target)
    if source.is_dir() or into or target.is_dir():
        if target.is_file():
            raise ValueError(f"{target} is a file, not a folder for results.")
        pairs = [(path, target / path.name) for path in (image_files(source) if source.is_dir() else [source])]
    else:
        pairs = [(source, target)]
    for original, result in pairs:
        if result.exists() and result.samefile(original):
            raise ValueError(f"{result} is the input itself. Write the result somewhere else.")
        if result.exists() and not overwrite:
            resume = ", or --skip-existing to keep it" * source.is_dir()
            raise ValueError(f"{result} exists. Add --overwrite (in Python, overwrite=True) to replace it{resume}.")
    return pairs


def restore_file(
    source: str | Path,
    target: str | Path,
    restorer: Restorer,
    overwrite: bool = False,
    progress: Progress = lambda _: None,
) -> str:
    """Write the restored image with the original's size, planes and bit depth, and say how it was made."""
    if Path(source).is_dir():
        raise ValueError(f"{source} is a folder. Restore each of its files in turn.")
    [(original, result)] = jobs(Path(source), target, overwrite)
    picture = read_picture(original)
    require_writable(picture, result)
    restored, note = restorer(picture, progress)
    write_picture(restored, result)
    return note
