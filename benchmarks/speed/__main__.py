"""This project and its peers in one run: python -m benchmarks.speed [SECTION…]. It prints a Markdown table."""

import argparse
import importlib
from pathlib import Path

import torch

from benchmarks.speed.timing import Setting
from invenc.training.devices import choose_device

SECTIONS = "orthogonal", "layers", "solving", "training", "growth", "serving"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", help=f"Some of {', '.join(SECTIONS)}; all by default.")
parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N.")
parser.add_argument("--threads", type=int, default=2, help="For every contestant.")
parser.add_argument("--cifar", type=Path, help="A folder of cifar100*.npz files, for the rows on time to quality.")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"There is no section {unknown.pop()}.")
setting = Setting(choose_device(arguments.device), arguments.cifar)
torch.set_num_threads(arguments.threads)
where = torch.cuda.get_device_name(setting.device) if setting.device.type == "cuda" else "the CPU"
print(f"torch {torch.__version__} on {where}, {arguments.threads} threads\n\n| Work | Target | Result |\n|---|---|---|")
for section in arguments.sections or SECTIONS:
    for row in importlib.import_module(f"benchmarks.speed.{section}").rows(setting):
        print(f"| {row.work} | {row.target} | {row.result}{' **Missed**' * (row.met is False)} |", flush=True)
