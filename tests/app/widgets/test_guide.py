"""What each scenario tells the visitor to watch does happen."""

import pytest
from playwright.sync_api import expect

from invenc import analysis, problems, workflows
from invenc.app.pages.regularise import _study_for
from invenc.app.state.run_configs import encoder_configs
from invenc.app.state.settings import from_query
from invenc.app.widgets.guide import scenario_query
from invenc.config import PRESETS, ProblemConfig
from invenc.config.scenarios import SCENARIOS
from invenc.data import photograph
from invenc.training import Trainer
from invenc.workflows import Study


def settings(key, changes=None):
    config, refused = from_query(scenario_query(key))
    assert refused == []
    return config.with_values(changes or {})


def trainer(key, changes=None):
    return Trainer(*encoder_configs(settings(key, changes)))


def psnr(key, changes=None):
    study, chosen = _study_for(settings(key, changes))
    return study.trial(chosen.method, **chosen.arguments(chosen.part)).psnr - study.psnr_input


def test_noise_explodes_until_lambda_is_raised_and_then_the_image_goes_soft():
    least, best, most = (psnr("noise", {"regularise.lam": lam}) for lam in (settings("noise").regularise.lam, 0.01, 1))
    assert max(least, most) < -10 < 0 < best


def test_real_edges_ring_until_the_border_is_solved_for():
    assert psnr("edges") < 0 < 2 < psnr("edges", {"regularise.unobserved": True})


def test_the_inverse_crime_flatters_and_solving_for_the_border_mends_it():
    def best(edges, unobserved=False):
        study = Study(
            ProblemConfig(operator="motion:9:30", edges=edges), photograph("camera", 96), unobserved=unobserved
        )
        return study.with_variation(study.variation.chosen("gcv")).psnr, float(study.variation.psnr.max())

    crime, honest, mended = best("assumed"), best("real"), best("real", True)
    assert honest[1] + 3 < min(crime[1], mended[1])
    assert crime[0] > crime[1] - 1, "GCV picks nearly the best λ"


@pytest.mark.thorough
def test_no_lambda_makes_up_for_a_limited_angle():
    limited, full = (_study_for(settings("wedge", {"problem.operator.span": span}))[0] for span in (90, 180))
    lam = settings("wedge").regularise.lam
    assert limited.sweep("tikhonov").psnr.max() + 2 < full.trial("tikhonov", lam=lam).psnr


def test_the_sparse_norms_keep_few_atoms():
    fits = workflows.fit_all(settings("sparse").representer)
    assert len(fits.rkhs.coef_) == len(fits.smooth.knots_) == len(fits.x) == 14
    assert max(len(fits.sparse.coef_), len(fits.spline.knots_)) <= 5


def test_tied_weights_turn_orthogonal():
    run = trainer("orthogonal").fit()
    [before], [after] = map(analysis.weight_views, (run.start, run.model))
    assert before.reid() > 0.5
    assert (after.singular_values - 1).abs().max() < 0.02


def test_a_short_series_breaks_the_inverse():
    first, last = (run := trainer("series")).fit().history
    run.set_terms(64)
    assert last.round_trip_error > 100 * max(first.round_trip_error, run.snapshot().latest.round_trip_error)


def test_noise_makes_the_exact_inverse_ten_times_steadier():
    exact, steady = (
        analysis.Assessment((run := trainer("fragile", {"problem.noise": noise})).start, run.problem)
        for noise in (0, 0.01)
    )
    assert exact.trade_off.quality > 80
    assert exact.cnj().mean > 10 * steady.cnj().mean


@pytest.mark.thorough
def test_the_flow_is_the_preset_and_passes_total_variation():
    run = trainer("passing")
    assert run.config == PRESETS["deblur-best"]
    last = run.fit().latest
    assert last.psnr_x > problems.baselines(run.problem, run.watched).psnr_tv + 0.3
    assert (last.round_trip_error < 1e-5, last.psnr_y > 45) == (True, True)


@pytest.mark.browser
@pytest.mark.thorough
def test_one_click_sets_a_scenario_up_and_trains(visit):
    tab = visit()
    link = tab.page.get_by_role("link", name=SCENARIOS["series"].title)
    tab.data("Reconstruction x̂/image")
    assert link.get_attribute("href").startswith("?guide=series&page=train")
    link.click()
    tab.wait_for_text(SCENARIOS["series"].watch)
    tab.wait_for_text("Finished at step 300")
    assert "guide=series" in tab.query()
    tab.press("Close the guide")
    expect(link).to_be_hidden()
    tab.press("Guide")
    expect(link).to_be_visible()
