"""A dozen small labelled images, the official file formats to pack them in, and a way to copy a file."""

import struct

import numpy as np
import torch

from invenc.data.reading import read_picture
from invenc.data.writing import write_picture

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (12, 6, 6), dtype=np.uint8)
COLOURS = RANDOM.integers(0, 256, (12, 3, 32, 32), dtype=np.uint8)
LABELS = np.arange(12, dtype=np.uint8)


def idx(array):
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def cifar(colours, labels):
    return np.column_stack([99 - labels, labels, colours.reshape(len(colours), -1)]).tobytes()


def scaled(pixels):
    return torch.tensor(pixels / 255).float()


def saved_copy(path, float32=False, change=lambda planes: planes):
    """Read a file, change its planes, and save the result beside it. Returns the result's path."""
    picture, copy = read_picture(path), path.with_name(f"copy{path.suffix}")
    picture = picture.for_float32() if float32 else picture
    write_picture(picture.with_planes(change(picture.planes())), copy)
    return copy
