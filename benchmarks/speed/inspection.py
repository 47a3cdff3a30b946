"""Inspecting two pretrained models beside WeightWatcher, what Watch adds to training, and the default certificate."""

import contextlib
import io
import logging
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
import weightwatcher
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

import invenc
from benchmarks.speed.timing import Row, Rows, Setting, Step, race, seconds
from invenc import analysis
from invenc.problems import Problem

MODELS = "timm/resnet18.a1_in1k", "distilbert/distilgpt2"
PEAK = """
import re, sys, invenc
invenc.inspect(sys.argv[1]).table
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
STEPS, TURN, RUNS = 1500, 10, 7


def _layers(path: str, names: list[str]) -> nn.Module:
    """The same weights as torch's own layers, which WeightWatcher reads, already in memory."""
    state, layers = load_file(path), nn.Sequential()
    for weight in (state[name] for name in names):
        rows, columns, *taps = weight.shape
        layers.append(nn.Conv2d(columns, rows, tuple(taps), bias=False) if taps else nn.Linear(columns, rows, False))
        layers[-1].weight.data.copy_(weight)
    return layers


def _analysed(layers: nn.Module) -> int:
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        return len(weightwatcher.WeightWatcher(layers).analyze())


def _pretrained(name: str) -> Rows:
    path = hf_hub_download(name, "model.safetensors")
    peak = int(subprocess.run([sys.executable, "-c", PEAK, path], capture_output=True, check=True).stdout) * 1024 / 1e9
    yield Row(f"{name}: the whole process's peak memory", f"{peak:.2f} GB", "≤ 1.5 GB", peak <= 1.5)
    layers = _layers(path, list(invenc.inspect(path, operators=False).weights))
    contestants = {
        "flat": lambda: invenc.inspect(path, operators=False).table,
        "whole": lambda: invenc.inspect(path).table,
        "peer": lambda: _analysed(layers),
    }
    flat, whole, peer = (each / 1000 for each in race(contestants, rounds=3).values())
    result = f"{peer / flat:.1f}×: {flat:.2g} s for {len(layers)} weights against {peer:.2g} s for {_analysed(layers)}"
    work = f"{name}: flattened spectra, against WeightWatcher"
    yield Row(work, f"{result}; {whole:.2g} s with operators", "≥ 1×", flat <= peer)


def _stepper(device: torch.device) -> tuple[nn.Module, Step]:
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()),
        *(nn.Conv2d(32, 32, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
    ).to(device)
    x, labels = torch.rand(32, 1, 28, 28, device=device), torch.randint(10, (32,), device=device)
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)

    def step() -> None:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(x), labels).backward()
        optimiser.step()

    return network, step


def _overhead(device: torch.device) -> tuple[float, float, int]:
    """Train two copies in turns, since the machine's speed drifts by more than 5% between whole runs."""
    (_, plain_step), (network, step), plain, watched = _stepper(device), _stepper(device), 0.0, 0.0
    watch = invenc.Watch(network)
    # Watch must not count the other copy's turns as training time, of which it may take a share.
    with mock.patch("invenc.inspection.watch.time", SimpleNamespace(monotonic=lambda: time.monotonic() - plain)):
        for _ in range(STEPS // TURN):
            plain += TURN * seconds(plain_step, TURN)
            watched += TURN * seconds(lambda: (step(), watch.record()), TURN)
        watched += seconds(lambda: watch.table)  # This records the last step too.
    return watched / plain - 1, plain, len(watch.reports)


def _watching(device: torch.device) -> Row:
    added, plain, records = zip(*(_overhead(device) for _ in range(RUNS)), strict=True)
    result = f"{statistics.median(added):.1%}, from {min(added):.1%} to {max(added):.1%}"
    result += f", for {statistics.median(records)} records in {statistics.median(plain):.1f} s"
    return Row("What Watch adds to training a small CNN", result, "< 5%", statistics.median(added) < 0.05)


def _certificate() -> Row:
    model = invenc.load(Path(invenc.__file__).parent / "app" / "assets" / "starter.safetensors")
    judged = analysis.Assessment(model, Problem(model.run.problem))
    taken, found = seconds(lambda: judged.certificate), float(judged.cna().gains.max())
    certified, product = judged.certificate.inverse[1], judged.norm_product.inverse[1]
    result = f"{certified / found:.2f}×: {certified:.3g} against {found:.3g}, in {taken:.2g} s"
    result += f"; the product of norms is {product:.3g}"
    return Row(
        "The default decoder's certificate, against the gain found",
        result,
        "≤ 4×, < 5 s",
        certified <= 4 * found and taken < 5,
    )


def rows(setting: Setting) -> Rows:
    logging.disable(logging.WARNING)  # WeightWatcher turns every library's log on.
    yield _certificate()
    yield _watching(setting.device)
    for name in MODELS:
        yield from _pretrained(name)
