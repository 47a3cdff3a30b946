import numpy as np

from invenc import operators
from invenc.data.picture import Picture

RANDOM = np.random.default_rng(0)


def test_a_hot_pixel_is_outside_the_window_and_a_star_is_inside():
    frame = RANDOM.integers(400, 900, (80, 80), dtype=np.uint16)
    hot, star = frame.copy(), frame.copy()
    hot[7, 9] = 65535
    star[30:37, 30:37] += (60_000 * operators.kernels.gaussian(0.75)).numpy().astype(np.uint16)
    assert Picture(hot, "YX").window() == Picture(frame, "YX").window()
    assert Picture(star, "YX").window()[1] >= star.max() / 65535
