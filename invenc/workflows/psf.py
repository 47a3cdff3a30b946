"""Point-spread functions (PSFs) as users give them, and what may be wrong with one."""

import math
from pathlib import Path

import torch
from torch import Tensor

from invenc._tensors import TensorLike
from invenc.config import OperatorConfig
from invenc.config.parts.operators import OPERATORS
from invenc.data.picture import Picture
from invenc.data.psf import Psf, handed_over, psf_from, read_psf
from invenc.models import Encoder
from invenc.operators import Blur
from invenc.operators.build import kernel_of

SAME_SIZE = 0.02
"""Pixel sizes within this share of each other may differ only by how they were rounded."""


def load_operator(source: str, bead: bool = False) -> Psf | OperatorConfig:
    """The blur in a file, or any operator from its spec."""
    if Path(source).is_file():
        return read_psf(Path(source), bead)
    if bead or not (part := OPERATORS.find(source.split(":")[0].strip().lower())) or not part.listed:
        raise ValueError(
            f"There is no file {source}. A PSF is a file, or a spec such as gaussian:1.5 or airy:2. "
            "An operator of your own needs --plugin."
        )
    return OperatorConfig.parse(source)


def load_psf(source: str, bead: bool = False) -> Tensor:
    """Get a point-spread function (PSF): the image that a blur makes of one bright point.

    A file is inspected as by `data.read_kernel`. Pass the result to `classical` unchanged, and each restoration also
    reports those warnings, and compares the file's pixel size with the image's.

    Args:
        source: An image, a `.npy` file or a table of numbers; or the spec of a blur, such as "gaussian:1.5".
        bead: The file shows a bead. Its background is then removed, and it is centred.

    Returns:
        The kernel, as a float64 matrix that sums to 1.

    Example:
        >>> load_psf("box:3").shape
        torch.Size([3, 3])
    """
    found = load_operator(source, bead)
    return handed_over(found) if isinstance(found, Psf) else kernel_of(found)


def inspected(given: Psf | OperatorConfig | TensorLike) -> Psf | None:
    """The PSF of a blur, or None for any other operator. A config's kernel is meant as it stands, so is not mended."""
    if isinstance(given, OperatorConfig):
        return psf_from(kernel_of(given), mend=False) if given.is_blur else None
    return given if isinstance(given, Psf) else psf_from(given)


def pixel_mismatch(psf: Psf, picture: Picture) -> str:
    """A warning if both files state a pixel size, and those differ. Otherwise it is empty."""
    sizes = psf.pixel_size, picture.pixel_size
    if not (sizes[0] and sizes[1]) or all(
        math.isclose(*pair, rel_tol=SAME_SIZE) for pair in zip(sizes[0], sizes[1], strict=True)
    ):
        return ""
    ours, theirs = ("×".join(dict.fromkeys(f"{side * 1e6:.4g}" for side in size[::-1])) for size in sizes if size)
    return (
        f"The PSF's file states a pixel size of {ours} µm, but the image's states {theirs} µm. The PSF is used pixel "
        "for pixel. If both sizes are true, resample it to the image's."
    )


def psf_mismatch(model: Encoder, kernel: Tensor) -> str:
    """Check that a model was trained for the blur that it is about to meet.

    Args:
        model: A trained model.
        kernel: The image's point-spread function.

    Returns:
        A warning to show, or an empty string if the blurs agree.
    """
    if model.run is None or not model.run.problem.operator.part.known:
        return "The model's own operator is not known, so it cannot be compared with this PSF, which it ignores."
    trained = model.run.problem.operator
    if trained.is_blur:
        own = kernel_of(trained)
        impulse = torch.zeros(2 * [max(*own.shape, *kernel.shape) + 1], dtype=torch.float64)
        impulse[0, 0] = 1
        first, second = (Blur(each, impulse.shape)(impulse) for each in (own, kernel))
        if (first - second).abs().sum() < 0.02:
            return ""
    return f"The model was trained for another operator ({trained.spec}) than this PSF; it ignores the PSF."
