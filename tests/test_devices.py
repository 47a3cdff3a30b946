"""Every solver and analysis gives the same on a device as on the CPU."""

import contextlib
import dataclasses

import numpy as np
import pytest
import torch

from invenc import _devices, analysis, data, inspection, operators, representer, solvers, workflows
from invenc.config import OperatorConfig, ProblemConfig, RestoreConfig, RunConfig
from invenc.data.picture import Picture
from invenc.problems import Pairs
from invenc.training import Trainer
from invenc.workflows import inversion, restore
from tests.devices import PRETENDED, Pretence

SIDE = 12
OPERATORS = {
    "circular": operators.from_config("gaussian:1", (SIDE, SIDE)),
    "reflective": operators.Blur(torch.ones(3, 3) / 9, (SIDE, SIDE), "reflect"),
    "valid": operators.Blur(torch.ones(3, 3) / 9, (SIDE, SIDE), "valid"),
    "downsample": operators.from_config("downsample:2", (SIDE, SIDE)),
    "mask": operators.from_config("mask:0.5", (SIDE, SIDE)),
}
SOLVERS = {
    "pseudo-inverse": lambda op, x, y: op(solvers.pseudo_inverse(op, y).x),
    "tsvd": lambda op, x, y: solvers.tsvd(op, y, 30),
    **{rule: lambda op, x, y, rule=rule: solvers.tikhonov(op, y, rule, noise=0.05) for rule in ("gcv", "discrepancy")},
    "l-curve": lambda op, x, y: solvers.tikhonov(op, y, "lcurve"),
    "gradient": lambda op, x, y: solvers.tikhonov(op, y, 0.1, "gradient"),
    "landweber": lambda op, x, y: solvers.landweber(op, y, 5),
    "cgls": lambda op, x, y: solvers.cgls(op, y, 5),
    "tv": lambda op, x, y: solvers.total_variation(op, y, steps=5, positive=True),
    "richardson-lucy": lambda op, x, y: solvers.richardson_lucy(op, y.abs(), 5),
    "noise": lambda op, x, y: solvers.estimate_noise(y),
    "filter": lambda op, x, y: analysis.learned_filter(op.adjoint, op, y, 4),
    "l1": lambda op, x, y: representer.LpRegression(1, 0.5).fit(op, y[0]).coef_,
}
ANALYSES = {
    "score": analysis.score,
    "certificate": lambda model, pairs: analysis.certificate(model),
    "cnj": lambda model, pairs: analysis.cnj(model.inverse, pairs.y, steps=4),
    "cna": lambda model, pairs: analysis.cna(model.inverse, pairs.y, steps=3),
    "spectrum": lambda model, pairs: analysis.jacobian_spectrum(model, pairs.x[0], count=2, steps=6),
    "noise": lambda model, pairs: analysis.noise_curve(model.inverse, pairs.clean, pairs.x, [0.1]),
    "trade-off": lambda model, pairs: analysis.trade_off(model.inverse, pairs.y, pairs.x, 2),
    "map": analysis.model_map,
    "weights": lambda model, pairs: analysis.weight_views(model),
    "vectors": lambda model, pairs: analysis.jacobian_vectors(model, pairs.x[0], 2).abs(),
    "components": lambda model, pairs: analysis.principal_components(pairs.x).vectors[:2].abs(),
    "bootstrap": lambda model, pairs: analysis.bootstrap(pairs.x.flatten()),
    "fitted": lambda model, pairs: solvers.fit_inverse(pairs.x, pairs.y).tikhonov(pairs.y, 0.1),
    "neumann": lambda model, pairs: solvers.liouville_neumann(operators.from_config("box:3", (8, 8)), pairs.y, 2.0, 4),
}


def numbers(result):
    if isinstance(result, torch.Tensor):
        return result.detach().cpu().double().flatten().tolist()
    if isinstance(result, np.ndarray | float | int):
        return np.ravel(result).tolist()
    if dataclasses.is_dataclass(result):
        result = [getattr(result, field.name) for field in dataclasses.fields(result)]
    parts = result.values() if isinstance(result, dict) else result if isinstance(result, tuple | list) else ()
    return [number for part in parts for number in numbers(part)]


@pytest.fixture(params=[PRETENDED, pytest.param("cuda", marks=pytest.mark.gpu)])
def agrees(request):
    def check(compute):
        expected = numbers(compute("cpu"))
        with Pretence() if request.param == PRETENDED else contextlib.nullcontext():
            found = numbers(compute(request.param))
        assert expected
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True)

    return check


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)
def test_solvers(solve, name, agrees, generator):
    op, x = OPERATORS[name], torch.rand(2, SIDE, SIDE, generator=generator).double()
    y = operators.gaussian_noise(op(x), 0.05, 0)
    agrees(lambda device: solve(op, x.to(device), y.to(device)))


