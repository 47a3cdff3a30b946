"""Stand-ins for a GPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from invenc._tape import Tape

# On CUDA these read a value or a status back, or have a result whose size depends on the values.
WAITING = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique2", "bincount", "_linalg_check_errors"}
WAITING |= {"_linalg_eigh", "_linalg_svd", "linalg_eig", "linalg_matrix_exp", "linalg_lstsq", "linalg_pinv"}


class NoWaiting(TorchDispatchMode):
    """Fails on whatever would make the processor wait, or mix devices, were `meta` a GPU."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        remote = any(each.is_meta for each in tensors)
        assert not (remote and name in WAITING), f"{name} waits for the device"
        if name == "_to_copy" and not remote and kwargs.get("device") == torch.device("meta"):
            assert kwargs.get("non_blocking"), "a blocking copy waits for the device"
        else:
            assert not (remote and any(each.is_cpu and each.ndim for each in tensors)), f"{name} mixes devices"
        return func(*args, **kwargs)


PRETENDED = "meta:1"  # Apart from the plain one, since tables are kept for each device.


class _Held(torch.Tensor):
    """Says that it is on `meta`, but has values."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        held = cls._make_wrapper_subclass(cls, values.shape, values.stride(), dtype=values.dtype, device=PRETENDED)
        torch._C._set_conj(held, values.is_conj())
        torch._C._set_neg(held, values.is_neg())
        held.held = values
        return held

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return Pretence.__torch_dispatch__(None, func, types, args, kwargs)


class Pretence(TorchDispatchMode):
    """Makes `meta` a device that computes, and that like CUDA refuses stray CPU tensors and NumPy."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.overloadpacket.__name__
        checked = args[:1] + args[2:] if name.strip("_").startswith("index") and isinstance(args[1], list) else args
        tensors = [each for each in tree_leaves((checked, kwargs)) if isinstance(each, torch.Tensor)]
        remote = any(each.is_meta for each in tensors)
        if name != "copy_":
            assert not (remote and any(each.is_cpu and each.ndim for each in tensors)), f"{name} mixes devices"
        if kwargs.get("device"):
            remote, kwargs["device"] = kwargs["device"].type == "meta", torch.device("cpu")
        assert not (remote and kwargs.get("generator")), f"{name} has a CPU generator"
        result = func(
            *tree_map_only(_Held, lambda each: each.held, args), **tree_map_only(_Held, lambda each: each.held, kwargs)
        )
        if name.endswith("_") and not name.endswith("__"):
            return args[0]
        return tree_map_only(torch.Tensor, _Held, result) if remote else result


class Repeated:
    """Stands in for a CUDA graph: later calls do the first call's work again, on the buffers that were recorded."""

    failure = None

    def __init__(self, device):
        self._tape = self._work = None

    def __call__(self, work):
        if self._tape is None:
            self._tape, self._work, self._makers = Tape(), work, []
            take = self._tape.take
            self._tape.take = lambda make, like: self._makers.append(make) or take(make, like)
            with self._tape.rehearsed():
                work()
            del self._tape.take
            return
        self._tape._makers = self._makers
        self._tape.refill()
        self._tape._makers = []
        with self._tape.recorded():
            self._work()
