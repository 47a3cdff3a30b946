import re
from xml.etree import ElementTree

import holoviews as hv
import matplotlib as mpl
import numpy as np
import pytest
from PIL import Image

from invenc import views

A, Y = np.diag([3.0, 1.0, 0.01]), np.ones(3)
ODD = "$5 or $6 {x} </script><b>"


def texts(path):
    return {"".join(each.itertext()) for each in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_a_vector_file_has_the_users_options_and_words(tmp_path):
    settings = dict(mpl.rcParams)
    line = views.curves("x", ODD, {"x": ([0, 1], [0, 1]), ODD: ([0, 1], [1, 0])})
    figure = views.spectrum(A).opts(title="Mine", color="#123456") + line + views.matrices({ODD: A})
    svg = views.save(figure, tmp_path / "figure.SVG")
    assert {"Mine", "singular value ςᵢ", "0.01", "x", ODD} <= texts(svg)
    assert ("stroke: #123456" in svg.read_text(), "format_version 1" in svg.read_text()) == (True, True)
    assert (dict(mpl.rcParams) == settings, hv.Store.current_backend) == (True, "bokeh")


def test_an_overlays_options_reach_the_file(tmp_path):
    figure = views.picard(A, Y).opts(hv.opts.Curve(line_width=5))
    figure.opts(logx=False, yticks=[(1, "one")], fontsize={"title": 24, "legend": "20px"}, width=700)
    svg = views.save(figure, tmp_path / "figure.svg")
    assert {"one", "2.5"} <= texts(svg) or {"one", "2.50"} <= texts(svg)
    for wanted in (r"24px[^>]*>Picard plot", r"15px[^>]*>ςᵢ", "stroke-width: 4"):
        assert re.search(wanted, svg.read_text())


def test_a_pdf_has_the_size_asked_for(tmp_path):
    content = views.save(views.picard(A, Y), tmp_path / "figure.pdf", (960, 480)).read_bytes()
    assert list(map(float, re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", content).groups())) == pytest.approx(
        [720, 360], 1e-4
    )


@pytest.mark.parametrize("size", [(1001, 333), (1920, 1080)])
def test_a_png_has_exactly_the_size_asked_for_and_the_image_upright(size, tmp_path):
    image = np.zeros((3, 2, 2))
    image[0, 0, 0] = image[2, 1, 1] = 1
    saved = Image.open(views.save(views.images(image), tmp_path / "figure.png", size))
    pixels = np.asarray(saved.convert("RGB"))
    red, blue = (np.argwhere((pixels == colour).all(-1)).mean(0) for colour in ((255, 0, 0), (0, 0, 255)))
    assert (saved.size, bool((red < blue).all())) == (size, True)


def test_a_bad_request_leaves_the_file_as_it_was(tmp_path):
    (path := tmp_path / "figure.png").write_text("mine")
    for arguments, message in [
        ((views.spectrum(A), path, (10**5, 10**5)), "8,192"),
        ((A, path), "not a ndarray"),
        ((views.spectrum(A), tmp_path / "figure.jpg"), r"\.svg, \.pdf"),
    ]:
        with pytest.raises(ValueError, match=message):
            views.save(*arguments)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
