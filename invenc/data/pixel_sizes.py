"""The units in which files state the size of a pixel."""

import math

INCH = 0.0254
METRES = {"m": 1.0, "meter": 1.0, "cm": 1e-2, "mm": 1e-3, "nm": 1e-9, "pm": 1e-12, "in": INCH, "inch": INCH}
METRES |= dict.fromkeys(["um", "µm", "μm", r"\u00b5m", "micron", "microns", "micrometer"], 1e-6)
METRES |= dict.fromkeys(["å", r"\u00c5", "angstrom"], 1e-10)
DEFAULT_DPI = (1, 2.54, 72, 96, 100, 144, 150, 180, 240, 300, 350)
"""What cameras and editors write when they do not know the size."""


def in_metres(down: tuple[float, str], across: tuple[float, str]) -> tuple[float, float] | None:
    """A pixel's size from two lengths with their units, or None if they are no lengths or only a default."""
    height, width = (length * METRES.get(unit.lower(), 0) for length, unit in (down, across))
    if not (0 < height < math.inf and 0 < width < math.inf):
        return None
    default = across[1] in ("cm", "inch") and any(math.isclose(INCH / width, dpi, rel_tol=2e-3) for dpi in DEFAULT_DPI)
    return None if default else (height, width)
