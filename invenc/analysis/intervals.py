"""How far a mean over a few images can be trusted."""

from typing import NamedTuple

import torch

from invenc._tensors import TensorLike, as_tensor, require_finite
from invenc.analysis.maps import require_count


class Interval(NamedTuple):
    """A mean with its confidence interval.

    Attributes:
        mean: The mean of the values.
        low: The interval's lower end.
        high: Its upper end.
    """

    mean: float
    low: float
    high: float


def bootstrap(values: TensorLike, level: float = 0.95, resamples: int = 2000, seed: int = 0) -> Interval:
    """Estimate a confidence interval for a mean, by the percentile bootstrap.

    The values are drawn again many times, with replacement. The interval holds the middle `level` of those draws'
    means.

    Args:
        values: A vector of finite numbers, such as one score for each image.
        level: The confidence level, between 0 and 1.
        resamples: The number of draws.
        seed: The seed of the draws.

    Returns:
        The mean, with the ends of its interval.

    Example:
        >>> bootstrap([2.0, 2.0, 2.0])
        Interval(mean=2.0, low=2.0, high=2.0)
    """
    sample = require_finite(as_tensor(values).detach().cpu().double(), "values")
    if sample.ndim != 1 or not len(sample):
        raise ValueError(f"values must be a list of at least one number, not of shape {tuple(sample.shape)}.")
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}.")
    require_count(resamples, "resamples")
    generator, count = torch.Generator().manual_seed(seed), len(sample)
    parts = torch.arange(resamples).split(max(1, 2**20 // count))
    means = torch.cat([sample[torch.randint(count, (len(part), count), generator=generator)].mean(1) for part in parts])
    return Interval(float(sample.mean()), *(float(means.quantile((1 + side * level) / 2)) for side in (-1, 1)))
