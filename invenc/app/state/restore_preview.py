"""The part of a visitor's image that the Restore page works on while sliders move."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache

import skimage.data
import torch
from torch import Tensor

from invenc import operators, solvers
from invenc.config import ProblemConfig
from invenc.config.dashboard import ViewerConfig
from invenc.data.picture import Picture
from invenc.operators.build import kernel_of
from invenc.problems import measure

PREVIEW_SIDE = 384


@lru_cache(maxsize=4)
def example(problem: ProblemConfig) -> Picture:
    """A colour photograph as a camera with the problem's operator and noise would save it."""
    scene = torch.tensor(skimage.data.astronaut()).permute(2, 0, 1) / 255
    if problem.operator.is_blur:
        op: operators.Operator = operators.Blur(kernel_of(problem.operator), scene.shape[1:], "valid")
    else:
        scene = scene[:, :PREVIEW_SIDE, :PREVIEW_SIDE]
        op = operators.from_config(problem.operator, scene.shape[1:])
    y = measure(problem, op, scene, 0).y
    if problem.operator.is_blur:
        y = y[:, :PREVIEW_SIDE, :PREVIEW_SIDE]
    elif not op.y_is_image or y.min() < -0.5 or y.max() > 1.5:  # Eight bits would clip it.
        return Picture(y.numpy(), "SYX")
    return Picture((255 * y).round().clamp(0, 255).byte().numpy(), "SYX")


class Preview:
    def __init__(self, name: str, picture: Picture) -> None:
        self.name, self.picture = name, picture
        self.height, self.width = picture.samples().shape[-2:]
        self.window = picture.window()
        self._whole = replace(picture, inherited_window=self.window)
        self._mended = replace(picture.mended(), inherited_window=self.window)

    def _plane(self, viewer: ViewerConfig) -> int:
        return min(viewer.plane, self.picture.plane_count) - 1

    def region(self, viewer: ViewerConfig, whole: bool = False) -> tuple[Picture, tuple[int, int, int, int]]:
        """The previewed part, or the `whole` plane, and its (left, top, width, height)."""
        width, height = (side if whole else min(PREVIEW_SIDE, side) for side in (self.width, self.height))
        left = min(max(round(viewer.across * self.width - width / 2), 0), self.width - width)
        top = min(max(round(viewer.down * self.height - height / 2), 0), self.height - height)
        part = self._whole.region(self._plane(viewer), slice(top, top + height), slice(left, left + width))
        return part, (left, top, width, height)

    def overview(self, viewer: ViewerConfig) -> Tensor:
        every = slice(None, None, math.ceil(max(self.height, self.width) / PREVIEW_SIDE))
        return self._mended.region(self._plane(viewer), every, every).planes()[0]

    @cached_property
    def noise(self) -> float | None:
        """On the windowed scale, from the middle of the first plane."""
        if min(self.height, self.width) < 3:
            return None
        rows, columns = (slice(max(0, side // 2 - 512), side // 2 + 512) for side in (self.height, self.width))
        middle = self._mended.region(0, rows, columns).planes()
        return solvers.estimate_noise(middle) / (self.window[1] - self.window[0])
