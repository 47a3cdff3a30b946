import pytest
import torch
from torch.testing import assert_close

from invenc import data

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


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1\n2,1200.25",
        "\ufefftime (s),signal\r\n0.5,-1\r\n,\r\n2,1200.25\r\n\r\n",
        "Run 12, 3 May;;\nx1;y1;\n0,5;-1;\n\n2;1.200,25;",
        "x\ty\n0,5\t−1\n2\t1200,25",
        ",x,y\n0,0.5,-1\n1,2,1200.25",
        '"x","y"\n"0,5",-1\n2,"1200,25"',
        "Y,X\n-1,0.5\n1200.25,2",
        "# x y\n5e-1 -1\n2 1200.25",
    ],
)
def test_points_as_a_spreadsheet_saves_them(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    assert [each.tolist() for each in data.read_points(tmp_path / "points.csv")] == [[0.5, 2], [-1, 1200.25]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,", "line 3.*a gap"),
        ("1,2\n3,n/a", "line 2"),
        ("0,5,1,5\n2,5,3,5", "4 columns.*semicolons"),
        ("1\n2", "1 column,"),
        ("1;1,200\n2;3,400", "thousands"),
        ("x,y", "no numbers"),
    ],
)
def test_bad_points_name_the_cause(tmp_path, text, message):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        data.read_points(tmp_path / "points.csv")
