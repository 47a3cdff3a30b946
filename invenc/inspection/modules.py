"""The weights of a torch module, as its layers really use them. The module is only read: all else is done on copies."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.modules.conv import _ConvNd
from torch.nn.parameter import is_lazy
from torch.nn.utils import parametrize, prune
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from invenc import nn
from invenc._tensors import Shape
from invenc.analysis import WeightView, weight_views
from invenc.inspection.sources import VECTOR, Found, Geometry, Skipped, Source, bare, held_tensors, turned
from invenc.models import Encoder
from invenc.nn.layers.elementwise import Scaling

Sizes = Mapping[str, Shape]
"""The shape of the last input that each convolution met, by the layer's name."""
HOOKS = WeightNorm, SpectralNorm, prune.BasePruningMethod
"""Torch's older parametrisations, which compute the weight just before each call."""
ASSUMED_SIDE = 16
WHOLE = "A kernel that invenc derives from its parameters can reach across the image, and is taken at the image's size."
TRANSPOSED = (
    "A transposed convolution has the singular values of the convolution that maps back, so its size is its output's."
)
NORMS = torch.nn.LayerNorm, torch.nn.RMSNorm


def _copy(module: Module) -> Module:
    """In evaluation mode, in which a spectral norm takes no step. It has none of the user's hooks."""
    memo: dict[int, Any] = {}
    for part in module.modules():
        # A tensor that a hook has computed cannot be copied while it is in the graph.
        memo |= {id(each): each.detach() for each in vars(part).values() if isinstance(each, Tensor) and each.grad_fn}
        for hooks in (part._forward_hooks, part._forward_pre_hooks):
            # A lazy layer's hook is a method of its own.
            own = (
                item for item in hooks.items() if isinstance(item[1], HOOKS) or getattr(item[1], "__self__", 0) is part
            )
            memo[id(hooks)] = type(hooks)(own)
    return copy.deepcopy(module, memo).eval()


