"""Restorers: functions that take a measured picture to a restored one, by a classical method or by a model."""

import math
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from invenc._devices import CPU, attempt, choose_device, for_solving
from invenc._tensors import TensorLike
from invenc.config import OperatorConfig, RestoreConfig, limits
from invenc.config.parts.methods import ROUNDS
from invenc.data.picture import Picture
from invenc.data.psf import Psf
from invenc.models import Encoder, Prior
from invenc.models.shipped_priors import read_prior
from invenc.models.unfinished import shortfall
from invenc.operators import Operator, from_config
from invenc.problems.pairs import needs_back_projection
from invenc.solvers.methods import run, why_unfit
from invenc.workflows.advice import Advised, General
from invenc.workflows.deblurring import deblurring
from invenc.workflows.doubts import lost_pixels, negative_counts
from invenc.workflows.psf import inspected, psf_mismatch
from invenc.workflows.restoration import Progress, Restoration, Restorer, part_of, restoration_of
from invenc.workflows.tiling import decode_tiled

DENOISES = (
    "This model is a prior, so by itself it only removes noise of the level that it was scored at. "
    "To undo an operator with it, or to estimate the noise, give it as --prior."
)


def classical(
    psf: TensorLike | OperatorConfig, config: RestoreConfig | None = None, device: str | None = None
) -> Restorer:
    """Make a restorer that undoes a known operator by a classical method, or with a learned prior.

    Args:
        psf: The blur's point-spread function, which is scaled to sum to 1; or any registered operator, as an
            `OperatorConfig`. A blur is undone in tiles, with nothing assumed past the picture's edges. Any other
            operator is built at the picture's size, and undone in one piece. An array is inspected as a file is by
            `data.read_kernel`, and what is found is among each result's warnings. The kernel of an `OperatorConfig` is
            inspected too, but is used as it stands.
        config: The method and its settings. The default is total variation, with an automatic weight.
            `RestoreConfig(method="prior", prior="ridge")` names a prior, which may also be a file or a run folder.
        device: Where to compute: "cpu", a graphics card ("cuda" or "cuda:N"), or "auto" for a card if there is one.
            If "auto" chose a card on which a picture fails, the CPU restores it, with a warning. The default is the
            CPU, or "auto" if the environment variable `INVENC_FULL_GPU` is 1.

    Returns:
        A restorer, for `restore_file`.
    """
    return by_method(psf, config or RestoreConfig(), device=device)


def by_method(
    operator: Psf | OperatorConfig | TensorLike,
    config: RestoreConfig,
    prior: Prior | None = None,
    device: str | None = None,
) -> Advised:
    """As `classical`, for the command and the page. A `prior` takes the place of the one that the config names."""
    said: tuple[str, ...] = ()
    if config.part.learned:  # It is read once, and a bad file is refused before any image is.
        name, prior = "The prior" if prior else config.prior, prior or read_prior(config.prior)
        idle = config.rounds != ROUNDS and getattr(prior.denoiser, "convex", False)
        said = shortfall(prior, name), "A convex prior takes no rounds, so their number plays no part." * idle
    psf = inspected(operator)

    def restorer_on(place: torch.device) -> Restorer:
        own = config.model_copy(update={"prior": _placed(prior, place)}) if prior and config.part.learned else config
        if psf is not None:
            return deblurring(psf.kernel, own, place)
        assert isinstance(operator, OperatorConfig)
        return _in_one_piece(operator, own, place)

    return Advised(_on_device(restorer_on, device), psf, said)


def _placed(model: Encoder, device: torch.device) -> Encoder:
    """The model itself if it is there already, and otherwise a copy."""
    return model if model.y_mean.device == device else model.frozen().to(device)


def _on_device(restorer_on: Callable[[torch.device], Restorer], device: str | None) -> Restorer:
    """A restorer that tries each picture on the device. The one for the CPU is made now, to refuse bad settings."""
    restorer_on = cache(restorer_on)
    restorer_on(CPU)
    choose_device(name := for_solving(device))

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, Restoration]:
        said: list[str] = []
        restored, outcome = attempt(name, lambda place: restorer_on(place)(picture, progress), said.append)
        return restored.with_warnings(*map(General, said)) if said else restored, outcome

    return restore


def _operator_behind(config: OperatorConfig, y_shape: tuple[int, ...]) -> Operator:
    """The operator at the size at which it gives a y of this shape."""
    rule = config.part.x_shape
    x_shape = rule(y_shape, config.settings) if rule else [config.cell * side for side in y_shape]
    if math.prod(x_shape) > limits.UNTILED_PIXELS:
        raise ValueError(
            f"{config.kind!r} is no blur, so it is undone whole, on up to {limits.UNTILED_PIXELS:,} pixels."
        )
    if (op := from_config(config, x_shape)).range_shape != y_shape:
        raise ValueError(
            f"{config.kind!r} takes an image of {op.domain_shape} to {op.range_shape}, not to this file's {y_shape}. "
            "Check its settings. An operator of your own may also need register.operator's x_shape."
        )
    return op


