"""A PSF is looked at before it is used."""

import warnings

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from invenc import data
from invenc.operators import kernels

SPOT = kernels.gaussian(1.5).numpy()
BYTES = np.rint(255 * SPOT / SPOT.max()).astype(np.uint8)


def on_canvas(kernel, side):
    return np.pad(kernel, [(side // 2 - taps // 2, (side - 1) // 2 - (taps - 1) // 2) for taps in kernel.shape])


def shake(seed):
    """A hand's path, which starts at the centre."""
    random = np.random.default_rng(seed)
    path = ndimage.gaussian_filter1d(random.normal(size=(600, 2)), 25, axis=0).cumsum(0)
    path = (path - path[0]) * random.uniform(4, 18) / np.ptp(path, axis=0).max()
    return np.histogram2d(*path.T, 41, [(-20.5, 20.5)] * 2)[0]


def tight(kernel):
    return kernel[ndimage.find_objects((kernel > 0).astype(int))[0]]


def ring(radius, side):
    places = np.arange(side) - side // 2
    return (1.5 - abs(np.hypot(places[:, None], places) - radius)).clip(0, 1)


def read_file(path):
    """The kernel, and all the warnings as one text."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        return data.read_kernel(path).numpy(), " ".join(str(each.message) for each in caught)


@pytest.fixture
def read(tmp_path):
    def through_a_file(array, name="psf.npy"):
        np.save(tmp_path / name, array) if name.endswith("npy") else Image.fromarray(array).save(tmp_path / name)
        return read_file(tmp_path / name)

    return through_a_file


def assert_same_blur(found, expected):
    side = max(*found.shape, *expected.shape) + 2
    np.testing.assert_allclose(on_canvas(found, side), on_canvas(expected / expected.sum(), side), atol=1e-6)


GOOD = {
    "boxes": [kernels.box(side).numpy() for side in (1, 2, 3, 4, 8, 31)],
    "round": [make(size).numpy() for make in (kernels.gaussian, kernels.disc, kernels.airy) for size in (0.5, 2.5, 9)],
    "streaks": [kernels.motion(length, angle).numpy() for length in (2, 5, 16) for angle in (0, 30, 45, 90, 135)],
    "from the centre": [np.pad(np.eye(9), (8, 0)), np.pad(np.ones((1, 9)), ((0, 0), (8, 0)))],
    "shakes": [form(shake(seed)) for seed in range(25) for form in (np.array, tight)],
    "rings": [ring(radius, 2 * radius + margin) for radius in (3, 8) for margin in (1, 2, 3, 10)],
    "tiny": [np.array(rows, float) for rows in ([[2, 1]], [[2, 1, 1]], [[1, 0], [0, 0]], 1 - np.diag([0, 1, 0]))],
    "even": [SPOT[1:, 1:], SPOT[:-1, :-1], SPOT[1:, 1:] + SPOT[:-1, :-1]],
    "double images": [np.array([[1, 0, 0, 0, 0, 0, 0.6]]), np.kron(np.diag([1, 0, 0.5]), ring(1, 5))],
    "a vibration": [np.histogram(np.sin(np.arange(9999)), 63)[0][None].astype(float)],
}


@pytest.mark.parametrize("kind", GOOD)
def test_a_good_psf_passes_unchanged_and_without_a_word(read, kind):
    for kernel in GOOD[kind]:
        found, said = read(kernel)
        assert said == ""
        assert_same_blur(found, kernel)


def test_measured_psfs(read, shared):
    for kernel in np.load(shared / "data/levin09_kernels.npz").values():
        for stored, wrapped in ((kernel, False), (np.fft.ifftshift(kernel), True)):
            found, said = read(stored)
            assert bool(said) == wrapped
            assert_same_blur(found, kernel)
    with pytest.raises(ValueError, match="64 planes, so it is a 3-D PSF"):
        data.read_kernel(shared / "data/real/bead-25pct_kernel.tif")


@pytest.mark.parametrize(("kernel", "side"), [(SPOT, 40), (SPOT, 1100), (np.array([[3.0, 1], [0, 2]]), 9)])
def test_empty_margins_are_trimmed_before_the_limit_and_the_centre_stays(read, kernel, side):
    found, said = read(on_canvas(kernel, side).astype(np.float32))
    assert (found.shape, said) == ((len(kernel) | 1,) * 2, "")
    assert_same_blur(found, kernel)


@pytest.mark.parametrize(
    "kernel",
    [
        on_canvas(SPOT, 32),
        on_canvas(SPOT, 33),
        SPOT[4:-4, 4:-4],
        kernels.disc(5.5).numpy(),
        on_canvas(kernels.motion(9, 0).numpy(), 16),
        ring(4, 32),
        ndimage.uniform_filter(shake(1), 2),
    ],
)
def test_a_centre_at_index_0_is_shifted_to_the_middle(read, kernel):
    found, said = read(np.fft.ifftshift(kernel))
    assert said.endswith("index 0, as FFT code does, so it was shifted to the middle.")
    assert_same_blur(found, kernel)


@pytest.mark.parametrize("side", [13, 14, 64])
def test_a_dark_spot_on_white_is_inverted(read, side):
    found, said = read(255 - on_canvas(BYTES, side), "psf.png")
    assert said == "The PSF is a dark spot on a white background, so it was inverted."
    assert_same_blur(found, BYTES)


@pytest.mark.parametrize("colour", [np.full_like(BYTES, 255), (BYTES > 0) * np.uint8(255), 0 * BYTES])
def test_one_colour_on_a_transparent_background_gives_its_opacity(read, colour):
    found, said = read(np.dstack([colour] * 3 + [BYTES]), "psf.png")
    assert "its opacity was used" in said
    assert_same_blur(found, BYTES)


@pytest.mark.parametrize(("alpha", "word"), [(np.full_like(BYTES, 255), ""), (BYTES, "The PSF is partly transparent")])
def test_shades_are_used_whatever_their_opacity(read, alpha, word):
    found, said = read(np.dstack([BYTES, alpha]), "psf.png")
    assert said.split(".")[0] == word
    assert_same_blur(found, BYTES)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (np.pad(SPOT, ((6, 0), (0, 8))), "symmetric spot, but it lies 5.0 pixels off centre"),
        (np.pad(tight(shake(0)), (0, 60)), "light lies"),
        (np.exp(-np.arange(15.0) / 2)[None], "peak at index 0"),
        (np.fft.ifftshift(on_canvas(SPOT, 32) + 0.02 * np.eye(32, k=31)), "may be stored with its centre at index 0"),
        (np.pad(np.zeros((7, 7)), 1, constant_values=1), "may be a dark spot"),
    ],
)
def test_what_is_in_doubt_is_named_and_left_alone(read, kernel, cause):
    found, said = read(kernel)
    assert cause in said
    assert_same_blur(found, kernel)


def test_imagejs_signed_counts_keep_their_zero(tmp_path):
    calibration = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(tmp_path / "psf.tif", BYTES + np.uint16(32768), imagej=True, metadata=calibration)
    assert_same_blur(read_file(tmp_path / "psf.tif")[0], BYTES)


def test_three_planes_are_refused_but_colour_is_not(read, tmp_path):
    planes = np.stack([SPOT**0.5, SPOT, SPOT**0.5]).astype(np.float32)
    tifffile.imwrite(tmp_path / "psf.tif", planes, photometric="rgb", planarconfig="separate")
    for attempt in (lambda: read(planes), lambda: read(planes.T), lambda: read_file(tmp_path / "psf.tif")):
        with pytest.raises(ValueError, match="3 planes, so it is a 3-D PSF"):
            attempt()
    assert_same_blur(read(SPOT[..., None] * [1, 2, 3])[0], SPOT)
