import pytest
import torch

from invenc import analysis, metrics, operators, register
from invenc.analysis.assessment import probed
from invenc.config import PRESETS, RunConfig
from invenc.problems import Problem
from invenc.training import Trainer
from invenc.training.trainer import plan_for
from invenc.workflows.evaluate import evaluate

SMALL = RunConfig().with_values({"problem.data": "digits", "model.depth": 2, "model.width": 2, "train.steps": 3})
ALWAYS = {"psnr_x", "psnr_y", "round_trip_error", "images", "parameters"}


def test_scores_are_the_metrics_and_costly_ones_come_on_request():
    trainer = Trainer(SMALL)
    last, problem = trainer.fit(), trainer.problem
    model, (x, y, clean) = last.model, problem.held_out(64)
    assert analysis.score_model(model, problem, 64, ssim=False).keys() == ALWAYS
    scores = analysis.score_model(model, problem, 64, baselines=True, stability=True)
    assert scores.keys() - ALWAYS == {"ssim_x", "psnr_input", "psnr_tikhonov", "psnr_tv", "cnj", "largest_gain"}
    wanted = analysis.Scores(
        metrics.psnr(model.inverse(y), x),
        metrics.ssim(model.inverse(y), x),
        metrics.psnr(model(x), clean),
        metrics.relative_error(model.inverse(model(x)), x),
    )
    assert [scores[name] for name in wanted._fields] == pytest.approx(wanted)
    assert analysis.score(model, problem.held_out(64)) == pytest.approx(wanted)
    assert last.latest[3:6] == pytest.approx([wanted.psnr_x, wanted.psnr_y, wanted.round_trip_error])
    assert scores["psnr_input"] == pytest.approx(metrics.psnr(y, x))
    jacobians = (torch.autograd.functional.jacobian(model.inverse, each).view(64, 64) for each in y[::4, None])
    assert scores["largest_gain"] == pytest.approx(max(float(torch.linalg.norm(j, 2)) for j in jacobians), rel=1e-2)
    with pytest.raises(ValueError, match="a problem or pairs"):
        analysis.score_model(model, None)


def test_an_untrained_decoder_is_not_reported():
    trainer = Trainer(PRESETS["classify"].with_values({"train.steps": 3}))
    model, (x, labels) = trainer.fit().model, trainer.problem.held_out_labelled()
    scores = analysis.score_model(model, trainer.problem)
    assert [scores[name] for name in analysis.Scores._fields] == 4 * [None]
    assert scores["accuracy"] == pytest.approx(float((model.classify(x).argmax(1) == labels).float().mean()))
    assert analysis.score(model, trainer.watched).psnr_x == trainer.history[-1].psnr_x


@pytest.mark.parametrize(("layer", "y_shape"), [("conv", (1, 8, 8)), ("dense", (1, 5, 9))])
def test_a_measurement_that_is_no_picture_is_back_projected_for_layers_that_need_one(layer, y_shape, randn):
    scramble = operators.Matrix(randn(45, 64) / 8, (8, 8), (5, 9))
    register.operator("scramble")(lambda shape: scramble)
    config = SMALL.with_values({"problem.operator": "scramble", "model.layer": layer})
    model, plain = Trainer(config).fit().model, Problem(config.problem)
    assert model.y_shape == plan_for(config, plain).y_shape == y_shape
    x, y, _ = plain.held_out()
    scores = evaluate(model)
    assert scores["psnr_x"] == pytest.approx(
        metrics.psnr(model.inverse(scramble.back_project(y) if layer == "conv" else y), x)
    )
    assert scores["psnr_input"] == pytest.approx(metrics.psnr(scramble.back_project(y), x))
    judged = analysis.Assessment(model, plain, len(x))
    assert judged.trade_off.quality == pytest.approx(scores["psnr_x"])
    assert not judged.why_no_filter
    decoder = (lambda y: model.inverse(scramble.back_project(y))) if layer == "conv" else model.inverse
    system, (_, found) = scramble.singular_system(), judged.learned_filter
    at = probed(y)
    moved = torch.autograd.functional.jvp(decoder, at, system.left_vector(0).float().expand_as(at))[1]
    assert found[0] == pytest.approx(float(system.values[0] * system.project(moved)[..., 0].mean()), rel=1e-3)