def _in_one_piece(operator: OperatorConfig, config: RestoreConfig, device: torch.device) -> Restorer:
    if operator.part.exercise:
        raise ValueError(f"{operator.part.label} is only an exercise. Choose the blur that measured your image.")

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, Restoration]:
        planes, scale = picture.mended(specks=False).planes().flatten(0, 1), max(map(abs, picture.window()))
        op, images, results = _operator_behind(operator, tuple(planes.shape[-2:])), [], []
        if reason := why_unfit(config.part, op):
            raise ValueError(reason)
        for done, y in enumerate(planes, 1):
            solution = run(config.part, config.settings, op, (y / scale).to(device))
            images.append(solution.x.cpu() * scale)
            results.append((solution.parameter, solution.status == "solved"))
            progress(done / len(planes))
        parameters, converged = zip(*results, strict=True)
        said = [*lost_pixels(picture.defects(specks=False)), *negative_counts(planes, config.part)]
        outcome = restoration_of(config, parameters, all(converged), said)
        return _holding(picture, torch.stack(images), op.y_is_image), outcome

    return restore


def untiled_operator(model: Encoder) -> Operator | None:
    """The operator that a model was trained for, if its y is no picture, and so cannot be cut into tiles."""
    if model.run is None or not model.run.problem.operator.part.known:
        return None
    op = from_config(model.run.problem.operator, model.x_shape[1:])
    return None if op.y_is_image else op


def learned(model: Encoder, psf: TensorLike | OperatorConfig | None = None, device: str | None = None) -> Restorer:
    """Make a restorer that applies a model's inverse, in overlapping tiles, to pictures of any size.

    Args:
        model: A model that was trained to undo an operator. If that operator's y is no picture, such as a sinogram,
            the model takes only measurements of the size that it was trained on.
        psf: The blur that measured the pictures. It is only compared with the model's own, to warn if they differ.
        device: Where to compute, as for `classical`. By default, a model that is on a graphics card stays there.

    Returns:
        A restorer, for `restore_file`.
    """
    return by_model(model, "The model", psf, device)


def by_model(
    model: Encoder, name: object, operator: Psf | OperatorConfig | TensorLike | None = None, device: str | None = None
) -> Advised:
    """As `learned`, with the name that the user knows the model by."""
    if model.y_shape is None:
        kind = "a classifier" if model.classes else "an autoencoder"
        raise ValueError(f"This model is {kind}: it has no operator to undo. Train one with `invenc train deblur`.")
    psf = None if operator is None else inspected(operator)
    ringing = "A bounded convolution may ring on real images; the preset deblur does not." * model.config.by_frequency
    mismatch = DENOISES if isinstance(model, Prior) else psf_mismatch(model, psf.kernel) if psf else ""
    warnings = shortfall(model, name), mismatch, ringing
    device = device or (str(model.y_mean.device) if model.y_mean.is_cuda else None)  # It stays where it was put.
    return Advised(_on_device(partial(_decoding, model), device), psf, warnings)


def _decoding(model: Encoder, device: torch.device) -> Restorer:
    assert model.y_shape is not None
    channels, factor, op, model = model.y_shape[0], model.plan.factor, untiled_operator(model), _placed(model, device)

    def restore(picture: Picture, progress: Progress) -> tuple[Picture, Restoration]:
        planes = picture.mended(specks=op is None).planes()
        if planes.shape[1] < channels:
            raise ValueError("This model was trained on colour images, and cannot restore a grey one.")
        groups = planes.view(-1, channels, *planes.shape[-2:])
        fate = "filled in from its neighbours" + " for the model, and is saved as it was" * (op is None and factor == 1)
        outcome = Restoration("model", warnings=list(lost_pixels(picture.defects(specks=op is None), fate)))
        if op is not None:
            if planes.shape[-2:] != op.range_shape:
                raise ValueError(
                    f"This model takes measurements of {op.range_shape}, not {tuple(planes.shape[-2:])}. Its operator "
                    "cannot be split into tiles, so train one whose problem.patch is the side of your image."
                )
            given = op.back_project(groups) if needs_back_projection(op, model.config) else groups
            return _holding(picture, model.inverse(given), same_scene=False), outcome
        limits.require_pixels(planes[:, 0].numel() * factor**2)
        low, high = picture.window()
        groups = (groups - low) / (high - low)
        parts = [decode_tiled(model, each, part_of(progress, i, len(groups))) for i, each in enumerate(groups)]
        restored = _holding(picture, torch.stack(parts) * (high - low) + low, same_scene=True)
        return restored.with_defects_of(picture) if factor == 1 else restored, outcome

    return restore


def _holding(picture: Picture, planes: Tensor, same_scene: bool) -> Picture:
    """A picture like this one, with planes of any size. Its calibration carries over if it showed the scene."""
    resampled = picture.resampled(*planes.shape[-2:])
    return (resampled if same_scene else resampled.without_metadata()).with_planes(planes)
