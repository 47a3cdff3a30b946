"""Point-spread functions (PSFs) as users give them, and what may be wrong with one."""

from pathlib import Path

import torch
from torch import Tensor

from invenc.config import OperatorConfig
from invenc.config.parts.operators import OPERATORS
from invenc.data import read_kernel
from invenc.data.bead import background_share
from invenc.models import Encoder
from invenc.operators import Blur
from invenc.operators.build import kernel_of


def load_operator(source: str, bead: bool = False) -> OperatorConfig:
    """The blur in a file, or any operator from its spec."""
    if Path(source).is_file():
        return OperatorConfig.model_validate({"kind": "kernel", "kernel": read_kernel(source, bead).tolist()})
    if bead or not (part := OPERATORS.find(source.split(":")[0].strip().lower())) or not part.listed:
        raise ValueError(
            f"There is no file {source}. A PSF is a file, or a spec such as gaussian:1.5 or airy:2. "
            "An operator of your own needs --plugin."
        )
    return OperatorConfig.parse(source)


def load_psf(source: str, bead: bool = False) -> Tensor:
    """Get a point-spread function (PSF): the image that a blur makes of one bright point.

    Args:
        source: An image, a `.npy` file or a table of numbers; or the spec of a blur, such as "gaussian:1.5".
        bead: The file shows a bead. Its background is then removed, and it is centred.

    Returns:
        The kernel, as a float64 matrix that sums to 1.

    Example:
        >>> load_psf("box:3").shape
        torch.Size([3, 3])
    """
    return kernel_of(load_operator(source, bead))


def psf_background(kernel: Tensor) -> str:
    """A warning if the kernel looks like a bead on a camera's offset; empty if it does not."""
    if (share := background_share(kernel.cpu().numpy())) < 0.1:
        return ""
    return f"A flat background makes up {min(share, 1):.0%} of this PSF, and counts as blur."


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
