"""The reasons that are given for a rule's bad choice, checked against numbers that are found another way."""

import re
from dataclasses import replace

import pytest
import torch

from invenc import data, metrics, solvers
from invenc.config import ProblemConfig
from invenc.config.parts.methods import METHODS, RULES
from invenc.workflows import Study, rule_remarks
from invenc.workflows.rule_remarks import remark_on

IDENTITY = {"penalty": "identity"}


def study_of(operator, noise, photo="camera", **more):
    return Study(ProblemConfig(operator=operator, noise=noise, **more), data.photograph(photo, 64))


def weights_in(remark):
    """The chosen λ and the best."""
    return [float(each) for each in re.findall(r"λ = ([\d.e-]+)", remark.text)]


@pytest.mark.parametrize(
    ("problem", "method", "settings", "rule", "reason"),
    [
        (("gaussian", 0.03), "tsvd", {}, "lcurve", "The corner comes late"),
        (("shaw", 0.05), "tikhonov", {}, "lcurve", "The corner comes early"),
        (("motion", 0.01), "richardson-lucy", {}, "lcurve", "no clear corner"),
        (("identity", 0.001), "tsvd", {}, "gcv", "no residual to judge it by"),
        (("identity", 0.05), "tikhonov", {}, "gcv", "has no minimum"),
        (("identity", 0.01), "tikhonov", {}, "discrepancy", "fitting some noise too"),
        (("gaussian", 0.0), "tsvd", {}, "discrepancy", "No value brings the residual down"),
    ],
)
def test_a_bad_choice_gets_its_own_reason(problem, method, settings, rule, reason):
    remark = remark_on(study_of(*problem), METHODS[method], settings, rule)
    assert remark.failed
    assert reason in remark.text


def test_a_late_corner_is_described_by_the_solutions_themselves():
    study = study_of("gaussian", 0.03)
    remark = remark_on(study, METHODS["tikhonov"], IDENTITY, "lcurve")
    chosen, best = (solvers.tikhonov(study.operator, study.y, lam).x for lam in weights_in(remark))
    assert f"scores {metrics.psnr(chosen, study.truth):.2f} dB" in remark.text
    assert f"gives {metrics.psnr(best, study.truth):.2f} dB" in remark.text
    assert f"the size by only {chosen.norm() / best.norm() - 1:.0%}" in remark.text


def test_cross_validation_does_predict_y_better_where_that_is_the_reason():
    study = study_of("gaussian", 0.03)
    remark = remark_on(study, METHODS["tikhonov"], IDENTITY, "gcv")
    assert "least error in y, not in x" in remark.text
    chosen, best = (solvers.tikhonov(study.operator, study.y, lam).x - study.truth for lam in weights_in(remark))
    assert chosen.norm() > best.norm()
    assert study.operator(chosen).norm() < study.operator(best).norm()


def test_a_falling_estimate_of_the_degrees_of_freedom_is_named(monkeypatch):
    """CGLS gives such estimates once rounding takes over, at steps that differ between processors. So we plant one."""
    study = study_of("gaussian", 0.03)
    sweep = study.sweep("tikhonov", **IDENTITY)
    freedom = sweep.curve.freedom.clone()
    late = int((freedom > 0.9 * freedom.max()).nonzero()[0])
    freedom[late] = -50_000
    curve = replace(sweep.curve, freedom=freedom)
    planted = replace(sweep, curve=curve, choices={"gcv": curve.choose("gcv", study.noise)})
    monkeypatch.setattr(study, "sweep", lambda *_, **__: planted)
    text, failed = remark_on(study, METHODS["tikhonov"], IDENTITY, "gcv")
    assert failed
    assert text.endswith(f"the estimate falls from {freedom[late - 1]:,.0f} to -50,000.")


def test_a_flat_minimum_is_named(monkeypatch):
    monkeypatch.setattr(rule_remarks, "TOLERATED_LOSS", 0.3)
    assert "minimum is flat" in remark_on(study_of("gaussian", 0.05), METHODS["tsvd"], {}, "gcv").text


def test_the_edges_are_blamed_only_if_the_rule_works_without_them():
    real, crime = study_of("gaussian", 0.01, edges="real"), study_of("gaussian", 0.01)
    assert "wrong edges" in remark_on(real, METHODS["tikhonov"], {}, "gcv", lambda: crime).text
    assert "wrong edges" not in remark_on(real, METHODS["tikhonov"], {}, "gcv", lambda: real).text


@pytest.mark.parametrize("rule", RULES)
def test_a_good_choice_gets_no_remark(rule):
    assert remark_on(study_of("gaussian", 0.01), METHODS["tikhonov"], {}, rule) is None


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("operator", "method"), [("mask", "cgls"), ("downsample", "richardson-lucy")])
def test_there_is_nothing_to_choose_where_every_value_gives_one_solution(operator, method, rule):
    study = study_of(operator, 0.01)
    torch.testing.assert_close(study.trial(method, steps=1).x, study.trial(method, steps=200).x, atol=1e-4, rtol=0)
    text, failed = remark_on(study, METHODS[method], {}, rule)
    assert ("nothing to choose" in text, failed) == (True, False)


def test_the_rule_is_not_blamed_for_a_method_that_cannot_beat_the_measurement():
    text, failed = remark_on(study_of("box", 0.05), METHODS["tikhonov"], IDENTITY, "discrepancy")
    assert ("not to blame" in text, failed) == (True, False)
