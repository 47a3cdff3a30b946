"""Sizes past which the library refuses at once. `docs/formats.md` lists them."""

AUTOMATIC_SVD_SIDE = 48 * 48
"""An operator with no structure gets a dense SVD up to this many unknowns (a few seconds)."""
DENSE_SIDE = 8192
KERNEL_SIDE = 1025
PIXELS = 100_000_000
"""In one file, over all its planes."""
UNTILED_PIXELS = 4096**2
"""In a plane that is restored whole, because its operator is no blur."""
LIVE_UNTILED_PIXELS = 1024**2
MODEL_WEIGHTS = 100_000_000
LIVE_MODEL_WEIGHTS = 10_000_000
"""The dashboard's limit, lower because visitors share one server."""
BATCH_VALUES = 200_000_000
"""Values held by all layers for one batch; training keeps several copies of each."""
LIVE_BATCH_VALUES = 10_000_000
LIVE_MULTIPLICATIONS = 4_000_000_000
"""For one batch, one way through a model. A step of training takes about six times as many."""
LIVE_DECOMPOSED_SIDE = 2048
"""A decomposition cannot be interrupted, and one of a square matrix of this side takes a few seconds."""
LIVE_INSPECTED = 3000
"""The weights of an uploaded checkpoint, counting each attention head's."""
DATA_VALUES = 1_000_000_000
"""In a data set, which is held in float32."""
LIVE_DATA_VALUES = 200_000_000
CLASSES = 10_000
KEPT_MODELS = 32
"""In a tab's history of the models that were replaced."""
KEPT_WEIGHTS = 20_000_000
PINS = 48
PINNED_WEIGHTS = 20_000_000
SWEEP_RUNS = 10_000
LIVE_SHADOWS = 6_000_000
"""The pixels times the views of a tomography that follows a slider."""
LIVE_KERNEL_SIDE = 257
LIVE_POINTS = 1000
MAP_SIDE = 8
"""The values along each axis of a live map."""
LIVE_RUNS = 64
"""Training at once, over all tabs. They take turns."""
LIVE_RESTORES = 4
"""Full-size restorations, running or waiting."""
UPLOAD_BYTES = 256 * 2**20
UPLOAD_FILES = 5000
EXPORT_BYTES = 600 * 2**20
"""A script with its data and models: room for an upload of images and one of their measurements."""
STORED_BYTES = 4 * 2**30
"""All visitors' uploads, on the server's disk."""
KEPT_SECONDS = 30 * 60
"""How long a closed tab's model and uploads wait for a reload."""
KEPT_BYTES = 512 * 2**20


class LimitError(ValueError):
    pass


def require_data(count: int, limit: int) -> None:
    if count > limit:
        raise LimitError(f"The data holds over {limit:,} values, which is the limit. Use fewer images.")


def require_dense(rows: int, columns: int) -> None:
    if rows * columns > DENSE_SIDE**2:
        raise ValueError(
            f"A {rows}×{columns} matrix is past the limit of {DENSE_SIDE}×{DENSE_SIDE} entries. "
            "Use a smaller problem or a structured operator."
        )


def require_live_decomposition(rows: int, columns: int, advice: str) -> None:
    if min(rows, columns) ** 2 * max(rows, columns) > LIVE_DECOMPOSED_SIDE**3:
        raise ValueError(
            f"This page would decompose a {rows:,}×{columns:,} matrix, which is more work than the limit on a shared "
            f"server: that of {LIVE_DECOMPOSED_SIDE:,}×{LIVE_DECOMPOSED_SIDE:,}. {advice}"
        )


def require_kernel(side: int) -> None:
    if side > KERNEL_SIDE:
        raise ValueError(f"A kernel {side} pixels wide is past the limit of {KERNEL_SIDE}.")


def require_pixels(count: int) -> None:
    if count > PIXELS:
        raise ValueError(
            f"{count / 1e6:.0f} megapixels is past the limit of {PIXELS // 10**6}. Crop or split the image."
        )
