import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from torch.testing import assert_close

from invenc import data, operators
from invenc.data.picture import Picture
from invenc.data.reading import read_picture
from invenc.data.writing import write_picture

RANDOM = np.random.default_rng(0)


def test_every_sample_format_reads_as_pillow_shows_it_and_saves_unchanged(shared, tmp_path):
    paths = sorted((shared / "data" / "formats").iterdir())
    for path in paths:
        image, picture = data.read_image(path), read_picture(path)
        first = image[0] if image.ndim == 4 else image
        with Image.open(path) as file:
            if file.mode in ("F", "I;16", "I;16B"):
                assert_close(first[0], torch.tensor(np.asarray(file).astype("f4") / picture.full_scale))
            elif path.name != "Landscape_6.jpg":
                expected = torch.tensor(np.asarray(file.convert("RGBA"))[..., :3] / 255).permute(2, 0, 1)
                assert (first - expected).abs().max() < 1 / 255, path.name
        for suffix in (".tif", ".png" if picture.plane_count == 1 and picture.full_scale > 1 else ".tif"):
            write_picture(picture.with_planes(picture.planes()), tmp_path / f"copy{suffix}")
            np.testing.assert_array_equal(read_picture(tmp_path / f"copy{suffix}").pixels, picture.pixels, strict=True)
    named = {path.name: data.read_image(path) for path in paths}
    assert (named["Landscape_6.jpg"] - named["Landscape_1.jpg"]).abs().mean() < 0.02
    assert ((named["basn2c16.png"] * 65535).round() % 257).any(), "16-bit colour was cut to 8 bits"
    assert (named["multipage.tif"].shape, named["basn4a08.png"].shape) == ((2, 1, 15, 10), (1, 32, 32))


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


def test_npy_and_tiff_layouts_read_alike(tmp_path):
    colour = RANDOM.integers(0, 256, (3, 6, 7), dtype=np.uint8)
    np.save(tmp_path / "first.npy", colour)
    np.save(tmp_path / "last.npy", colour.transpose(1, 2, 0) / 255)
    tifffile.imwrite(tmp_path / "planar.tif", colour, photometric="rgb", planarconfig="separate")
    for path in tmp_path.iterdir():
        assert_close(data.read_image(path), torch.tensor(colour / 255).float())
    tifffile.imwrite(tmp_path / "inverted.tif", 255 - colour[0], photometric="miniswhite")
    assert_close(data.read_image(tmp_path / "inverted.tif")[0], torch.tensor(colour[0] / 255).float())


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".bmp", ".webp", ".npy"])
@pytest.mark.parametrize(("share", "message"), [(0, "is empty"), (0.5, "Cannot read")])
def test_a_truncated_file_is_named(tmp_path, suffix, share, message):
    np.save(tmp_path / "source.npy", RANDOM.integers(0, 256, (64, 64, 3), dtype=np.uint8))
    path = tmp_path / f"cut{suffix}"
    write_picture(read_picture(tmp_path / "source.npy"), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=message):
        data.read_image(path)


def test_huge_and_non_finite_images_are_refused(tmp_path):
    Image.new("1", (11_000, 10_000)).save(tmp_path / "huge.png")
    np.save(tmp_path / "nan.npy", np.full((4, 4), np.nan))
    for name, message in (("huge.png", "past the limit"), ("nan.npy", "NaN")):
        with pytest.raises(ValueError, match=message):
            data.read_image(tmp_path / name)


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


def test_exif_is_kept_without_its_orientation(tmp_path):
    exif = Image.Exif()
    exif[271], exif[274] = "Maker", 6
    Image.new("RGB", (6, 4)).save(tmp_path / "in.jpg", exif=exif)
    write_picture(read_picture(tmp_path / "in.jpg"), tmp_path / "out.jpg")
    with Image.open(tmp_path / "out.jpg") as result:
        assert (result.size, dict(result.getexif())) == ((4, 6), {271: "Maker"})


def test_a_hot_pixel_is_outside_the_window_and_a_star_is_inside():
    frame = RANDOM.integers(400, 900, (80, 80), dtype=np.uint16)
    hot, star = frame.copy(), frame.copy()
    hot[7, 9] = 65535
    star[30:37, 30:37] += (60_000 * operators.kernels.gaussian(0.75)).numpy().astype(np.uint16)
    assert Picture(hot, "YX").window() == Picture(frame, "YX").window()
    assert Picture(star, "YX").window()[1] >= star.max() / 65535
