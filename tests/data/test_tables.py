import numpy as np
import pytest
import torch
from torch.testing import assert_close

from invenc import data
from invenc.data import tables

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
        "#psf\n0.5 1 0 #top\n2 4 0.5",
        "#Measured at noon\n0.5 1 0\n2 4 0.5",
        "#PSF\n0.5,1,0\n2,4,0.5",
        '"V1" "V2" "V3"\n"1" 0.5 1 0\n"2" 2 4 0.5',
        "V1\tV2\tV3\n1\t0.5\t1\t0\n2\t2\t4\t0.5",
        "0.5, 1, 0;\n2, 4, 0.5;\n",
        "0.5,1,0;2,4,0.5",
        "100 200 0; 400 800 100",
        "1.125\t2.250\t0\n4.500\t9.000\t1.125",
    ],
)
def test_kernel_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "psf.CSV").write_bytes(text.encode())
    assert_close(data.read_kernel(tmp_path / "psf.CSV"), KERNEL)


BINOMIAL = [[1, 2, 1], [2, 4, 2], [1, 2, 1]]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0,25\n0,50\n0,25", [[0.25], [0.5], [0.25]]),
        ("1,05\n2,10", [[1.05], [2.1]]),
        ("sep=;\n1,5\n3,5", [[1.5], [3.5]]),
        ("1,0\n2,0\n1,0", [[1, 0], [2, 0], [1, 0]]),
        ("0,0\n1,0\n0,0", [[0, 0], [1, 0], [0, 0]]),
        ("0,64\n0,128\n0,64", [[0, 64], [0, 128], [0, 64]]),
        ("1 234 567;2 345 678", [[1234567, 2345678]]),
        ("1,234,567; 2,345,678", [[1234567, 2345678]]),
        ("1,2\n3,4", [[1, 2], [3, 4]]),
        ("0,25;0,5;0,25", [[0.25, 0.5, 0.25]]),
        ("1 200;2 400;1 200", [[1200, 2400, 1200]]),
        ("0.5\t1,200", [[0.5, 1200]]),
        ("100 200 100; 200 400 200; 100 200 100", 100 * np.array(BINOMIAL)),
        ("100,200,100;200,400,200;100,200,100", 100 * np.array(BINOMIAL)),
        ("-1,0,1\n1,2,1\n2,4,2\n1,2,1", BINOMIAL),
        ("-0,1;0;0,1\n1;2;1\n2;4;2\n1;2;1", BINOMIAL),
        ("-1,0,1\n2,4,2\n1,2,1", [[-1, 0, 1], *BINOMIAL[1:]]),
    ],
)
def test_the_file_shows_the_kernels_shape(tmp_path, text, values):
    (tmp_path / "psf.csv").write_text(text)
    np.testing.assert_array_equal(tables.read_table(tmp_path / "psf.csv"), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "line 1"),
        ("a,1,2,1\nb,2,4,2", "line 1.*'a'"),
        ("1,2\n3", "line 2"),
        ("#DIV/0!,2\n3,4", "line 1"),
        ("#N/A 2\n3 4", "line 1.*#N/A"),
        ("1\n#NV\n1", "line 2"),
        ("-inf,-inf\n1,2", "line 1.*inf"),
        ("0,5\n1\n0,5", "line 2.*a gap"),
        ("0\n0,25\n0,75", "line 1.*a gap"),
        ("NA\n1\n2", "line 1"),
        ("about 1 2\n3 4 5", "line 1"),
        ("0,5,6\n1,7,8\n2,5,6", "first column.*index"),
        ("1.200;1,200", "thousands"),
        ('1,"1,200",1', "thousands"),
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
        "# y x\n-1 0.5\n1200.25 2",
        "y (mm),x (s)\n-1,0.5\n1200.25,2",
        "y [mm] x [s]\n-1 0.5\n1200.25 2",
        "y,x\nmm,s\n-1,0.5\n1200.25,2",
        "Y scan,\nt,x\n0.5,-1\n2,1200.25",
        "x_err,y,x\n7,-1,0.5\n8,1200.25,2",
        " ,Label,X,Y\n1,a.tif,0.5,-1\n2,a.tif,2,1200.25",
        "t,signal,note\n0.5,-1,\n2,1200.25,late",
        "id,t,signal\n7,0.5,-1\n9,2,1200.25",
        "0.5,-1,0.1\n2,1200.25,0.1",
        '"t" "signal"\n"3" 0.5 -1\n"7" 2 1200.25',
        "Plot of y against x\n0.5 -1\n2 1200.25",
        "#X;Y;Z\n0,5;-1;7\n2;1200,25;8",
        "Run,,,\n,0.5,,-1\n,2,,1200.25",
        ",0,1\n0,0.5,-1.0\n1,2.0,1200.25",
        "0.5 -1; 2 1200.25",
    ],
)
def test_points_as_a_spreadsheet_saves_them(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    assert [each.tolist() for each in data.read_points(tmp_path / "points.csv")] == [[0.5, 2], [-1, 1200.25]]


@pytest.mark.parametrize(
    ("text", "x", "y"),
    [
        ("name,x,y\nfoo,1.5,2\nbar,2.5,3", [1.5, 2.5], [2, 3]),
        ("0\t20.644\n1\t21.005", [0, 1], [20.644, 21.005]),
        ("0;20,644\n1;21\n2;19,312", [0, 1, 2], [20.644, 21, 19.312]),
        ("0,1\n0.5,1.6\n1.0,2.7", [0, 0.5, 1], [1, 1.6, 2.7]),
        ("0;20.64\n1;21.05", [0, 1], [20.64, 21.05]),
        ("0,1\n0.5,0.878", [0, 0.5], [1, 0.878]),
        ("0,1\n0.3,1.3\n2,7.4", [0, 0.3, 2], [1, 1.3, 7.4]),
        ("0,1\n-0.5,0.6\n-1.0,0.4", [0, -0.5, -1], [1, 0.6, 0.4]),
        ("0,1\n0.0,2.5\n0.5,3.0", [0, 0.5], [2.5, 3]),
        ("0,1\n-1.0,2.5\n1.0,3.0", [-1, 1], [2.5, 3]),
        ("0,1\n1.0,0.8414709848078965\n2.0,0.5", [1, 2], [0.8414709848078965, 0.5]),
        ("0,1\n1,2.7\n2,7.4", [0, 1, 2], [1, 2.7, 7.4]),
        ("Time (s),Temp (°C)\n0,20.5\n1,21", [0, 1], [20.5, 21]),
        ("Durée;Coût\n0;1\u00a0200,5\n1;21", [0, 1], [1200.5, 21]),
    ],
)
def test_the_file_shows_what_its_points_are(tmp_path, text, x, y):
    (tmp_path / "points.csv").write_bytes(text.encode("cp1252"))
    assert [each.tolist() for each in data.read_points(tmp_path / "points.csv")] == [x, y]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,", "line 3.*a gap"),
        ("1,2\n3,n/a", "line 2"),
        ("0,5,1,5\n2,5,3,5", "4 columns.*semicolons"),
        ("1\n2", "1 column,"),
        ("1;850\n2;3,400", "line 2.*thousands"),
        ('1,"1,200"\n2,"3,400"', "line 1.*thousands"),
        ("x,y\n0,5,1,5\n2,5,3,5", "4 columns.*semicolons"),
        ("0,0.5,7\n1,1.5,8\n2,2.5,9", "3 columns.*headings"),
        ("0.5 1 1.5 2\n5 6 7 8", "4 columns.*headings"),
        ("x,y,z\n1,,3\n2,,4", "line 2.*a gap"),
        ("x,z,y\n1,3,\n2,4,", "line 2.*a gap"),
        ("t,signal,error\n1,,3\n2,,4", "line 2.*a gap"),
        ("x;y\n-1;4.820\n0;3.037", "line 2.*thousands"),
        ("0,1\n0,5\n1,7", "line 1.*header"),
        ("0,1\n1.0,2.0\n2.0,4.0", "line 1.*header"),
        ("Run,\n0,1\n0.5,1.6\n1.5,4.5", "line 2.*header"),
        (";0\n0", "line 1.*a gap"),
        ("x,y", "no numbers"),
    ],
)
def test_bad_points_name_the_cause(tmp_path, text, message):
    (tmp_path / "points.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        data.read_points(tmp_path / "points.csv")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_utf_16_is_refused_by_name(tmp_path, encoding):
    (tmp_path / "points.txt").write_text("1\t2\n3\t4", encoding=encoding)
    with pytest.raises(ValueError, match="UTF-16"):
        data.read_points(tmp_path / "points.txt")


@pytest.mark.parametrize("read", [data.read_kernel, data.read_points])
def test_too_many_cells_are_refused_before_any_is_parsed(tmp_path, monkeypatch, read):
    monkeypatch.setattr(tables, "TABLE_CELLS", 12)
    (tmp_path / "table.txt").write_text("5    6    7\n" * 4)
    read(tmp_path / "table.txt")
    (tmp_path / "table.txt").write_text("5    6    7\n" * 5)
    monkeypatch.setattr(tables, "csv", None)
    with pytest.raises(ValueError, match="limit of 12 cells"):
        read(tmp_path / "table.txt")


def test_any_dialect_gives_back_the_numbers_that_were_saved(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "table.csv"
    dialects = [(",", "."), (", ", "."), (" ", "."), (" ", ","), ("\t", "."), ("\t", ","), (";", ",")]
    for _ in range(80):
        (delimiter, point), decimals = dialects[random.integers(len(dialects))], random.integers(1, 6)
        values = (random.normal(1, 1, random.integers(2, 6, 2)) * 10.0 ** random.integers(4)).round(decimals)
        rows = [delimiter.join(f"{value:.{decimals}f}".replace(".", point) for value in row) for row in values]
        end, encoding = random.choice(["\n", "\r\n", "\r"]), random.choice(["utf-8", "utf-8-sig", "cp1252"])
        path.write_bytes(end.join([random.choice(["", "# µm", "Größe"]), *rows]).encode(encoding))
        np.testing.assert_array_equal(tables.read_table(path), values)
        names = random.permutation(["x (µm)", "y (°)", "a", "b", "c"][: values.shape[1]]).tolist()
        path.write_bytes(end.join([delimiter.join(names), *rows]).encode(encoding))
        np.testing.assert_array_equal(data.read_points(path), values.T[[names.index("x (µm)"), names.index("y (°)")]])
