"""Seeded test cases for deblurring: three kinds of scene, of blur and of noise, each as a file would hold it."""

import io
import string
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal

from invenc.operators import kernels

SIDE = 224
SCENES, BLURS, NOISES = ("photograph", "text", "spots"), ("narrow", "wide", "shake"), ("white", "shot", "JPEG")


class Case(NamedTuple):
    kinds: tuple[str, str, str]
    kernel: np.ndarray
    y: np.ndarray
    """The stored pixels, 8 or 16 bits."""
    x: np.ndarray
    """The scene under them, in the same units."""


def between(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def crop(random: Generator, images: Sequence[np.ndarray]) -> np.ndarray:
    image = images[random.integers(len(images))]
    top, left = (random.integers(max(side - SIDE, 0) + 1) for side in image.shape)
    return image[top : top + SIDE, left : left + SIDE]


def text(random: Generator) -> np.ndarray:
    """Lines of random words, drawn at twice the size for smooth edges. A quarter are light on dark."""
    size, page = round(2 * between(random, 10, 32)), Image.new("L", (2 * SIDE, 2 * SIDE))
    letters = list(string.ascii_lowercase + "AEHST0125" + 6 * " ")
    lines = "\n".join("".join(random.choice(letters, random.integers(15, 60))) for _ in range(random.integers(4, 24)))
    ImageDraw.Draw(page).text((20, 30), lines, 255, ImageFont.load_default(size), spacing=size * random.uniform(0.2, 1))
    ink, (dark, light) = np.asarray(page.reduce(2)) / 255, (random.uniform(0, 0.3), random.uniform(0.7, 1))
    return dark + (light - dark) * (ink if random.random() < 0.25 else 1 - ink)


def spots(random: Generator) -> np.ndarray:
    """Stars, soft blobs or textured nuclei, on a dark field."""
    kind, field = random.integers(3), np.zeros((SIDE, SIDE))
    count = round(between(random, *[(10, 400), (5, 150), (1, 12)][kind]))
    field[tuple(random.integers(20, SIDE - 20, (2, count)))] = random.lognormal(0, 0.6, count)
    if kind == 2:
        texture = ndimage.gaussian_filter(random.normal(size=field.shape), between(random, 1, 3))
        inside = ndimage.distance_transform_edt(field == 0) < between(random, 6, 30)
        field = inside * (1 + between(random, 0.03, 0.25) * texture / texture.std()).clip(0)
    field = ndimage.gaussian_filter(field, between(random, *[(0.3, 0.8), (1, 3), (0.5, 1.5)][kind]))
    background = between(random, 0.002, 0.08)
    return background + (0.95 - background) * field / field.max()


def shake(random: Generator) -> np.ndarray:
    """The path of a hand, in a square of 11 to 31 pixels."""
    half = random.integers(5, 16)
    path = ndimage.gaussian_filter1d(random.normal(size=(400, 2)), between(random, 8, 40), axis=0).cumsum(0)
    path -= path.mean(0)
    edges = np.arange(-half - 0.5, half + 1)
    visits = np.histogram2d(*(path * (half - 2) / abs(path).max()).T, [edges, edges])[0]
    return ndimage.gaussian_filter(visits, random.uniform(0.3, 0.7))


def blur(random: Generator, kind: str) -> np.ndarray:
    shape, wide = random.integers(4), kind == "wide"
    if kind == "shake":
        kernel = shake(random)
    elif shape == 3:
        kernel = kernels.motion(between(random, *[(3, 6), (9, 25)][wide]), random.uniform(0, 180)).numpy()
    else:
        sizes = [[(0.6, 1.2), (1.5, 3.5)], [(1, 2), (3, 7)], [(1.5, 3), (4, 6)]][shape][wide]
        kernel = (kernels.gaussian, kernels.disc, kernels.airy)[shape](between(random, *sizes)).numpy()
    return kernel / kernel.sum()


def measured(random: Generator, kinds: tuple[str, str, str], scene: np.ndarray, kernel: np.ndarray) -> Case:
    """Noise is set against the blurred image's brightest point, as an exposure is."""
    clean = signal.fftconvolve(scene, kernel, "valid").clip(0)
    top, left = ((taps - 1) // 2 for taps in kernel.shape)
    x, peak = scene[top : top + len(clean), left : left + clean.shape[1]], clean.max()
    if kinds[2] == "shot":
        photons, gain, read = between(random, 30, 5000) / peak, between(random, 1, 6), between(random, 0.5, 3)
        photons = min(photons, 60_000 / gain)
        counts = random.poisson(photons * clean) + random.normal(0, read, clean.shape)
        y = np.rint(100 + gain * counts).clip(0, 65535).astype(np.uint16)
        return Case(kinds, kernel, y, 100 + gain * photons * x)
    dtype = np.uint16 if kinds[2] == "white" and random.random() < 0.5 else np.uint8
    full, noise = np.iinfo(dtype).max, peak * between(random, 0.002, 0.05 if kinds[2] == "white" else 0.02)
    y = np.rint(full * random.normal(clean, noise)).clip(0, full).astype(dtype)
    if kinds[2] != "white":
        Image.fromarray(y).save(file := io.BytesIO(), kinds[2], quality=int(random.integers(50, 96)))
        y = np.array(Image.open(file).convert("L"))
    return Case(kinds, kernel, y, full * x)


def cases(
    seed: int,
    rounds: int,
    photographs: Sequence[np.ndarray],
    pages: Sequence[np.ndarray] = (),
    skies: Sequence[np.ndarray] = (),
) -> Iterator[Case]:
    """Every combination, so many times. Real `pages` and `skies` stand in for drawn text and spots in every third."""
    for index, (turn, *kinds) in enumerate(product(range(rounds), SCENES, BLURS, NOISES)):
        random, (scene, blurring, noise) = np.random.default_rng([seed, index]), kinds
        real, draw = {"photograph": (photographs, None), "text": (pages, text), "spots": (skies, spots)}[scene]
        x = draw(random) if draw and not (real and turn % 3 == 2) else crop(random, real)
        yield measured(random, (scene, blurring, noise), x, blur(random, blurring))
