import numpy as np
import pytest
import tifffile
from PIL import Image

from invenc import data
from invenc.data.reading import read_picture
from invenc.data.writing import write_picture
from tests.data.samples import saved_copy

RANDOM = np.random.default_rng(0)


def test_a_hyperstack_keeps_its_axes_and_pixel_size(tmp_path):
    stack = RANDOM.integers(0, 4096, (2, 3, 5, 6), dtype=np.uint16)
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 0.4}
    tifffile.imwrite(tmp_path / "å.TIF", stack, imagej=True, resolution=(8, 8), metadata=metadata, compression="lzw")
    picture = read_picture(tmp_path / "å.TIF")
    assert picture.planes().shape == (6, 1, 5, 6)
    write_picture(picture.with_planes(2 * picture.planes()), tmp_path / "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        np.testing.assert_array_equal(file.asarray(), 2 * stack, strict=True)
        assert (file.series[0].axes, file.pages[0].resolution) == ("ZCYX", (8, 8))
        assert file.imagej_metadata.items() >= {"unit": "um", "spacing": 0.4}.items()


@pytest.mark.parametrize("kind", [{}, {"imagej": True}, {"ome": True}, {"compression": "zlib"}, {"metadata": None}])
@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_stack_that_is_cut_short_is_refused(tmp_path, kind, share):
    path = tmp_path / "cut.tif"
    tifffile.imwrite(path, RANDOM.integers(0, 4096, (6, 40, 40), dtype=np.uint16), **kind)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="Cannot read"):
        data.read_image(path)


