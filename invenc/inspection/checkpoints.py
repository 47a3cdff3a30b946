"""The weights in a state dict or a checkpoint's files. No code from a file is run."""

import json
import pickle
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
from torch import Tensor

from invenc._tensors import as_tensor
from invenc.inspection.modules import module_weights
from invenc.inspection.sources import Found, Skipped, bare_tensors, held_tensors
from invenc.models.files import MODEL_FILE, read_model

PICKLED = ".pt", ".pth", ".bin", ".ckpt", ".tar"
CHECKPOINTS = "a .safetensors file, a .pt file that holds a state dict, an index of shards, or a folder of those"


def _flattened(value: Any, name: str, seen: set[int]) -> Iterator[tuple[str, Tensor | str]]:
    """Each tensor by its dotted path, or the reason for passing something by."""
    if isinstance(value, Tensor):
        yield name or "weight", value
    elif isinstance(value, np.ndarray):
        yield name, as_tensor(value) if value.dtype.kind == "f" else "It holds no real numbers."
    elif isinstance(value, Mapping) and "param_groups" in value:
        yield name or "state", "It is an optimiser's state."
    elif isinstance(value, Mapping | list | tuple):
        if value and id(value) in seen:
            yield name, "It repeats an earlier entry."
            return
        seen.add(id(value))
        for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(each, f"{name}.{key}" if name else str(key), seen)


def state_weights(state: Any) -> Iterator[Found]:
    """Of a state dict, or of a training checkpoint that holds one among other things."""
    entries = dict(_flattened(state, "", set()))
    # The wrapper's key, such as "state_dict", is no part of a weight's name.
    weights = [name for name, each in entries.items() if isinstance(each, Tensor) and each.ndim > 1]
    for key, inner in state.items() if isinstance(state, Mapping) else ():
        if isinstance(inner, Mapping) and all(name.startswith(f"{key}.") for name in weights):
            shorter = {name.removeprefix(f"{key}."): each for name, each in entries.items()}
            entries = shorter if len(shorter) == len(entries) else entries
    yield from held_tensors({name: each for name, each in entries.items() if isinstance(each, Tensor)})
    yield from (Skipped(name, each) for name, each in entries.items() if isinstance(each, str))


def _unreadable(path: Path) -> ValueError:
    return ValueError(
        f"{path} cannot be read: it is cut short, or is another kind of file. If it is only a few lines long, it is "
        "Git's pointer to a large file, and `git lfs pull` fetches the weights."
    )


def _unpickled(path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # They advise loading it unsafely.
            return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # A damaged pickle can raise nearly anything.
        held = re.search(r"GLOBAL (\S+)|(TorchScript)", str(error))
        if not held or not isinstance(error, pickle.UnpicklingError | RuntimeError):
            raise _unreadable(path) from error
        raise ValueError(
            f"{path} holds more than tensors ({held[1] or held[2]}), and reading that would run code from the file. If "
            "you trust it, load it yourself and pass the result, or save torch.save(model.state_dict(), 'weights.pt')."
        ) from error


def _header(path: Path) -> tuple[dict[str, tuple[int, ...]], Mapping[str, str]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise _unreadable(path) from error


def _tensor(path: Path, name: str) -> Tensor:
    """The file is opened for each, so that what was read of it before is let go."""
    with safetensors.safe_open(path, "pt") as file:
        return file.get_tensor(name)


def _shards(index: Path) -> list[Path]:
    try:
        names = sorted({Path(name).name for name in json.loads(index.read_bytes())["weight_map"].values()})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f'{index} is not an index of shards: it has no "weight_map". Give {CHECKPOINTS}.') from error
    if missing := [name for name in names if not (index.parent / name).is_file()]:
        raise ValueError(f"{index} lists {', '.join(missing)}, which must lie beside it.")
    return [index.parent / name for name in names]


def _in_folder(folder: Path) -> list[Path]:
    """A model's folder often holds the same weights in several formats, and an optimiser's state too."""
    patterns = "*.safetensors.index.json", MODEL_FILE, "*.safetensors", "*.index.json", "pytorch_model.bin"
    for group in (*([each] for each in patterns), [f"*{ending}" for ending in PICKLED]):
        found = sorted(path for each in group for path in folder.glob(each) if not path.name.startswith("."))
        if len(found) > 1 and len({re.sub(r"\d+-of-", "", path.name) for path in found}) > 1:
            raise ValueError(
                f"{folder} holds several checkpoints, such as {found[0].name} and {found[1].name}. Name one."
            )
        if found:
            return _shards(found[0]) if found[0].suffix == ".json" else found
    raise ValueError(f"{folder} holds no checkpoint. Give {CHECKPOINTS}.")


def files_of(path: Path) -> list[Path]:
    """The files that a path stands for."""
    if not path.exists():
        raise ValueError(f"There is no {path}. Give {CHECKPOINTS}.")
    return _in_folder(path) if path.is_dir() else _shards(path) if path.suffix.lower() == ".json" else [path]


def missing_shards(files: Sequence[Path]) -> str:
    """A warning, if names such as "model-00001-of-00003" show that these are not all."""
    count = re.search(r"\d+-of-(\d+)\.\w+$", files[0].name)
    if count is None or int(count[1]) <= len(files):
        return ""
    return f"Only {len(files)} of the checkpoint's {int(count[1])} shards can be read. Give them all, or their index."


def _natural(name: str) -> tuple[bool, list[tuple[int, str]]]:
    """The format keeps no order of layers. In this one, layer 2 comes before layer 10, and a classifier last."""
    parts = [(len(part) * part.isdigit(), part) for part in re.split(r"(\d+)", name)]
    return name.partition(".")[0] in ("fc", "head", "classifier", "lm_head"), parts


def file_weights(files: Sequence[Path], most_weights: int) -> Iterator[Found]:
    """Of one checkpoint's files. invenc's own model, of up to `most_weights`, is built and inspected as a module."""
    if files[0].suffix.lower() in PICKLED:
        for path in files:
            yield from state_weights(_unpickled(path))
        return
    if files[0].suffix.lower() != ".safetensors":
        raise ValueError(f"Cannot tell the format of {files[0].name!r} from its ending. Give {CHECKPOINTS}.")
    headers = {path: _header(path) for path in files}
    if headers[files[0]][1].get("format") == "invenc-model":
        yield from module_weights(read_model(files[0], most_weights), {})
        return
    places = {name: path for path, (shapes, _) in headers.items() for name in shapes}
    ordered = {name: headers[places[name]][0][name] for name in sorted(places, key=_natural)}
    yield from bare_tensors(ordered, lambda name: partial(_tensor, places[name], name))
