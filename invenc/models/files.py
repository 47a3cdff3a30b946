"""Models as safetensors files. The header is data: loading runs no code from the file."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import safetensors
import safetensors.torch
import torch
from pydantic import Field
from torch import Tensor

from invenc._files import replacing
from invenc.config import Config, ModelConfig, RunConfig, explain, limits
from invenc.config.parts.families import FAMILIES
from invenc.models.classifier import build
from invenc.models.encoder import Encoder
from invenc.models.layout_plan import make_plan

MODEL_FILE = "model.safetensors"
FORMAT_VERSION = 1
Header = TypeVar("Header", bound=Config)


class ModelHeader(Config):
    model: ModelConfig
    x_shape: tuple[int, int, int]
    y_shape: tuple[int, int, int] | None
    run: RunConfig | None
    classes: tuple[str, ...] = Field((), max_length=limits.CLASSES)


def write_tensors(path: Path, kind: str, header: Config, tensors: Mapping[str, Tensor]) -> None:
    metadata = {
        "format": f"invenc-{kind}",
        "format_version": str(FORMAT_VERSION),
        "header": header.model_dump_json(),
    }
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(plain, metadata))


def read_tensors(path: Path, kind: str, header_type: type[Header]) -> tuple[Header, dict[str, Tensor]]:
    if not path.is_file():
        raise ValueError(f"There is no {kind} at {path}. `invenc train … --out DIR` writes one.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != f"invenc-{kind}":
                raise ValueError("its header does not say so.")
            if (version := metadata.get("format_version")) != str(FORMAT_VERSION):
                raise ValueError(f"it has format version {version}, not {FORMAT_VERSION}. Upgrade invenc.")
            header = header_type.model_validate_json(metadata.get("header", ""))
            return header, {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError) as error:
        raise ValueError(f"{path} is not a readable invenc {kind}: {explain(error)}") from error


def fill(model: Encoder, tensors: Mapping[str, Tensor], path: Path) -> None:
    expected = {name: tensor.shape for name, tensor in model.state_dict().items()}
    if expected != {name: tensor.shape for name, tensor in tensors.items()}:
        raise ValueError(f"{path} is damaged: its weights are not those of the model that its header describes.")
    if not all(tensor.is_floating_point() and tensor.isfinite().all() for tensor in tensors.values()):
        raise ValueError(f"{path} is damaged: some of its weights are not finite numbers.")
    model.load_state_dict(tensors)


def save(model: Encoder, path: str | Path) -> None:
    """Write the weights, the config and a format version to one `.safetensors` file."""
    header = ModelHeader.model_validate(
        {
            "model": model.config,
            "x_shape": model.x_shape,
            "y_shape": model.y_shape,
            "run": model.run,
            "classes": model.classes,
        }
    )
    write_tensors(Path(path), "model", header, model.state_dict())


def load(path: str | Path, limit: int = limits.MODEL_WEIGHTS) -> Encoder:
    """Read a run folder or a `.safetensors` file. Call `requires_grad_()` on the result to train it further."""
    file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    header, tensors = read_tensors(file, "model", ModelHeader)
    try:
        plan = make_plan(header.model, header.x_shape, header.y_shape, len(header.classes))
        plan.require_within(weights=limit)
        if FAMILIES[header.model.family].built_in and plan.weight_count > 2 * sum(
            tensor.numel() for tensor in tensors.values()
        ):
            raise ValueError("it is damaged: its weights are not those of the model that its header describes.")
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from error
    model = build(header.model, header.x_shape, header.y_shape, header.classes, torch.Generator())
    model.run = header.run
    if any(tensor.dtype == torch.float64 for tensor in tensors.values()):
        model.double()
    fill(model, tensors, file)
    return model.requires_grad_(False)
