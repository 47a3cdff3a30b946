"""Choosing where to compute."""

import re

import torch


def choose_device(name: str = "auto") -> torch.device:
    """The device that "auto", "cpu", "cuda" or "cuda:N" names. It raises `ValueError` if there is none."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", name):
        raise ValueError(f"Unknown device {name!r}: use auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"There is no device {name!r}: torch sees {torch.cuda.device_count()} GPUs. Use cpu.")
    return device
