"""A dozen small labelled images, and the official file formats to pack them in."""

import struct

import numpy as np
import torch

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
