"""The headers here are as ImageJ 1.53t wrote them, and the expected values are those that it reported."""

import shutil
import struct

import numpy as np
import pytest
import tifffile

from invenc.data.reading import read_picture
from invenc.data.writing import require_writable, write_picture
from tests.data.samples import saved_copy

RAMP = 3 * np.arange(48).reshape(6, 8)
COUNTS, BYTES = (590 + RAMP).astype("u2"), (10 + RAMP).astype("u1")
SIGNED = "cf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value\n"
RED = np.outer([256, 0, 0], np.arange(256)).astype("u2")


def imagej_file(folder, pixels, lines="", blocks=None, extratags=(), **options):
    tags = [*tifffile.imagej_metadata_tag(blocks or {}, ">"), *extratags]
    options = {"description": f"ImageJ=1.53t\n{lines}".encode(), "photometric": "minisblack"} | options
    tifffile.imwrite(folder / "in.tif", pixels, byteorder=">", metadata=None, extratags=tags, **options)
    return folder / "in.tif"


def contents(path):
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        return file.asarray(), file.imagej_metadata, page.photometric, page.colormap, page.resolution


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("green16", 592, (500, 1949)),
        ("invlut16", 592, (500, 1949)),
        ("signed16", -176, (-268, 1181)),
        ("hyper", 592, (0, 3000)),
    ],
)
def test_imagejs_own_files_keep_their_values_and_header(shared, tmp_path, name, value, shown):
    path = shutil.copy(shared / "data" / "formats" / "imagej" / f"{name}.tif", tmp_path / "in.tif")
    assert read_picture(path).pixels.flat[2 * 48 + 3] == value
    assert read_picture(path).pixel_size == pytest.approx((0.1625e-6, 0.1625e-6))
    original = contents(path)
    np.testing.assert_equal(contents(saved_copy(path)), original)
    pixels, header, *rest = contents(saved_copy(path, float32=True))
    assert (pixels.dtype, pixels.flat[2 * 48 + 3], (header["min"], header["max"])) == (np.float32, value, shown)
    np.testing.assert_equal(rest, list(original[2:]))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_an_inverted_lut_leaves_the_counts(tmp_path, dtype):
    path = imagej_file(tmp_path, BYTES.astype(dtype), photometric="miniswhite")
    assert read_picture(path).pixels[0, 1] == 13
    np.testing.assert_equal(contents(saved_copy(path)), contents(path))


@pytest.mark.parametrize(
    ("pixels", "lines", "values", "shown"),
    [
        (COUNTS, "cf=0\nc0=-10.0\nc1=0.5\nvunit=photons\nmin=500.0\nmax=700.0", [286.5, 313.5], (240, 340)),
        (BYTES, "cf=1\nc0=1.0\nc1=2.0\nc2=0.25\nvunit=K\nmin=0.0\nmax=255.0", [69.25, 1257.25], (1, 16767.25)),
        (COUNTS, f"{SIGNED}min=500.0\nmax=900.0", [-32175, -32121], (-32268, -31868)),
        ((RAMP - 100).astype("i2"), "min=32700\nmax=32800", [-97, -43], (-68, 32)),
    ],
)
def test_a_calibration_is_kept_with_integers_and_applied_to_floats(tmp_path, pixels, lines, values, shown):
    stored = tuple(float(line[4:]) for line in lines.split("\n")[-2:])
    path = imagej_file(tmp_path, pixels, lines, {"Ranges": stored})
    np.testing.assert_equal(contents(saved_copy(path)), contents(path))
    floats, header, *_ = contents(saved_copy(path, float32=True))
    assert floats[[0, 2], [1, 3]].tolist() == values
    assert (header["min"], header["max"]) == header["Ranges"] == shown
    assert "cf" not in header


def test_signed_values_are_scaled_about_their_zero(tmp_path):
    path = imagej_file(tmp_path, (RAMP + 32768 - 100).astype("u2"), SIGNED)
    doubled = tifffile.imread(saved_copy(path, change=lambda planes: 2 * planes))
    np.testing.assert_array_equal(doubled, (2 * (RAMP - 100) + 32768).astype("u2"), strict=True)


