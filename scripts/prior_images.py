"""The images that the shipped deep prior learns from. All may be redistributed.

Half are the built-in training photographs, turned, shrunk and re-lit. Half are *dead leaves*: random shapes that
cover one another, with sizes that follow a power law, as those of objects in photographs do.
"""

import numpy as np
import skimage.data
import torch
from PIL import Image, ImageDraw
from scipy import ndimage

from invenc.data.builtin import TRAINING_PHOTOS

SIDE, FINER = 256, 2
"""A sheet of leaves has this side, and is drawn on a grid so many times finer."""
SHARES = {"stereo_motorcycle": 8, "coffee": 4, "rocket": 3, "chelsea": 3, "hubble_deep_field": 0.5}
"""How often a photograph is drawn, beside the others' 1. Everyday scenes count most."""


def _outlines(random: np.random.Generator, side: int) -> tuple[np.ndarray, int]:
    """The number of the topmost leaf at each pixel, and the count of leaves."""
    least = np.exp(random.uniform(np.log(1.5), np.log(30)))
    count = int(min(6000, 30 + 1.5 * side**2 / (25 * least**2) * random.uniform(0.3, 2)))
    radii = np.minimum(least * random.uniform(1e-9, 1, count) ** -random.uniform(0.5, 0.8), side / 2)
    sheet, upright = Image.new("I", (side, side)), random.uniform(0, np.pi) * (random.random() < 0.6)
    draw, kinds = ImageDraw.Draw(sheet), random.choice(4, count, p=random.dirichlet([1, 1, 1, 0.5]))
    for index, (radius, kind, centre) in enumerate(
        zip(radii, kinds, random.uniform(0, side, (count, 2)), strict=True), 1
    ):
        angles = np.linspace(0, 2 * np.pi, int(min(12 + radius, 80)), endpoint=False)
        turn, stretch = random.uniform(0, np.pi), np.exp(random.normal(0, 0.5))
        if kind == 0:  # A blob.
            wobble = random.normal(0, 0.08, 5) @ np.cos(
                np.outer(np.arange(2, 7), angles) + random.uniform(0, 7, (5, 1))
            )
            points = (1 + random.random() * wobble) * np.exp(1j * angles)
        elif kind == 1:  # A polygon.
            points = np.exp(1j * np.sort(random.uniform(0, 2 * np.pi, random.integers(3, 7))))
        else:  # A box in line with the others, or a thin stick.
            points = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) * 0.7
            turn, stretch = (upright, stretch**1.5) if kind == 2 else (turn, random.uniform(3, 9))
        points = radius * np.exp(1j * turn) * (points.real * stretch + 1j * points.imag / stretch)
        draw.polygon((np.stack([points.real, points.imag], 1) + centre).ravel().tolist(), fill=index)
    return np.asarray(sheet), count + 1


def _grain(random: np.random.Generator, side: int) -> np.ndarray:
    """Noise of unit size whose spectrum falls as a power, and may be drawn out along one direction."""
    down, across = np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)
    turn, stretch = random.uniform(0, np.pi), np.exp(abs(random.normal(0, 0.9)))
    along, over = down * np.cos(turn) + across * np.sin(turn), across * np.cos(turn) - down * np.sin(turn)
    gains = (np.hypot(along * stretch, over) + 0.004) ** -random.uniform(0.7, 2.2)
    field = np.fft.irfft2(gains * np.fft.rfft2(random.standard_normal((side, side), np.float32)))
    return ((field - field.mean()) / field.std()).astype(np.float32)


def dead_leaves(random: np.random.Generator, grains: np.ndarray) -> np.ndarray:
    """One sheet. Each leaf has a grey, a slope of light, and perhaps a grain or stripes."""
    leaf, count = _outlines(random, side := SIDE * FINER)
    down, across = np.mgrid[:side, :side].astype(np.float32)

    def each(values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32)[leaf]

    def some(share: float, size: float) -> np.ndarray:
        return each((random.random(count) < share) * size * np.exp(random.normal(0, 0.8, count)))

    def field() -> np.ndarray:
        rows, columns = (
            ((axis + each(random.integers(side, size=count))).astype(int) % side) for axis in (down, across)
        )
        return grains[random.integers(len(grains), size=count)[leaf], rows, columns]

    def wave(speeds: np.ndarray) -> np.ndarray:
        turns = random.uniform(0, 2 * np.pi, count)
        return each(speeds * np.cos(turns)) * down + each(speeds * np.sin(turns)) * across + each(7 * turns)

    bends = ndimage.zoom(random.normal(0, random.uniform(0, 8), (8, 8)), side / 8, output=np.float32)
    stripes = np.sin(wave(2 * np.pi / FINER / np.exp(random.uniform(np.log(2.6), np.log(20), count))) + bends)
    sheet = each(random.normal(0, random.uniform(0.05, 0.25), count)) + some(0.8, 0.06) * np.sin(
        wave(random.uniform(0, 0.04, count))
    )
    sheet += some(random.random(), 0.03) * field() + some(0.3 * random.random() ** 2, 0.07) * np.tanh(1.5 * stripes)
    sharp, soft = (
        ndimage.gaussian_filter(sheet, width) for width in (random.uniform(0.2, 1.6), random.uniform(1.5, 5))
    )
    focus = np.clip(ndimage.zoom(random.normal(-0.6, 1, (4, 4)), side / 4, order=1, output=np.float32), 0, 1)
    sheet = (sharp + focus * (soft - sharp)).reshape(SIDE, FINER, SIDE, FINER).mean((1, 3))
    return 0.5 + sheet + random.uniform(0, 0.006) * random.standard_normal(sheet.shape, np.float32)


def relit(random: np.random.Generator, views: list[np.ndarray]) -> np.ndarray:
    """A photograph in grey, with its colours mixed and its tones bent at random, and perhaps turned and shrunk."""
    view = views[random.integers(len(views))]
    grey = view @ random.dirichlet([1.5, 3, 1]).astype(np.float32) if view.ndim == 3 else view
    image, scale = Image.fromarray(grey ** np.float32(np.exp(random.normal(0, 0.25)))), random.uniform(0.4, 1.2)
    if scale < 1:
        if random.random() < 0.6:
            rim = min(image.size) // 7
            image = image.rotate(random.uniform(-20, 20), Image.Resampling.BICUBIC)
            image = image.crop((rim, rim, image.width - rim, image.height - rim))
        image = image.resize([round(scale * each) for each in image.size], Image.Resampling.LANCZOS)
    return np.asarray(image) * np.float32(random.uniform(0.7, 1.4))


def patches(count: int, side: int, seed: int = 0) -> torch.Tensor:
    """About `count` crops, (N, 1, side, side). Half are negatives."""
    random, photos, found = np.random.default_rng(seed), [], []
    for name in TRAINING_PHOTOS:
        pixels = getattr(skimage.data, name)()
        photos.append([each / np.float32(255) for each in (pixels[:2] if isinstance(pixels, tuple) else [pixels])])
    shares = np.array([SHARES.get(name, 1) for name in TRAINING_PHOTOS])
    grains = np.stack([_grain(random, SIDE * FINER) for _ in range(64)])
    while len(found) < count:
        for image in (
            dead_leaves(random, grains),
            relit(random, photos[random.choice(len(photos), p=shares / shares.sum())]),
        ):
            for top, left in random.integers(np.array(image.shape) - side + 1, size=(32, 2)):
                crop = image[top : top + side, left : left + side]
                found.append(1 - crop if random.random() < 0.5 else crop.copy())
    return torch.from_numpy(np.stack(found).astype(np.float32))[:, None]