@pytest.mark.parametrize("small", [1024, 0], ids=["factored", "projected"])
@pytest.mark.parametrize("name", ["radon:5", "mri:2", "sparse"])
def test_operators_whose_y_is_no_picture(name, small, agrees, generator, monkeypatch):
    x = torch.rand(2, 6, 6, generator=generator).double()
    thin = (torch.rand(20, 36, generator=generator) - 0.8).clamp(min=0).to_sparse()
    op = operators.Matrix(thin, (6, 6)) if name == "sparse" else operators.from_config(name, (6, 6))
    if not small:
        monkeypatch.setattr("invenc.config.limits.DENSE_SIDE", 0)
        op.__dict__["_system"] = None if name != "mri:2" else op.singular_system()

    def compute(device):
        y = op(x.to(device))
        found = solvers.tikhonov(op, y, 0.01, "second-difference"), solvers.total_variation(op, y, 0.01, steps=3)
        return y, op.back_project(y), [each.x for each in found]

    agrees(compute)


@pytest.mark.parametrize("changes", [{}, {"model.family": "hybrid", "model.layer": "dense"}])
@pytest.mark.parametrize("examine", ANALYSES.values(), ids=ANALYSES)
def test_analyses(examine, changes, agrees):
    trainer = Trainer(
        RunConfig().with_values({"problem.data": "digits", "train.steps": 2, "train.device": "cpu"} | changes)
    )
    model, pairs = trainer.fit().model, trainer.problem.held_out(4)

    def compute(device):
        return examine(model.frozen().to(device, torch.float64), Pairs(*(part.double().to(device) for part in pairs)))

    agrees(compute)


def test_classical_paths(agrees, generator):
    op, x = OPERATORS["mask"], torch.rand(2, SIDE, SIDE, generator=generator).double()
    agrees(lambda device: analysis.classical_paths(op, op(x).to(device), x.to(device), 2))


@pytest.fixture
def named(monkeypatch):
    """Lets the stand-in be asked for by its name."""
    for module in (_devices, restore, inversion):
        monkeypatch.setattr(module, "choose_device", torch.device)


@pytest.mark.parametrize("operator", ["gaussian:1", "downsample:2"])
@pytest.mark.parametrize("method", ["tv", "tikhonov", "richardson-lucy:3", "prior"])
def test_restoring(method, operator, agrees, named):
    config, method = OperatorConfig.parse(operator), RestoreConfig.parse(method)
    method = method.replace(prior="ridge", rounds=2) if method.part.learned else method
    method = method.replace(lam=0.02) if "lam" not in method.unused() else method
    y = operators.gaussian_noise(operators.from_config(config, (24, 24))(data.photograph("camera", 24)[0]), 0.01, 0)
    agrees(lambda device: workflows.classical(config, method, device)(Picture(y.numpy(), "YX"), lambda _: 0)[0].pixels)


def test_restoring_by_a_model(agrees, named, generator):
    model = Trainer(RunConfig().with_values({"problem.data": "digits", "train.device": "cpu"})).start
    picture = Picture(torch.rand(20, 30, generator=generator).numpy(), "YX")
    agrees(lambda device: workflows.learned(model, device=device)(picture, lambda _: None)[0].pixels)


def test_a_study_solves_there_and_answers_on_the_cpu(agrees, named, monkeypatch):
    monkeypatch.setattr(inversion, "DEVICE_UNKNOWNS", 0)

    def compute(device):
        study = workflows.Study(ProblemConfig(), data.photograph("camera", 16).double(), device=device)
        trial, sweep = study.trial("tv", lam=0.01), study.sweep("richardson-lucy")
        assert (trial.x.is_cpu, sweep.psnr.is_cpu) == (True, True)
        assert study._path_and_value("tv", {})[0].y.device.type == torch.device(device).type
        return trial.x, trial.residual_norm, sweep.psnr

    agrees(compute)


def test_inspecting(agrees, named, generator):
    shapes = {"wide": (200, 300), "tall": (300, 270), "conv": (40, 40, 3, 3)}
    weights = {f"{name}.weight": torch.randn(shape, generator=generator) for name, shape in shapes.items()}

    def compute(device):
        report = inspection.inspect(weights, device=device)
        assert all(
            each.patterns.values.is_cpu and each.matrix.gramian.values.is_cpu for each in report.weights.values()
        )
        return report.rows, report["tall"].patterns.values

    agrees(compute)
