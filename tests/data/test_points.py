import pytest

from invenc.data import read_points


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
    assert [each.tolist() for each in read_points(tmp_path / "points.csv")] == [[0.5, 2], [-1, 1200.25]]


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
        read_points(tmp_path / "points.csv")
