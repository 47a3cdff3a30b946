import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from invenc import data, operators

RANDOM = np.random.default_rng(0)
KERNEL = torch.tensor([[0.5, 1.0, 0.0], [2.0, 4.0, 0.5]], dtype=torch.float64) / 8


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1,0\n2,4,0.5",
        "\ufeff0.5, 1, 0\r\n2, 4, 0.5\r\n,,\r\n",
        "0,5;1;0;\n\n2;4;0,5;\n",
        "0,5\t1\t0\n2\t4\t0,5",
        "# measured\n  5e-1  1 0\n 2 4 0.5",
        "0,5 1 0\n2 4 0,5",
        '"0,5",1,0\n2,4,"0,5"',
        "sep=;\n0,5;1;0\n2;4;0,5",
        '500,"1,000.0",0\n"2,000.0","4,000.0",500',
        "500;1 000;0\n2 000;4 000;500",
        "Measured PSF,,\n0.5,1,0\n2,4,0.5",
        ",0,1,2\n0,0.5,1,0\n1,2,4,0.5",
        ',"0.5","1","0"\n,"2","4","0.5"',
    ],
)
def test_kernel_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "psf.CSV").write_bytes(text.encode())
    assert_close(data.read_kernel(tmp_path / "psf.CSV"), KERNEL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "line 1"),
        ("1,2\n3", "line 2"),
        ("#DIV/0!,2\n3,4", "line 1"),
        ("0,1,2\n5,6,7", "header"),
        ("1,2,3\n5,6,7", "header"),
        ("500;1,000\n2,000;500", "thousands"),
        ("1\0,\x002\0", "CSV UTF-8"),
        ("", "no numbers"),
        ("1,-1", "sum"),
    ],
)
def test_bad_kernel_tables_name_the_cause(tmp_path, text, message):
    (tmp_path / "psf.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        data.read_kernel(tmp_path / "psf.csv")


@pytest.mark.parametrize("clutter", ["none", "hot pixel", "second bead"])
def test_a_bead_loses_its_background_and_is_centred(tmp_path, clutter):
    frame, truth = np.full((50, 60), 100.0), operators.kernels.gaussian(1.5)
    frame[8:21, 35:48] += 40_000 * truth.numpy()
    frame[30, 20] += 60_000 * (clutter == "hot pixel")
    frame[30:43, 5:18] += 20_000 * truth.numpy() * (clutter == "second bead")
    Image.fromarray(RANDOM.normal(frame, 3).round().astype(np.uint16)).save(tmp_path / "bead.png")
    kernel = data.read_kernel(tmp_path / "bead.png", bead=True)
    point = torch.zeros(21, 21).double()
    point[10, 10] = 1
    found, expected = (operators.Blur(each, (21, 21))(point) for each in (kernel, truth))
    assert (found - expected).abs().sum() < 0.02
