"""What was written against, or saved by, a release keeps working. `version1` was recorded from commit e139d89."""

import json
import pkgutil
import shutil
from pathlib import Path

import pytest
import safetensors.torch
from torch.testing import assert_close

import invenc
from invenc import config, experiments, problems, workflows
from invenc.app.state.settings import from_query, value_at
from invenc.training import Trainer
from tests.cli.conftest import run  # noqa: F401
from tests.compatibility import surface

RELEASE = Path(__file__).parent / "version1"
MODELS = sorted(path.stem for path in RELEASE.glob("models/*"))


def recorded(name):
    return json.loads((RELEASE / f"{name}.json").read_bytes())


def broken_calls(old, new):
    """The ways in which a call that suited the `old` arguments could fail, or mean something else, with the `new`."""
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        now = by_name.pop(name, None)
        if now is None or (kind != "KEYWORD_ONLY" and now[:2] != (place, kind)) or default not in ([], now[2]):
            yield name
    yield from (name for name, (_, kind, default) in by_name.items() if not default and not kind.startswith("VAR"))


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        (lambda x, lam=1, more=2: 0, []),
        (lambda x, weight=1: 0, ["lam"]),
        (lambda x, lam=2: 0, ["lam"]),
        (lambda x, more=2, lam=1: 0, ["lam"]),
        (lambda x, lam=1, *, more: 0, ["more"]),
    ],
)
def test_the_check_of_arguments_sees_a_break(new, broken):
    assert list(broken_calls(surface.arguments(lambda x, lam=1: 0), surface.arguments(new))) == broken


def test_names_and_arguments_are_kept():
    now, then = surface.names(), recorded("names")
    assert then.keys() - now.keys() == set()
    broken = {path: list(broken_calls(old, now[path] or [])) for path, old in then.items() if old is not None}
    assert {path: names for path, names in broken.items() if names} == {}


def test_flags_are_kept():
    now = surface.flags()
    assert [(name, flag) for name, flags in recorded("flags").items() for flag in flags if flag not in now[name]] == []


@pytest.mark.parametrize(("name", "defaults"), recorded("defaults").items())
def test_settings_keep_their_names_and_defaults(name, defaults):
    kind = pkgutil.resolve_name(f"invenc.config:{name}")
    assert kind(**defaults) == kind()
    assert all(getattr(kind(), field) == getattr(kind(**defaults), field) for field in defaults)


def test_addresses_mean_the_same():
    for path, values in recorded("addresses").items():
        for text, value in values.items():
            settings, refused = from_query({path: text})
            assert not refused
            assert value_at(settings, path) == value


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_with_the_same_outputs(name):
    model = invenc.load(RELEASE / "models" / f"{name}.safetensors")
    saved = safetensors.torch.load_file(RELEASE / "outputs.safetensors")
    assert_close(model(saved[f"{name}.x"]), saved[f"{name}.forward"], atol=1e-4, rtol=1e-4)
    assert_close(model.inverse(saved[f"{name}.forward"]), saved[f"{name}.inverse"], atol=1e-4, rtol=1e-4)


def test_a_deep_bounded_model_now_trains_to_more_than_it_did():
    """Its activations distorted its least-squares start."""
    trainer = Trainer((released := invenc.load(RELEASE / "models" / "bounded.safetensors")).run)
    assert trainer.fit().latest.psnr_x > invenc.analysis.score(released, trainer.watched).psnr_x + 1


@pytest.mark.parametrize("name", [name for name in MODELS if name != "bounded"])
def test_the_same_seed_trains_the_same_model(name):
    """Adam turns a gradient that is only rounding into a whole step, so outputs are compared, not weights."""
    model = Trainer(invenc.load(RELEASE / "models" / f"{name}.safetensors").run).fit().model
    saved = safetensors.torch.load_file(RELEASE / "outputs.safetensors")
    assert_close(model(saved[f"{name}.x"]), saved[f"{name}.forward"], atol=2e-3, rtol=2e-3)


def test_a_toml_file_describes_the_same_run():
    assert config.read_config(RELEASE / "run.toml") == invenc.load(RELEASE / "finished").run


def test_a_run_folder_gets_the_same_scores(run):  # noqa: F811
    scores = json.loads(run(f"evaluate {RELEASE / 'finished'} --json")[1])
    saved = recorded("finished/run")["scores"]
    assert {name: scores[name] for name in saved} == pytest.approx(saved, rel=1e-3)


def test_an_unfinished_run_resumes_to_the_same_weights(run, tmp_path):  # noqa: F811
    shutil.copytree(RELEASE / "unfinished", tmp_path / "run")
    assert run(f"train {RELEASE / 'run.toml'} --resume --out run")[0] == 0
    ours, theirs, before = (
        invenc.load(each).state_dict() for each in (tmp_path / "run", RELEASE / "finished", RELEASE / "unfinished")
    )
    assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    assert max((theirs[name] - before[name]).abs().max() for name in theirs) > 1e-3


def test_a_sweep_folder_reads_the_same_and_has_nothing_left_to_do(tmp_path):
    shutil.copytree(RELEASE / "sweep", tmp_path / "sweep")
    results = experiments.read_results(tmp_path / "sweep")
    assert {each.name for each in results} == recorded("results").keys()
    for each in results:  # A later release may have more settings.
        settings, scores, status = recorded("results")[each.name]
        assert (each.settings | settings, each.scores, each.status) == (each.settings, scores, status)
    assert [invenc.load(each.folder).config.family for each in results].count("resolvent") == 2
    assert list(experiments.Sweep(experiments.read_grid(RELEASE / "sweep.toml"), tmp_path / "sweep").pending) == []


@pytest.mark.parametrize(("spec", "scores"), recorded("classical").items())
def test_classical_methods_get_the_same_scores(spec, scores):
    problem = config.ProblemConfig(data="digits", operator=spec)
    study, digits = workflows.Study(problem, invenc.data.photograph("camera", 64)), problems.Problem(problem)
    ours = [study.psnr_input, study.with_weight(0.02).psnr, study.with_variation(0.003).psnr]
    tuned, scores = problems.baselines(digits, digits.held_out(32)), list(scores)
    if spec.endswith("reflect"):  # Version 1 stopped 0.06 dB short of the minimum.
        exact = invenc.solvers.total_variation(study.operator, study.y, 0.003, steps=3000, tolerance=1e-5)
        scores[2] = invenc.metrics.psnr(exact.x, study.truth)
    assert [*ours, *tuned[:2]] == pytest.approx(scores[:5], rel=1e-3)
    if not spec.startswith(("downsample", "mask")):  # For these it tried 14 values of λ, and many score alike.
        assert tuned.lam == pytest.approx(scores[5], rel=1e-3)
