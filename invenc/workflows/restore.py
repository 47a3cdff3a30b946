"""Restoring image files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from invenc.config import OperatorConfig, RestoreConfig, limits
from invenc.config.problem import BLURS
from invenc.data import read_kernel
from invenc.data.picture import Picture, window
from invenc.data.reading import image_files, read_picture
from invenc.data.writing import require_writable, write_picture
from invenc.models import Encoder
from invenc.operators import Blur
from invenc.operators.build import kernel_of
from invenc.workflows.deconvolve import corner, deconvolve
from invenc.workflows.tiling import decode_tiled

Restorer = Callable[[Picture], tuple[Picture, str]]
"""Gives the restored picture, and a few words on how it was made."""


def load_psf(source: str, bead: bool = False) -> Tensor:
    """A kernel from a file, or from a spec such as "gaussian:1.5"."""
    if Path(source).is_file():
        return read_kernel(source, bead)
    if bead or source.split(":")[0].strip().lower() not in set(BLURS) - {"kernel"}:
        raise ValueError(f"There is no file {source}. A PSF is a file, or a spec such as gaussian:1.5 or airy:2.")
    return kernel_of(OperatorConfig.parse(source))


def psf_mismatch(model: Encoder, kernel: Tensor) -> str:
    """A warning if the model was trained for another blur; empty if it was not."""
    if model.run is None:
        return ""
    trained = model.run.problem.operator
    if trained.kind in BLURS:
        own = kernel_of(trained)
        impulse = torch.zeros(2 * [max(*own.shape, *kernel.shape) + 1], dtype=torch.float64)
        impulse[0, 0] = 1
        first, second = (Blur(each, impulse.shape)(impulse) for each in (own, kernel))
        if (first - second).abs().sum() < 0.02:
            return ""
    return f"The model was trained for another operator ({trained.spec}) than this PSF; it ignores the PSF."


def classical(kernel: Tensor, config: RestoreConfig) -> Restorer:
    def restore(picture: Picture) -> tuple[Picture, str]:
        planes = picture.planes()
        (low, high), (top, left), (height, width) = window(planes), corner(kernel), planes.shape[-2:]
        if kernel.shape[0] > height or kernel.shape[1] > width:
            raise ValueError(f"The PSF, {tuple(kernel.shape)}, is larger than the image, {(height, width)}.")
        parameters, unfinished = [], False
        for channel in planes.flatten(0, 1):  # One at a time, to bound the memory.
            solution = deconvolve((channel - low) / (high - low), kernel, config)
            channel.copy_(solution.x[top : top + height, left : left + width] * (high - low) + low)
            parameters.append(solution.parameter)
            unfinished |= solution.status != "solved"
        name = {"tsvd": "K", "richardson-lucy": "steps"}.get(config.method, "λ")
        span = " to ".join(
            dict.fromkeys(f"{value:.3g}" if name == "λ" else str(value) for value in (min(parameters), max(parameters)))
        )
        return picture.with_planes(planes), f"{config.method}, {name} = {span}{', not converged' * unfinished}"

    return restore


def learned(model: Encoder) -> Restorer:
    if model.y_shape is None:
        raise ValueError(
            "This model is an autoencoder: it has no operator to undo. Train one with `invenc train deblur`."
        )
    channels, factor = model.y_shape[0], model.plan.factor

    def restore(picture: Picture) -> tuple[Picture, str]:
        planes = picture.planes()
        if planes.shape[1] < channels:
            raise ValueError("This model was trained on colour images, and cannot restore a grey one.")
        limits.require_pixels(planes[:, 0].numel() * factor**2)
        low, high = window(planes)
        groups = ((planes - low) / (high - low)).view(-1, channels, *planes.shape[-2:])
        decoded = torch.stack([decode_tiled(model, group) for group in groups]) * (high - low) + low
        return _enlarged(picture, factor).with_planes(decoded), "model"

    return restore


def _enlarged(picture: Picture, factor: int) -> Picture:
    pixels, tags = picture.pixels, {name: dict(options) for name, options in picture.tags.items()}
    for axis in "YX":
        pixels = np.repeat(pixels, factor, picture.axes.index(axis))
    for options in tags.values():
        for key in {"resolution", "dpi"} & {key for key, value in options.items() if value}:
            options[key] = tuple(factor * float(density) for density in options[key])
    return replace(picture, pixels=pixels, tags=tags)


def jobs(source: Path, target: Path, overwrite: bool) -> list[tuple[Path, Path]]:
    """Each input file with its output. A folder's images keep their names."""
    if source.is_dir():
        if target.is_file():
            raise ValueError(f"{target} is a file, but a folder's results need a folder.")
        pairs = [(path, target / path.name) for path in image_files(source)]
    else:
        pairs = [(source, target / source.name if target.is_dir() else target)]
    for original, result in pairs:
        if result.exists() and result.samefile(original):
            raise ValueError(f"{result} is the input itself. Write the result somewhere else.")
        if result.exists() and not overwrite:
            raise ValueError(f"{result} exists. Add --overwrite to replace it.")
    return pairs


def restore_file(source: Path, target: Path, restorer: Restorer) -> str:
    picture = read_picture(source)
    require_writable(picture, target)
    restored, note = restorer(picture)
    write_picture(restored, target)
    return note
