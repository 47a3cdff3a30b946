"""Sizes past which the library refuses at once. `docs/formats.md` lists them."""

AUTOMATIC_SVD_SIDE = 48 * 48
"""An operator with no structure gets a dense SVD up to this many unknowns (a few seconds)."""
DENSE_SIDE = 8192
KERNEL_SIDE = 1025
PIXELS = 100_000_000
"""In one file, over all its planes."""
MODEL_WEIGHTS = 100_000_000
LIVE_MODEL_WEIGHTS = 10_000_000
"""The dashboard's limit, lower because visitors share one server."""
BATCH_VALUES = 200_000_000
"""Values held by all layers for one batch; training keeps several copies of each."""
LIVE_BATCH_VALUES = 10_000_000


def require_dense(rows: int, columns: int) -> None:
    if rows * columns > DENSE_SIDE**2:
        raise ValueError(
            f"A {rows}×{columns} matrix is past the limit of {DENSE_SIDE}×{DENSE_SIDE} entries. "
            "Use a smaller problem or a structured operator."
        )


def require_kernel(side: int) -> None:
    if side > KERNEL_SIDE:
        raise ValueError(f"A kernel {side} pixels wide is past the limit of {KERNEL_SIDE}.")


def require_pixels(count: int) -> None:
    if count > PIXELS:
        raise ValueError(
            f"{count / 1e6:.0f} megapixels is past the limit of {PIXELS // 10**6}. Crop or split the image."
        )
