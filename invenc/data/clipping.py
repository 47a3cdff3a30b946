"""Rounding values to an integer type, and saying how much light that cuts off."""

import numpy as np

REPORTED_SHARE = 0.01
REMEDY = 'To keep every value, use --dtype float32, or "Save as" float32 on the Restore page.'
BLOCK = 16
"""The side of the squares whose means show the background through the noise."""


def _offset(image: np.ndarray, known: np.ndarray) -> float:
    """The level that stands for no light: the darkest part of a dark field, and zero if the field is bright."""
    down, across = (min(BLOCK, max(side // 4, 1)) for side in image.shape)
    rows, columns = image.shape[0] // down, image.shape[1] // across
    blocks, whole = (
        each[: rows * down, : columns * across].reshape(rows, down, columns, across) for each in (image, known)
    )
    means = blocks.mean((1, 3), dtype=float)[whole.all((1, 3))]
    if not means.size:
        return 0.0
    return float(means.min() if means.mean() > np.median(means) else min(means.min(), 0))


def _shares(values: np.ndarray, measured: np.ndarray, known: np.ndarray, total: float) -> tuple[float, float]:
    """The light that clipping one plane (C, H, W) removes at the top and adds at the bottom, as shares of it all."""
    limits = np.iinfo(measured.dtype)
    removed = (values[known & (values > limits.max)].astype(float) - limits.max).sum()
    added = (limits.min - values[known & (values < limits.min)].astype(float)).sum()
    if not removed + added:
        return 0.0, 0.0
    offsets = sum(_offset(image, mask) * mask.sum() for image, mask in zip(measured, known, strict=True))
    light = max(abs(total - offsets), 1)
    return removed / light, added / light


def round_and_clip(values: np.ndarray, measured: np.ndarray, no_data: float | None) -> tuple[str, ...]:
    """Fit `values` (..., C, H, W) to the type of `measured`, in place, and warn if that changes the light.

    Each plane and each end of the range counts by itself, so that a loss in one cannot hide behind a gain in another.
    """
    limits, places = np.iinfo(measured.dtype), list(np.ndindex(values.shape[:-3]))
    known = np.broadcast_to(no_data is None or measured != no_data, values.shape)
    exact = values.sum((-3, -2, -1), float, where=known)
    rounded = np.rint(values, out=values).sum((-3, -2, -1), float, where=known)
    moved = (abs(rounded - exact) / np.maximum(abs(exact), 1)).max()
    removed, added = max((_shares(values[at], measured[at], known[at], exact[at]) for at in places), key=sum)
    values.clip(limits.min, limits.max, out=values)
    if no_data is not None:  # A measured pixel must not land on the value that marks a missing one.
        values[(values == no_data) & known] += -1 if no_data == limits.max else 1
    warnings = []
    if removed + added > REPORTED_SHARE:
        ends = {f"at {limits.max} removes": removed, f"at {limits.min} adds": added}
        changes = " and ".join(f"{end} {share:.1%}" for end, share in ends.items() if share >= 0.0005)
        where = " in the worst plane" if len(places) > 1 else ""
        warnings.append(f"Clipping to {measured.dtype} {changes} of the light above the background{where}. {REMEDY}")
    if moved > REPORTED_SHARE:
        warnings.append(f"Rounding to whole numbers changes the total light by {moved:.1%}. {REMEDY}")
    return tuple(warnings)
