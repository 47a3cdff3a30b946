"""Writing a view to a file."""

from html import escape
from pathlib import Path

import holoviews as hv

from invenc import __version__
from invenc._files import write_file
from invenc.views.cell_output import bokeh_code, figure_html, script
from invenc.views.look import View

FORMAT_VERSION = 1
CREATOR = f"invenc {__version__}, format_version {FORMAT_VERSION}"
FORMATS = "svg", "pdf", "png", "html"
LARGEST_SIDE = 8192


def page(body: str, title: str) -> bytes:
    """A whole HTML file, with the scripts that figures need."""
    head = f'<meta charset="utf-8"><meta name="generator" content="{CREATOR}"><title>{escape(title)}</title>'
    scripts = "".join(script(bokeh_code(part)) for part in ("bokeh", "bokeh-gl", "bokeh-widgets"))
    return f'<!doctype html>\n<html lang="en">{head}{scripts}<body>{body}</body></html>'.encode()


def file_content(view: View, form: str, size: tuple[int, int] | int | None = None, title: str = "invenc") -> bytes:
    """What `save` writes for one of `FORMATS`."""
    if form == "html":
        return page(figure_html(view), title)
    from invenc.views import printing  # matplotlib takes a second to load.

    width, height = printing.natural_size(view)
    wanted = size if size is not None else 2 * width if form == "png" else width
    sides = wanted if isinstance(wanted, tuple | list) else (wanted, round(wanted * height / width))
    if len(sides) != 2 or not all(side == int(side) and 64 <= side <= LARGEST_SIDE for side in sides):
        raise ValueError(f"size is in pixels, from 64 to {LARGEST_SIDE:,} a side, such as (1920, 1080), not {sides}.")
    return printing.printed(view, form, (int(sides[0]), int(sides[1])), CREATOR)


def save(view: View, path: str | Path, size: tuple[int, int] | int | None = None) -> Path:
    """Write a figure to a file, whose ending chooses the format.

    `.svg` and `.pdf` stay sharp at any size, so they suit slides and papers. `.png` has pixels. All three are drawn by
    matplotlib, with the options that you gave the view. `.html` is one file that needs no network, and keeps the zoom
    and the hover.

    Args:
        view: One of these views, several joined by `+` or `*`, or any other HoloViews element.
        path: The file. One that exists is replaced, and a missing folder is made.
        size: The (width, height) in pixels, or the width alone, up to 8,192. By default a figure is as large as in a
            notebook, and a PNG twice that. A larger PNG is the same figure, only sharper. An SVG or a PDF has 96 pixels
            to the inch, and its text keeps its size. An HTML file takes its size from the view's `opts`.

    Returns:
        The file's path.

    Example:
        >>> import tempfile
        >>> from invenc.views import picard, spectrum
        >>> A, y = [[2.0, 1.0], [1.0, 1.0]], [3.0, 2.0]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(spectrum(A) + picard(A, y), f"{folder}/slide.pdf").read_bytes()[:4]
        b'%PDF'
    """
    path = Path(path).expanduser()
    if (form := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise ValueError(f"Cannot tell the format of {path.name!r}. End its name in .svg, .pdf, .png or .html.")
    if not isinstance(view, hv.core.Dimensioned) or type(view) is hv.Dataset:
        raise ValueError(f"save takes a figure, such as views.spectrum(op), not a {type(view).__name__}.")
    write_file(path, file_content(view, form, size, path.stem))
    return path