def test_an_ome_stack_keeps_its_axes_and_pixel_size(tmp_path):
    stack = RANDOM.integers(0, 4096, (2, 3, 5, 6), dtype=np.uint16)
    metadata = {"axes": "TZYX", "PhysicalSizeX": 0.11, "PhysicalSizeY": 0.12, "PhysicalSizeZ": 0.5}
    tifffile.imwrite(tmp_path / "in.ome.tif", stack, metadata=metadata, photometric="minisblack")
    write_picture(read_picture(tmp_path / "in.ome.tif"), tmp_path / "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        np.testing.assert_array_equal(file.asarray(), stack, strict=True)
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (file.series[0].axes, *(pixels[f"PhysicalSize{axis}"] for axis in "XYZ")) == ("TZYX", 0.11, 0.12, 0.5)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_tiff_is_turned_as_pillow_turns_a_shallow_image(tmp_path, orientation):
    shallow, exif = RANDOM.integers(0, 256, (4, 6, 3), dtype=np.uint8), Image.Exif()
    exif[274] = orientation
    Image.fromarray(shallow).save(tmp_path / "shallow.png", exif=exif)
    tag = (274, "H", 1, orientation)
    tifffile.imwrite(tmp_path / "deep.tif", shallow * np.uint16(256), photometric="rgb", extratags=[tag])
    expected = read_picture(tmp_path / "shallow.png").pixels * np.uint16(256)
    np.testing.assert_array_equal(read_picture(tmp_path / "deep.tif").pixels, expected, strict=True)


@pytest.mark.parametrize("mode", ["CMYK", "P", "YCbCr"])
def test_a_tiff_in_another_colour_space_keeps_its_pixel_size(tmp_path, mode):
    image = Image.fromarray(RANDOM.integers(0, 256, (8, 8, 3), dtype=np.uint8)).convert(mode)
    image.save(tmp_path / "in.tif", dpi=(300, 300))
    write_picture(read_picture(tmp_path / "in.tif"), tmp_path / "out.tif")
    with Image.open(tmp_path / "out.tif") as result:
        assert result.info["dpi"] == (300, 300)
        assert np.abs(np.asarray(result) - np.asarray(image.convert("RGB"), int)).max() <= 2


def test_a_colour_table_only_tints_an_imagej_stack(tmp_path):
    stack, green = RANDOM.integers(0, 256, (5, 6, 7), dtype=np.uint8), np.zeros((3, 256), np.uint16)
    green[1] = 256 * np.arange(256)
    tifffile.imwrite(tmp_path / "in.tif", stack, imagej=True, colormap=green, metadata={"axes": "ZYX"})
    write_picture(read_picture(tmp_path / "in.tif"), tmp_path / "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        np.testing.assert_array_equal(file.asarray(), stack, strict=True)
        np.testing.assert_array_equal(file.pages[0].colormap, green)


@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
@pytest.mark.parametrize(
    ("photometric", "extra", "restored", "planes"),
    [
        ("minisblack", (0,), 2, (2, 1)),
        ("minisblack", (0, 0), 3, (1, 3)),
        ("minisblack", (0, 2), 2, (2, 1)),
        ("minisblack", (0,) * 5, 6, (6, 1)),
        ("rgb", (0,), 4, (4, 1)),
        ("rgb", (1,), 3, (1, 3)),
    ],
)
def test_extra_samples_are_alpha_only_if_they_say_so(tmp_path, planarconfig, photometric, extra, restored, planes):
    path, axis = tmp_path / "in.tif", 0 if planarconfig == "separate" else 2
    samples = RANDOM.integers(1, 100, (len(extra) + (3 if photometric == "rgb" else 1), 5, 7), dtype=np.uint8)
    options = {"photometric": photometric, "planarconfig": planarconfig, "extrasamples": extra}
    tifffile.imwrite(path, np.moveaxis(samples, 0, axis), **options)
    picture = read_picture(path)
    assert picture.planes().shape == (*planes, 5, 7)
    assert picture.region(picture.plane_count - 1, slice(None), slice(None)).planes().equal(picture.planes()[-1:])
    copy = saved_copy(path, change=lambda planes: 2 * planes)
    samples[:restored] *= 2
    np.testing.assert_array_equal(read_picture(copy).samples(), samples)
    with tifffile.TiffFile(copy) as file:
        assert (file.pages[0].photometric.name.lower(), file.pages[0].extrasamples) == (photometric, extra)


def test_no_resolution_stays_none(tmp_path):
    Image.new("L", (5, 4)).save(tmp_path / "in.tif")
    with Image.open(saved_copy(tmp_path / "in.tif")) as copy:
        assert "dpi" not in copy.info


@pytest.mark.parametrize(
    ("resolution", "unit", "size"),
    [
        ((72, 72), "inch", None),
        ((118.11, 118.11), "centimeter", None),
        ((5, 5), "none", None),
        ((25400, 12700), "inch", (2e-6, 1e-6)),
        ((1e4, 1e4), "centimeter", (1e-6, 1e-6)),
    ],
)
def test_only_a_real_resolution_is_a_pixel_size(tmp_path, resolution, unit, size):
    tifffile.imwrite(tmp_path / "in.tif", np.zeros((4, 5), np.uint8), resolution=resolution, resolutionunit=unit)
    assert read_picture(saved_copy(tmp_path / "in.tif")).pixel_size == pytest.approx(size)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_palette_tiff_is_turned_like_its_colours(tmp_path, orientation):
    indices, table = RANDOM.integers(0, 256, (4, 6), dtype=np.uint8), RANDOM.integers(0, 256, (256, 3), dtype=np.uint8)
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(tmp_path / "palette.tif", indices, colormap=table.T * np.uint16(257), extratags=tags)
    tifffile.imwrite(tmp_path / "rgb.tif", table[indices], extratags=tags)
    assert data.read_image(tmp_path / "palette.tif").equal(data.read_image(tmp_path / "rgb.tif"))


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ({}, 65535),
        ({"bitspersample": 12}, 4095),
        ({"extratags": [(281, "H", 1, 1023)]}, 1023),
        ({"extratags": [(281, "H", 1, 255)]}, 65535),
    ],
)
def test_the_saturation_is_what_the_file_says_unless_its_pixels_pass_it(tmp_path, options, level):
    tifffile.imwrite(tmp_path / "in.tif", np.full((4, 6), 600, np.uint16), **options)
    assert read_picture(tmp_path / "in.tif").saturation == level


def test_gaps_and_the_no_data_value_pass_through(tmp_path):
    pixels = np.array([[1, np.nan], [-np.inf, -9999]], np.float32)
    tifffile.imwrite(tmp_path / "in.tif", pixels, extratags=[(42113, "s", 0, "-9999")])
    picture = read_picture(tmp_path / "in.tif", gaps=True)
    write_picture(picture.with_planes(picture.planes()), tmp_path / "out.tif")
    copy = read_picture(tmp_path / "out.tif", gaps=True)
    np.testing.assert_equal((copy.pixels, copy.no_data), (pixels, -9999))
