"""One run of a sweep, where a Dask worker does it. All that it needs and gives travels as bytes."""

import json
import socket
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from invenc.config import RunConfig, explain
from invenc.register import run_plugins

if TYPE_CHECKING:
    from invenc.data import ImageSet

_PLUGGING = threading.Lock()
# A scheduler imports this module too, and has no use for torch. So the functions import what they need.


def packed(images: "ImageSet") -> bytes:
    """A set of images as bytes to send. 8-bit images take a byte a pixel, which loses nothing."""
    import safetensors.torch

    tensors = {}
    for name, holder in (("x", images), ("y", images.measured), ("labels", images.labels)):
        for part, values in (("train", holder.train), ("test", holder.test)) if holder else ():
            levels = (values * 255).round().byte()
            small = values.is_floating_point() and (levels / 255).equal(values)
            tensors[f"{name}.{part}"] = levels.contiguous() if small else values.contiguous().clone()
    names = json.dumps(images.labels.names if images.labels else [])
    tensors["names"] = tensors["x.train"].new_tensor(list(names.encode())).short()
    return safetensors.torch.save(tensors)


def unpacked(blob: bytes) -> "ImageSet":
    """The images that `packed` was given."""
    import safetensors.torch
    import torch

    from invenc.data import ImageSet, Labels

    found = {
        name: each / 255 if each.dtype == torch.uint8 else each for name, each in safetensors.torch.load(blob).items()
    }
    measured = ImageSet(found["y.train"], found["y.test"]) if "y.train" in found else None
    names = tuple(json.loads(bytes(found["names"].tolist())))
    labels = Labels(found["labels.train"], found["labels.test"], names) if names else None
    return ImageSet(found["x.train"], found["x.test"], measured, labels)


def visible_gpus() -> dict[str, str]:
    """Each device, with a name that is the same for every process that can see it."""
    import torch

    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return {f"cuda:{index}": f"{socket.gethostname()}-{card.uuid}" for index, card in enumerate(cards)}


@contextmanager
def claimed(wanted: str) -> Iterator[str]:
    """A GPU that no other run has, once there is one; or the CPU. A dead worker's claim lapses by itself."""
    from distributed import Lock

    gpus = {name: card for name, card in visible_gpus().items() if wanted in ("auto", "cuda", name)}
    if not gpus:
        yield wanted
        return
    locks = {name: Lock(f"invenc-{card}") for name, card in gpus.items()}
    while not (device := next((name for name, lock in locks.items() if lock.acquire(timeout=0.1)), "")):
        time.sleep(0.5)
    try:
        yield device
    finally:
        locks[device].release()


@cache
def _plug_in(source: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "plugin.py").write_bytes(source)
        run_plugins([path])


def _files(config: RunConfig, images: "ImageSet | None") -> dict[str, bytes]:
    from invenc.analysis import score_model
    from invenc.models.files import MODEL_FILE
    from invenc.problems import Problem
    from invenc.training import Trainer, folders

    with claimed(config.train.device) as device, tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(config.with_values({"train.device": device}), Problem(config.problem, images))
        trainer.fit()
        scores = score_model(trainer.model.requires_grad_(False), trainer.problem, stability=True)
        with suppress(ValueError):  # An operator that no classical method can invert does not cost the run.
            scores |= score_model(trainer.model, trainer.problem, ssim=False, baselines=True)
        folders.save_run(trainer, Path(folder), scores)
        return {name: (Path(folder) / name).read_bytes() for name in (MODEL_FILE, folders.SUMMARY_FILE)}


def train_one(config: str, images: "ImageSet | None", plugins: Sequence[bytes]) -> dict[str, bytes] | str:
    """The run folder's files, or why there are none. Without `images`, the data is built in."""
    try:
        with _PLUGGING:
            for source in plugins:
                _plug_in(source)
        return _files(RunConfig.model_validate_json(config), images)
    except ValueError as error:
        return explain(error)
    except Exception as error:
        return " ".join(traceback.format_exception_only(error)).strip()
