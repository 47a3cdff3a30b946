"""Finding a prior by its name or its file. scripts/make_priors.py trains those that come with invenc."""

from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from invenc.config import limits
from invenc.config.prior import SHIPPED_PRIORS
from invenc.models.encoder import Encoder
from invenc.models.files import read_model
from invenc.models.prior import Prior
from invenc.models.unfinished import warn_if_unfinished

FOLDER = Path(__file__).with_name("shipped")


def require_prior(model: Encoder, name: object) -> Prior:
    if not isinstance(model, Prior):
        raise ValueError(f"{name} is not a prior: it was trained for one job. `invenc train prior` makes a prior.")
    return model


def read_prior(source: str | PathLike[str]) -> Prior:
    """As `load_prior`, for a caller that says in its own way how far it was trained."""
    path = FOLDER / f"{source}.safetensors" if source in SHIPPED_PRIORS else Path(source)
    if not path.exists():
        raise ValueError(f"The prior {str(source)!r} is not {' or '.join(SHIPPED_PRIORS)}, and no file has that name.")
    return require_prior(read_model(path, limits.MODEL_WEIGHTS), source)


def load_prior(source: str | PathLike[str] = "photographs") -> Prior:
    """Load a prior that comes with invenc, or one of your own.

    Args:
        source: "photographs" or "ridge"; or a model's file, or the folder that `invenc train prior` wrote.

    Returns:
        The `Prior`, on the CPU.

    Example:
        >>> load_prior("ridge").denoiser.filters.shape
        torch.Size([24, 1, 5, 5])
    """
    warn_if_unfinished(prior := read_prior(source), Path(source))
    return prior


@cache
def shipped(name: str, device: str = "cpu") -> Prior:
    """One copy, which must not be changed."""
    with torch.inference_mode(False):
        return read_prior(name).to(device)


def denoiser_for(prior: Any, device: torch.device) -> Any:
    """The `nn.Denoiser` behind anything that `solvers.with_prior` takes, or the user's own function."""
    if isinstance(prior, str | PathLike):
        prior = shipped(prior, str(device)) if prior in SHIPPED_PRIORS else load_prior(prior).to(device)
    if isinstance(prior, Encoder):
        return require_prior(prior, "This model").denoiser
    if not callable(prior):
        raise ValueError(f"prior must be a name, a file or a function denoise(x, sigma), not {type(prior).__name__}.")
    return prior
