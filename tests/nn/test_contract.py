"""One contract for every layer."""

import copy
import functools
import inspect
import math

import pytest
import torch
from safetensors.torch import load, save
from torch.autograd import gradcheck, gradgradcheck
from torch.func import functional_call, jacfwd, jacrev
from torch.testing import assert_close

from invenc import nn
from invenc.nn.layers.non_invertible import PaddedConv2d, Rectifier

IMAGE, MATRIX = (2, 4, 6), (4, 3)
UNBOUNDED = nn.Leads | nn.DirichletSoftmax | nn.Softmax | nn.AffineCoupling


def conv(family, inputs, outputs, kernel, stride=1):
    return lambda g: nn.Conv2d(family(inputs, outputs, kernel, generator=g), stride)


# name: (builder, shape of one input, whether it is exact)
LAYERS = {
    "birelu": (lambda g: nn.BiReLU(3.0), (5,), True),
    "bielu": (lambda g: nn.BiELU(3.0), (5,), True),
    "bicelu": (lambda g: nn.BiCELU(3.0, 0.7), (5,), True),
    "birelu-learned": (lambda g: nn.BiReLU(1.5, learnable=True), (5,), True),
    "bielu-learned": (lambda g: nn.BiELU(1.5, learnable=True), (5,), True),
    "bicelu-learned": (lambda g: nn.BiCELU(1.5, learnable=True), (5,), True),
    "dirichlet-softmax": (lambda g: nn.DirichletSoftmax(5, 1.4, log=True), (5,), True),
    "bispline": (lambda g: nn.BiSpline(3.0, 7), (5,), True),
    "relu": (lambda g: Rectifier("relu"), (5,), False),
    "celu": (lambda g: Rectifier("celu", 0.7), (5,), False),
    "leads": (lambda g: nn.Leads(5), (5,), True),
    "bias": (lambda g: nn.Bias((2, 1, 1), 0.1, g), IMAGE, True),
    "diagonal": (lambda g: nn.Diagonal(MATRIX, 0.1, g), MATRIX, True),
    "separable-diagonal": (lambda g: nn.SeparableDiagonal(4, 6, 0.1, g), IMAGE, True),
    "untied-diagonal": (lambda g: nn.Untied(nn.Diagonal(5, 0.1, g)), (5,), False),
    "reshape": (lambda g: nn.Reshape(IMAGE, (8, 6)), IMAGE, True),
    "patch-split": (lambda g: nn.PatchSplit(IMAGE, 2), IMAGE, True),
    "patch-merge": (lambda g: nn.PatchMerge(IMAGE, 2), (6, 8), True),
    "tied": (lambda g: nn.Dense(nn.TiedWeight(5, 3, generator=g)), (5,), False),
    "untied": (lambda g: nn.Dense(nn.UntiedWeight(3, 5, generator=g)), (3,), False),
    **{
        f"{retraction}-{inputs}-{outputs}": (
            lambda g, a=inputs, b=outputs, r=retraction: nn.Orthogonal(a, b, r, generator=g),
            (inputs,),
            outputs >= inputs,
        )
        for retraction in ("cayley", "exp")
        for inputs, outputs in [(5, 5), (3, 5), (5, 3), (2, 10), (10, 2), (3, 40), (3, 130)]
    },
    "resolvent": (lambda g: nn.Resolvent(5, 1.1, generator=g), (5,), True),
    "resolvent-series": (lambda g: nn.Resolvent(5, 1.5, terms=4, generator=g), (5,), False),
    "patch-tied": (
        lambda g: nn.Patch(nn.TiedWeight(4, 2, generator=g), nn.TiedWeight(3, 5, generator=g)),
        MATRIX,
        False,
    ),
    "patch-untied": (
        lambda g: nn.Patch(nn.UntiedWeight(4, 5, generator=g), nn.UntiedWeight(3, 2, generator=g)),
        MATRIX,
        False,
    ),
    "patch-bounded": (
        lambda g: nn.Patch(nn.BoundedWeight(4, 3, generator=g), nn.BoundedWeight(3, 2, "exp", generator=g)),
        MATRIX,
        True,
    ),
    "patch-orthogonal": (
        lambda g: nn.Patch(nn.OrthogonalWeight(4, 4, generator=g), nn.OrthogonalWeight(3, 5, "exp", generator=g)),
        MATRIX,
        True,
    ),
    "patch-resolvent": (
        lambda g: nn.Patch(nn.ResolventWeight(4, generator=g), nn.ResolventWeight(3, generator=g)),
        MATRIX,
        True,
    ),
    "conv-zeros": (lambda g: PaddedConv2d(nn.UntiedWeight(2, 3, 3, generator=g), 2), IMAGE, False),
    "conv-tied": (conv(nn.TiedWeight, 2, 3, 3), IMAGE, False),
    "conv-even": (conv(nn.TiedWeight, 2, 5, 2), IMAGE, False),
    "conv-untied": (conv(nn.UntiedWeight, 2, 1, 3), IMAGE, False),
    "conv-strided": (conv(nn.TiedWeight, 2, 3, 3, stride=2), IMAGE, False),
    "conv-strided-untied": (conv(nn.UntiedWeight, 2, 3, 3, stride=2), IMAGE, False),
    "conv-resolvent": (lambda g: nn.ResolventConv2d(2, 3, 4 / 3, generator=g), IMAGE, True),
    "conv-resolvent-grey": (lambda g: nn.ResolventConv2d(1, 5, 1.1, generator=g), (1, 3, 5), True),
    "conv-resolvent-series": (lambda g: nn.ResolventConv2d(2, 3, terms=3, generator=g), IMAGE, False),
    **{
        f"conv-{retraction}-{channels}": (
            lambda g, r=retraction, c=channels: nn.OrthogonalConv2d(c, 3, r, generator=g),
            (channels, 4, 5),
            True,
        )
        for retraction in ("cayley", "exp")
        for channels in (1, 2)
    },
    "svd": (lambda g: nn.SVD(5, 3, generator=g), (5,), True),
    "frequency": (lambda g: nn.FrequencyConv2d(2, (4, 6), 3, init="uniform", generator=g), IMAGE, True),
    "frequency-resized": (lambda g: nn.FrequencyConv2d(1, (4, 4), 2, generator=g), (1, 5, 6), True),
    "residual": (lambda g: nn.Residual(5, 7, lam=1.2, generator=g), (5,), True),
    "residual-conv": (lambda g: nn.Residual(2, 3, 3, generator=g), IMAGE, True),
    "residual-series": (lambda g: nn.Residual(5, 7, terms=3, generator=g), (5,), False),
    "coupling": (lambda g: nn.AffineCoupling(5, 6, generator=g), (5,), True),
    "coupling-chessboard": (lambda g: nn.AffineCoupling(1, 3, 3, swap=True, generator=g), (1, 3, 5), True),
    "coupling-channels": (lambda g: nn.AffineCoupling(2, 3, 3, 1, padding="replicate", generator=g), IMAGE, True),
    "conditional": (lambda g: nn.ConditionalCoupling(5, 3, g), (5,), True),
    "split": (lambda g: nn.Split(1, 1, -3), IMAGE, False),
    "concatenate": (lambda g: nn.Concatenate(3, 2), MATRIX, True),
    "squeeze": (lambda g: nn.Squeeze(2), IMAGE, True),
    "stochastic": (lambda g: nn.Stochastic(nn.SVD(5, generator=g), nn.Diagonal(5)), (5,), True),
    "softmax": (lambda g: nn.Softmax(5, log=True), (5,), True),
    "dirichlet-learned": (lambda g: nn.DirichletSoftmax(5, 1.4, log=True, learnable=True), (5,), True),
    "sequence": (
        lambda g: nn.Sequential(
            nn.ResolventConv2d(2, generator=g), nn.BiCELU(), nn.Reshape(IMAGE, (48,)), nn.Diagonal(48, 0.1, g)
        ),
        IMAGE,
        True,
    ),
}


