import copy
import io
import pickle

import pytest
import torch
from torch.optim import lr_scheduler
from torch.testing import assert_close

from invenc import metrics
from invenc.training import Optimiser

SHAPES = (3, 2, 2, 2), (4, 3), (5,), ()


@pytest.fixture
def weights(randn):
    return [randn(shape).requires_grad_() for shape in SHAPES]


def parameters_of(optimiser):
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]


def descend(optimiser, steps, schedule=None):
    """The second parameter has no gradient at every third step."""
    for step in range(steps):
        optimiser.zero_grad()
        live = [each for index, each in enumerate(parameters_of(optimiser)) if index != 1 or step % 3]
        sum((each.flatten().cumsum(0) - 1).pow(4).sum() for each in live).backward()
        optimiser.step()
        if schedule:
            schedule.step()
    return parameters_of(optimiser)


@pytest.mark.parametrize(
    "schedule",
    [
        lambda optimiser: None,
        lambda optimiser: lr_scheduler.StepLR(optimiser, 7, 0.5),
        lambda optimiser: lr_scheduler.OneCycleLR(optimiser, [0.1, 0.2], 31),
    ],
)
def test_unrotated_it_is_torchs_adam(weights, schedule):
    def trained(kind, **options):
        *first, late = copy.deepcopy(weights)
        optimiser = kind(first, lr=0.05, **options)
        optimiser.add_param_group({"params": late, "lr": 0.01, "betas": (0.5, 0.9), "eps": 1e-2})
        return descend(optimiser, 30, schedule(optimiser))

    assert_close(trained(Optimiser, rotated=False), trained(torch.optim.Adam))


def test_only_a_rotated_groups_matrices_and_kernels_leave_adams_path(weights):
    ours, theirs = copy.deepcopy(weights), copy.deepcopy(weights)
    descend(Optimiser([{"params": ours[:1], "rotated": False}, {"params": ours[1:]}], lr=0.05), 10)
    descend(torch.optim.Adam(theirs, 0.05), 10)
    assert list(map(torch.allclose, ours, theirs)) == [True, False, True, True]


def through_a_file(optimiser):
    torch.save(optimiser.state_dict(), file := io.BytesIO())
    fresh = Optimiser(copy.deepcopy(parameters_of(optimiser)), rotated=False)
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    return fresh


@pytest.mark.parametrize("copied", [through_a_file, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_in_the_same_way(weights, copied):
    descend(optimiser := Optimiser(weights, lr=0.05), 8)
    assert_close(descend(copied(optimiser), 15), descend(optimiser, 15), rtol=0, atol=0)


def test_a_closure_gives_the_gradient_and_the_loss():
    weight, frozen = torch.tensor([3.0], requires_grad=True), torch.ones(2, 2)
    optimiser = Optimiser([weight, frozen], lr=0.5)

    def closure():
        (loss := weight.square().sum()).backward()
        return loss

    assert optimiser.step(closure).item() == 9
    assert weight.item() == pytest.approx(2.5)  # Adam's first step is the rate.
    assert frozen not in optimiser.state
    optimiser.zero_grad(set_to_none=False)
    assert weight.grad.tolist() == [0]


@pytest.mark.parametrize("options", [{"lr": -1}, {"lr": float("nan")}, {"betas": (0.9, 1)}, {"eps": -1}])
def test_wrong_options_are_refused(weights, options):
    with pytest.raises(ValueError, match="must be 0 or more"):
        Optimiser(weights, **options)


def test_soap_solves_a_correlated_problem_that_adam_cannot(randn):
    mixing = torch.linalg.qr(randn(12, 12)).Q * torch.logspace(0, -2, 12)
    target, errors = randn(12, 12), []
    for rotated in (False, True):
        weight = torch.zeros(12, 12, dtype=torch.float64, requires_grad=True)
        optimiser = Optimiser([weight], lr=0.1, rotated=rotated)
        schedule = lr_scheduler.LinearLR(optimiser, 1, 0, 300)
        for _ in range(300):
            optimiser.zero_grad()
            ((weight - target) @ mixing).square().sum().backward()
            optimiser.step()
            schedule.step()
        errors.append(metrics.relative_error(weight, target))
    assert errors[1] < 0.1 * errors[0]


def test_soap_takes_no_huge_step_when_its_basis_turns():
    weight = torch.zeros(4, 4, requires_grad=True)
    optimiser = Optimiser([weight], lr=1.0)
    for taken in range(60):  # One direction after another takes the lead, and the others have no gradient.
        before, weight.grad = weight.detach().clone(), torch.zeros(4, 4)
        weight.grad[taken // 15, taken // 15] = 2.0 ** (taken // 15)
        optimiser.step()
        assert (weight - before).abs().max() < 4


@pytest.mark.parametrize("shape", [(6, 6), (3, 12), (4, 1, 3, 3)])
def test_soaps_first_steps_do_not_depend_on_rounding(shape, randn):
    gradients, moved = randn(3, *shape), []
    for dtype in (torch.float32, torch.float64):
        optimiser = Optimiser([weight := torch.zeros(shape, dtype=dtype, requires_grad=True)], lr=1.0)
        for gradient in gradients:
            weight.grad = gradient.to(dtype)
            optimiser.step()
        moved.append(weight.detach().double())
    assert metrics.relative_error(*moved) < 0.03


def test_adam_follows_a_parameters_strides(randn):
    start, gradients = randn(2, 3, 4, 5).permute(3, 1, 0, 2), randn(3, 5, 3, 2, 4)
    ours, theirs = start.clone().requires_grad_(), start.contiguous().requires_grad_()
    optimiser, reference = Optimiser([ours], 0.1, rotated=False), torch.optim.Adam([theirs], 0.1)
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        optimiser.step()
        reference.step()
    assert not ours.is_contiguous()
    assert_close(ours, theirs)
