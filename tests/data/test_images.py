import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from torch.testing import assert_close

from invenc import data, operators
from invenc.data.reading import read_picture
from invenc.data.writing import write_picture

RANDOM = np.random.default_rng(0)
KERNEL = torch.tensor([[0.5, 1.0, 0.0], [2.0, 4.0, 0.5]], dtype=torch.float64) / 8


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


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1,0\n2,4,0.5",
        "\ufeff0.5, 1, 0\r\n2, 4, 0.5\r\n,,\r\n",
        "0,5;1;0;\n\n2;4;0,5;\n",
        "0,5\t1\t0\n2\t4\t0,5",
        "# measured\n  5e-1  1 0\n 2 4 0.5",
        "0,5 1 0\n2 4 0,5",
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
        ("", "no numbers"),
        ("1,-1", "sum"),
    ],
)
def test_bad_kernel_tables_name_the_cause(tmp_path, text, message):
    (tmp_path / "psf.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        data.read_kernel(tmp_path / "psf.csv")


def test_a_bead_loses_its_background_and_is_centred(tmp_path):
    frame, truth = np.full((50, 60), 100.0), operators.kernels.gaussian(1.5)
    frame[8:21, 35:48] += 40_000 * truth.numpy()
    Image.fromarray(RANDOM.normal(frame, 3).round().astype(np.uint16)).save(tmp_path / "bead.png")
    kernel = data.read_kernel(tmp_path / "bead.png", bead=True)
    point = torch.zeros(21, 21).double()
    point[10, 10] = 1
    found, expected = (operators.Blur(each, (21, 21))(point) for each in (kernel, truth))
    assert (found - expected).abs().sum() < 0.02
