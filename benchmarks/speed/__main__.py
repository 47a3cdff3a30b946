"""This project and its peers in one run: python -m benchmarks.speed [SECTION…]. It prints a Markdown table."""

import argparse
import importlib
from pathlib import Path

import torch

from benchmarks.speed.timing import Setting
from invenc._devices import choose_device

SECTIONS = {
    "operators": "tomography and the general form, minutes",  # First, since it reads the process's peak memory.
    "orthogonal": "steps beside torch and geotorch, minutes",
    "layers": "BiCELU and 8.R, seconds",
    "solving": "a new λ or K, seconds",
    "training": "the trainer's overhead and time to quality, minutes",
    "device": "a GPU beside this machine's CPU, a minute; it needs --device cuda",
    "maps": "a live map, and whether one batched model would be quicker, minutes",
    "inspection": "two pretrained models beside WeightWatcher, Watch and the certificate, minutes",
    "growth": "time and memory by size, minutes",
    "opening": "the first page beside a bare one, a minute",
    "serving": "the dashboard in Chromium, minutes",
    "cells": "a notebook's sliders under JupyterHub, minutes",
}

parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
parser.add_argument("sections", nargs="*", help="; ".join(f"{name} ({what})" for name, what in SECTIONS.items()))
parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N.")
parser.add_argument("--threads", type=int, default=2, help="For every contestant.")
parser.add_argument("--cifar", type=Path, help="A folder of cifar100*.npz files, for the rows on time to quality.")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"There is no section {unknown.pop()}.")
try:
    setting = Setting(choose_device(arguments.device), arguments.cifar)
except ValueError as error:
    parser.error(str(error))
torch.set_num_threads(arguments.threads)
where = torch.cuda.get_device_name(setting.device) if setting.device.type == "cuda" else "the CPU"
print(f"torch {torch.__version__} on {where}, {arguments.threads} threads. A ratio is the peer's time over ours.")
print("\n| Work | Target | Result |\n|---|---|---|")
for section in arguments.sections or SECTIONS:
    for row in importlib.import_module(f"benchmarks.speed.{section}").rows(setting):
        print(f"| {row.work} | {row.target} | {row.result}{' **Missed**' * (row.met is False)} |", flush=True)