def test_every_exported_layer_and_weight_is_in_the_table(generator):
    """A layer must be a row by itself, and a weight must be the one that a row's layer applies."""
    layers = [build(generator) for build, _, _ in LAYERS.values()]
    covered = {type(each) for layer in layers for each in (layer, getattr(layer, "weight", None))}
    exported = [each for name in nn.__all__ if inspect.isclass(each := getattr(nn, name))]
    wanted = {kind for kind in exported if issubclass(kind, torch.nn.Module) and not inspect.isabstract(kind)}
    assert {nn.Dense, nn.TiedWeight} <= wanted
    assert wanted - covered == {nn.Ridge, nn.UNet}, "these work one way, and have a contract of their own in denoisers/"


def train(layer, shape, steps, rate):
    generator = torch.Generator().manual_seed(1)
    parameters = list(layer.parameters())
    if not parameters:
        return layer
    x = torch.randn(6, *shape, generator=generator).to(parameters[0])
    y = 3 * torch.randn(6, *layer.output_shape(shape), generator=generator).to(x)
    optimiser = torch.optim.AdamW(parameters, rate)
    for _ in range(steps):
        optimiser.zero_grad()
        ((layer(x) - y).square().mean() + (layer.inverse(y) - x).square().mean()).backward()
        optimiser.step()
    return layer