def test_a_calibration_that_cannot_be_kept_is_named(tmp_path):
    path = imagej_file(tmp_path, BYTES, "cf=4\nc0=2.0\nc1=0.01\nvunit=K")
    picture = read_picture(path)
    assert picture.with_planes(picture.planes()).warnings == ()
    assert "uncalibrated counts" in picture.for_float32().with_planes(picture.planes()).warnings[0]
    assert contents(saved_copy(path))[1]["cf"] == 4
    assert not contents(saved_copy(path, float32=True))[1].keys() & {"cf", "vunit"}
    linear = read_picture(imagej_file(tmp_path, BYTES, "cf=0\nc0=2.0\nc1=0.01"))
    assert "value calibration" in require_writable(linear, tmp_path / "out.png")[0]
    assert require_writable(linear, tmp_path / "out.tif") == ()


@pytest.mark.parametrize("float32", [False, True])
def test_every_block_and_line_is_carried(tmp_path, float32):
    luts = [(RED >> 8).astype("u1"), (RED[::-1] >> 8).astype("u1")]
    blocks = {"Info": "63×", "Labels": ["one", "twö"], "LUTs": luts, "ROI": b"Iout1", "Overlays": [b"Iout2", b"Iout3"]}
    path = imagej_file(tmp_path, np.stack([COUNTS, COUNTS + 1]), "images=2\nchannels=2\nnew=a=b", blocks)
    path.write_bytes(path.read_bytes().replace(b"roi " + struct.pack(">I", 1), b"mine" + struct.pack(">I", 1)))
    assert contents(path)[1]["mine"] == b"Iout1"
    np.testing.assert_equal(contents(saved_copy(path, float32)), contents(path))


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (BYTES, {"photometric": "palette", "colormap": RED}),
        (COUNTS, {"extratags": [(320, "H", 768, RED.ravel().tolist())]}),
    ],
)
def test_a_lut_is_kept_at_any_depth(tmp_path, pixels, options, float32):
    copy, _, _, table, _ = contents(saved_copy(imagej_file(tmp_path, pixels, **options), float32))
    np.testing.assert_equal((copy, table), (pixels, RED))


@pytest.mark.parametrize("dtype", ["u2", "i4", "f8"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_any_type_and_a_raw_micro_sign_can_be_saved(tmp_path, dtype, encoding):
    description = "ImageJ=1.53t\nunit=µm\n".encode(encoding)
    path = imagej_file(tmp_path, COUNTS.astype(dtype), description=description, resolution=(4, 5))
    copy = saved_copy(path)
    assert description in copy.read_bytes()
    np.testing.assert_array_equal(read_picture(copy).pixels, COUNTS.astype(dtype), strict=True)
    assert read_picture(copy).pixel_size == pytest.approx((0.2e-6, 0.25e-6))


def test_colour_floats_become_a_composite(tmp_path):
    colour = np.arange(2 * 6 * 7 * 3, dtype="u1").reshape(2, 6, 7, 3)
    path = imagej_file(tmp_path, colour, "images=2\nslices=2", {"Labels": ["a", "b"]}, photometric="rgb")
    np.testing.assert_equal(contents(saved_copy(path)), contents(path))
    pixels, header, *_ = contents(saved_copy(path, float32=True))
    np.testing.assert_array_equal(pixels, colour.transpose(0, 3, 1, 2))
    assert [header[key] for key in ("images", "channels", "mode", "Labels")] == [6, 3, "composite", list("aaabbb")]


def test_enlarging_scales_the_calibration_and_drops_the_overlay(tmp_path):
    blocks = {"Info": "kept", "Overlays": b"Iout"}
    path = imagej_file(tmp_path, COUNTS, "unit=micron\nxorigin=3.0", blocks, resolution=(4, 4))
    larger = read_picture(path).resampled(12, 16)
    larger = larger.with_planes(larger.planes())
    write_picture(larger, tmp_path / "out.tif")
    _, header, *_, resolution = contents(tmp_path / "out.tif")
    assert (header, resolution) == ({"ImageJ": "1.53t", "unit": "micron", "xorigin": 6, "Info": "kept"}, (8, 8))
    assert larger.pixel_size == pytest.approx((0.125e-6, 0.125e-6))
    assert "overlay" in larger.warnings[0]
