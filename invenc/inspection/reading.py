"""From a network or its file to a report, one weight at a time."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from invenc._devices import attempt, for_solving
from invenc._progress import stage
from invenc._turns import give_way
from invenc.config import limits
from invenc.inspection.checkpoints import file_weights, files_of, missing_shards, state_weights
from invenc.inspection.heads import with_heads
from invenc.inspection.modules import input_sizes, module_weights
from invenc.inspection.report import Report
from invenc.inspection.sources import Found, Skipped, Source, sized
from invenc.inspection.weight import Effort, WeightReport, measured

NOT_FINITE = "It holds NaN or infinite values."
MANY = 64
"""A report of more weights than this keeps smaller pictures."""


def _read(source: Source, effort: Effort) -> Tensor | str:
    """The weight on the processor, or the reason that it cannot be measured."""
    sides = (source.shape[0], math.prod(source.shape[1:])) if source.shape and source.kind != "diagonal" else (1, 1)
    if min(sides) > effort.longest or math.prod(sides) > effort.entries:
        return f"It is past the limit of {effort.longest:,} on its shorter side, or of {effort.entries:,} entries."
    try:
        weight = source.read().detach()
        if weight.is_meta:
            return "It has no values: it is on the meta device."
        if not weight.is_floating_point():
            return "It holds no real numbers. It may be an index, a mask, or a quantised or complex weight."
        weight = weight.cpu().to_dense()
        weight = weight.half() if weight.element_size() == 1 else weight
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        return f"It could not be read: {error}"
    if not math.isfinite(peak := float(torch.maximum(weight.amax(), -weight.amin()))):
        return NOT_FINITE
    return weight if not peak or 1e-70 < peak < 1e70 else "Its values are too large or too small for their Gramian."


def report_of(found: Iterable[Found], title: str, effort: Effort, heads: int | None = None) -> Report:
    """Measure each weight that can be."""
    listed = with_heads(found, heads) if heads else list(found)
    sources = [each for each in listed if isinstance(each, Source)]
    if effort.side and len(sources) > MANY:
        effort = effort._replace(side=min(effort.side, 96))
    weights, skipped = list[WeightReport](), {each.name: each.reason for each in listed if isinstance(each, Skipped)}
    with stage("Inspecting", len(sources)) as counted, torch.no_grad(), torch.autocast("cpu", enabled=False):
        for source in counted(sources):
            give_way()
            if isinstance(weight := _read(source, effort), str):
                skipped[source.name] = weight
            else:
                weights.append(measured(source, weight, effort))
            del weight
    return Report(title, weights, skipped)


def not_finite(report: Report) -> list[str]:
    """The names of the weights that were skipped for holding NaN or infinite values."""
    return [name for name, reason in report.skipped.items() if reason == NOT_FINITE]


def check_options(input_shape: Any, heads: Any) -> None:
    """Refuse what `inspect` and `Watch` cannot use."""

    def is_count(value: Any) -> bool:
        return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0

    if heads is not None and not is_count(heads):
        raise ValueError(f"heads is the number of attention heads, such as 12, not {heads!r}.")
    if input_shape is not None and not (isinstance(input_shape, Sequence) and all(map(is_count, input_shape or [0]))):
        raise ValueError(f"input_shape is the shape of one input, such as (3, 224, 224), not {input_shape!r:.60}.")


def inspect(
    network: torch.nn.Module | Mapping[str, Any] | Tensor | str | os.PathLike[str],
    input_shape: Sequence[int] | None = None,
    heads: int | None = None,
    operators: bool = True,
    device: str | None = None,
) -> Report:
    """Measure how orthogonal each weight of a network is, beside a random matrix of the same shape.

    A matrix is orthogonal if its rows, or its columns, are at right angles and of equal length. All its singular values
    are then the same. The report gives each weight's singular values, the numbers that sum them up, its most nearly
    parallel units and its dead ones. A convolution is measured both as a bank of filters and as an operator.

    A module is left as it is, and its weights are read as its layers use them, after any parametrisation. A file is
    read one tensor at a time, and no code from it is run. Biases, and whatever else cannot be measured, are listed in
    the report's `skipped`.

    Args:
        network: A `torch.nn.Module`, a state dict, or a path. The path is that of a `.safetensors` file, of a `.pt`,
            `.pth`, `.bin` or `.ckpt` file that holds a state dict, of the `.index.json` of shards, or of their folder.
        input_shape: The shape of one input, such as (3, 224, 224). A copy of a module is run on it, to learn how large
            each convolution's input is. For a file or a state dict, every convolution is taken at this size. Without
            it, a small size is assumed.
        heads: The number of attention heads. If it is given, each head's query, key and value weights get rows too.
        operators: False leaves out the convolutions as operators, which take most of the time.
        device: Where large weights are measured: "cpu", a graphics card ("cuda" or "cuda:N"), or "auto" for a card if
            there is one. The default is the CPU, or "auto" if the environment variable `INVENC_FULL_GPU` is 1.

    Returns:
        The `Report`. Begin with its `table` and its `overview()`.

    Raises:
        ValueError: If the file cannot be read safely, or the module cannot run on `input_shape`.

    Example:
        >>> network = torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.ReLU(), torch.nn.Linear(4, 4))
        >>> _ = torch.nn.init.orthogonal_(network[0].weight)
        >>> report = inspect(network)
        >>> (report.table["reid"] < 0.01).to_dict(), list(report.skipped)
        ({'0.weight': True, '2.weight': False}, ['0.bias', '2.bias'])
    """
    check_options(input_shape, heads)
    if isinstance(network, torch.nn.Module):
        title, found = type(network).__name__, module_weights(network, input_sizes(network, input_shape))
    elif isinstance(network, str | os.PathLike):
        path = Path(network).expanduser()
        if lacking := missing_shards(files := files_of(path)):
            warnings.warn(lacking, stacklevel=2)
        title, found = path.absolute().name, sized(file_weights(files, limits.MODEL_WEIGHTS), input_shape)
    elif isinstance(network, Mapping | Tensor):
        title, found = "state dict", sized(state_weights(network), input_shape)
    else:
        raise ValueError(
            f"inspect takes a torch module, a state dict or a file's path, not a {type(network).__name__}."
        )
    listed, effort = list(found), Effort() if operators else Effort(known=0)
    report = attempt(for_solving(device), lambda place: report_of(listed, title, effort._replace(device=place), heads))
    if broken := not_finite(report):
        warnings.warn(
            f"{broken[0]} holds NaN or infinite values. Such weights are skipped: {len(broken)} in all.", stacklevel=2
        )
    return report