@functools.cache
def briefly_trained(build, shape):
    return train(build(torch.Generator().manual_seed(0)), shape, steps=8, rate=0.1).double()


class Backwards(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, y):
        return self.layer.inverse(y)


@pytest.mark.parametrize(("build", "shape", "exact"), LAYERS.values(), ids=LAYERS)
class TestLayer:
    @pytest.fixture
    def layer(self, build, shape, exact):
        return copy.deepcopy(briefly_trained(build, shape))

    @pytest.fixture
    def directions(self, layer, shape):
        return [
            (layer, shape, layer.lipschitz_bounds),
            (Backwards(layer), layer.output_shape(shape), layer.inverse_lipschitz_bounds),
        ]

    def test_gradients(self, directions, randn):
        for module, size, _ in directions:
            names = [name for name, _ in module.named_parameters()]
            x = randn(2, *size).requires_grad_()

            def apply(x, *values, module=module, names=names):
                return functional_call(module, dict(zip(names, values, strict=True)), x)

            values = [value.detach().clone().requires_grad_() for value in module.parameters()]
            assert gradcheck(apply, (x, *values), fast_mode=True)
            assert gradgradcheck(module, x, fast_mode=True)
            assert_close(jacfwd(module)(x[0]), jacrev(module)(x[0]))

    def test_lipschitz_bounds(self, directions, shape, randn):
        for module, size, bounds in directions:
            a, b = randn(2, 50, *size)
            ratios = (module(a) - module(b)).flatten(1).norm(dim=1) / (a - b).flatten(1).norm(dim=1)
            jacobian = torch.autograd.functional.jacobian(module, a[0]).view(-1, a[0].numel())
            extremes = torch.linalg.eigvalsh(jacobian.T @ jacobian).clamp(min=0).sqrt()
            for lower, upper in (bounds(shape), bounds()):
                assert upper < math.inf or isinstance(getattr(module, "layer", module), UNBOUNDED)
                for measured in (ratios, extremes):
                    assert lower - 1e-7 <= measured.min() <= measured.max() <= upper + 1e-7
            if isinstance(getattr(module, "layer", module), nn.Linear):
                assert bounds(shape) == pytest.approx((float(extremes[0]), float(extremes[-1])), abs=1e-6)

    @pytest.mark.parametrize("trained_in", [torch.float32, torch.float64])
    def test_round_trip_after_training_and_reloading(self, build, shape, exact, generator, randn, trained_in):
        fresh = build(generator)
        trained = train(copy.deepcopy(fresh).to(trained_in), shape, steps=40, rate=0.2)
        reloaded = build(torch.Generator().manual_seed(9)).double()
        reloaded.load_state_dict(load(save(trained.state_dict())))
        x = randn(7, *shape)
        assert_close(reloaded(x), trained(x), atol=1e-4, rtol=1e-4)
        errors = [(model.inverse(model(x)) - x).abs().max() for model in (fresh.double(), trained.double(), reloaded)]
        assert fresh.exact == exact
        assert max(errors) < 1e-10 if exact else max(errors) > 1e-6

    def test_log_determinant(self, layer, shape, randn):
        x = randn(2, *shape)
        jacobians = torch.stack([jacrev(layer)(each).reshape(-1, each.numel()) for each in x])
        if jacobians.shape[1] == jacobians.shape[2]:
            assert_close(layer.log_det(x), torch.linalg.slogdet(jacobians).logabsdet)
        else:
            with pytest.raises(ValueError, match="no determinant"):
                layer.log_det(x)

    def test_follows_the_input(self, layer, shape, randn):
        x = randn(2, 3, *shape)
        y = layer(x)
        assert y.shape == (2, 3, *layer.output_shape(shape))
        assert_close(layer(x[0, 0].numpy()), y[0, 0])
        assert_close(layer.inverse(y[0, 0].detach().numpy()), layer.inverse(y)[0, 0])
        assert_close(layer(x.float()), y.float())

    def test_stays_on_its_device(self, layer, shape):
        layer.to("meta")
        assert layer.inverse(layer(torch.empty(2, *shape, device="meta"))).is_meta

    def test_is_seeded_by_its_generator_alone(self, build, shape, exact):
        before = torch.get_rng_state()
        first, second = (build(torch.Generator().manual_seed(4)).state_dict() for _ in range(2))
        assert_close(first, second, atol=0, rtol=0)
        assert torch.equal(before, torch.get_rng_state())

    @pytest.mark.gpu
    def test_cuda_agrees(self, layer, shape, randn):
        x = randn(3, *shape)
        moved = copy.deepcopy(layer).cuda()
        assert_close(moved(x.cuda()).cpu(), layer(x))
        assert_close(moved.inverse(layer(x).cuda()).cpu(), layer.inverse(layer(x)))