def input_sizes(module: Module, shape: Sequence[int] | None) -> Sizes:
    """Run a copy of the module on zeros, to learn how large each convolution's input is."""
    sizes: dict[str, Shape] = {}
    if shape is None or not any(isinstance(part, _ConvNd | nn.Conv2d) for part in module.modules()):
        return sizes

    def note(name: str, layer: Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        sizes[name] = tuple((output if getattr(layer, "transposed", False) else inputs[0]).shape)

    twin, like, failure = _copy(module), next(module.parameters()), None
    for name, part in twin.named_modules():
        if isinstance(part, _ConvNd | nn.Conv2d):
            part.register_forward_hook(partial(note, name))
    for batch in ((1, *shape), tuple(shape)):
        try:
            with torch.no_grad(), torch.random.fork_rng([like.device] if like.is_cuda else []):
                twin(like.new_zeros(batch))
            return sizes
        except Exception as error:  # It is the user's code.
            failure = failure or error
    raise ValueError(
        f"The module cannot run on real zeros of shape {tuple(shape)}: {failure} Give the shape of one input, such as "
        "(3, 224, 224), or leave input_shape out."
    ) from failure


def _computed(module: Module, name: str) -> Tensor:
    """A weight that a parametrisation makes, as of now and not of the last call."""
    if parametrize.is_parametrized(module, name):
        return _copy(module.parametrizations[name])()  # type: ignore[index, arg-type]
    twin = _copy(module)
    for hook in twin._forward_pre_hooks.values():
        if isinstance(hook, HOOKS):
            hook(twin, ())
    return getattr(twin, name)


def _from_view(name: str, view: WeightView) -> Source:
    if isinstance(view.layer, Scaling):
        return Source(name, view.shape, view._whole, "diagonal")
    if isinstance(view.layer, nn.Dense):
        return Source(name, view.layer.weight.shape, view._whole)
    geometry = Geometry((view.layer.stride,) * 2, (1, 1), size=view.shape[-2:])
    notes = () if view.layer.weight.free_arrays() else (WHOLE,)
    return Source(name, view.layer.weight.shape, view._whole, "convolution", geometry, notes)


def _of_encoder(model: Encoder, prefix: str, sizes: Sizes) -> Iterator[Found]:
    yield from (_from_view(prefix + view.name, view) for view in weight_views(model))
    # The views follow the way from x to y. What predicts a variance lies beside it.
    for name, part in model.named_modules(prefix=prefix.rstrip(".")):
        if part is model.spread or name.endswith(".log_variance"):
            yield from _walk(part, f"{name}.", sizes, {})
        elif isinstance(part, nn.Bias):
            yield Skipped(f"{name}.bias", VECTOR)


def _own_tensors(module: Module) -> dict[str, Callable[[], Tensor]]:
    """Its weights, without what they are computed from."""
    hooks: list[Any] = [hook for hook in module._forward_pre_hooks.values() if isinstance(hook, HOOKS)]
    made = [getattr(hook, "name", None) or hook._tensor_name for hook in hooks]
    made += list(module.parametrizations) if parametrize.is_parametrized(module) else []  # type: ignore[arg-type]
    if isinstance(module, nn.Residual):
        made_by_block = {"inward": lambda: module.weights()[0], "outward": lambda: module.weights()[1]}
        return made_by_block | {"bias": module.bias.detach}
    plain = {name: partial(getattr, module, name) for name, each in module._parameters.items() if each is not None}
    kept = {name: read for name, read in plain.items() if name.rpartition("_")[0] not in made}
    return {**{name: partial(_computed, module, name) for name in made}, **kept}


def _described(module: Module, name: str, read: Callable[[], Tensor], size: Shape | None, is_turned: bool) -> Found:
    with suppress(Exception):  # Its reason is given when it is read again.
        if is_lazy(tensor := read()):
            return Skipped(name, "It has no values yet: a lazy layer gets them at its first call.")
        shape = tuple(tensor.shape)
        if isinstance(module, _ConvNd) and len(shape) == len(module.stride) + 2 and tensor.numel():
            geometry = Geometry(module.stride, module.dilation, module.groups, size and size[-len(module.stride) :])
            return Source(
                name, shape, read, "convolution", geometry, (TRANSPOSED,) * module.transposed, module.transposed
            )
        if isinstance(module, NORMS):
            return Skipped(name, VECTOR)
        if len(shape) == 3 and min(shape) > 1:
            return Skipped(name, "It has 3 axes, and is neither a matrix nor a convolution's kernel.")
        return bare(name, shape, read, is_turned and not isinstance(module, torch.nn.Linear))
    return Source(name, (), read)


def _walk(module: Module, prefix: str, sizes: Sizes, seen: dict[int, str], flipped: Any = ()) -> Iterator[Found]:
    size = sizes.get(prefix.rstrip("."))
    if isinstance(module, Encoder):
        yield from _of_encoder(module, prefix, sizes)
        return
    if isinstance(module, torch.jit.ScriptModule):  # Its layers no longer say what they are.
        yield from held_tensors(module.state_dict(prefix=prefix))
        return
    if hasattr(module, "_packed_params"):
        yield Skipped(f"{prefix}weight", "It is quantised.")
        return
    if isinstance(module, Scaling):
        yield _from_view(f"{prefix}scale", WeightView("", module, tuple(module.scale.shape)))
        return
    if isinstance(module, nn.Dense | nn.Conv2d):
        for decoder in range(max(1, len(module.weight.free_arrays()))):
            view = WeightView("", module, size or (ASSUMED_SIDE,) * 2, bool(decoder))
            source = _from_view(f"{prefix}{'decoder_' * decoder}weight", view)
            if source.geometry and size is None and not source.notes:
                source = replace(source, geometry=replace(source.geometry, size=None))
            yield source
    for name, read in _own_tensors(module).items():
        tensor = module._parameters.get(name)
        if tensor is not None and (first := seen.setdefault(id(tensor), prefix + name)) != prefix + name:
            yield Skipped(prefix + name, f"It is the same tensor as {first}.")
        else:
            yield _described(module, prefix + name, read, size, prefix + name in flipped)
    for name, _ in module.named_buffers(recurse=False):
        yield Skipped(prefix + name, "It is a buffer, which training does not fit.")
    for name, child in module.named_children():
        if name != "parametrizations" and not (isinstance(child, nn.Weight) and isinstance(module, nn.Linear)):
            yield from _walk(child, f"{prefix}{name}.", sizes, seen, flipped)


def module_weights(module: Module, sizes: Sizes) -> Iterator[Found]:
    """Go through a module's weights, in the order in which its layers were made."""
    shapes = {name: tuple(each.shape) for name, each in module.named_parameters() if not is_lazy(each)}
    return _walk(module, "", sizes, {}, turned(shapes))
