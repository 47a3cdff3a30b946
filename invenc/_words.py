"""Numbers as the reader sees them."""

import math


def figure_text(value: float) -> str:
    """Three digits, without an exponent where that is short."""
    return "∞" if math.isinf(value) else f"{value:,.0f}" if 1000 <= value < 1e6 else f"{value:.3g}"
