import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from torch.testing import assert_close

from invenc import data
from invenc.data.reading import read_picture
from invenc.data.writing import write_picture

RANDOM = np.random.default_rng(0)


def test_every_sample_format_reads_as_pillow_shows_it_and_saves_unchanged(shared, tmp_path):
    paths = sorted(path for path in (shared / "data" / "formats").iterdir() if path.is_file())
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


def test_exif_is_kept_without_its_orientation(tmp_path):
    exif = Image.Exif()
    exif[271], exif[274] = "Maker", 6
    Image.new("RGB", (6, 4)).save(tmp_path / "in.jpg", exif=exif)
    write_picture(read_picture(tmp_path / "in.jpg"), tmp_path / "out.jpg")
    with Image.open(tmp_path / "out.jpg") as result:
        assert (result.size, dict(result.getexif())) == ((4, 6), {271: "Maker"})
