import time

import numpy as np
import pytest
import torch

from invenc import notebook
from invenc.config import RunConfig
from invenc.training import Trainer

TINY = RunConfig().with_values({"problem.data": "digits", "model.depth": 2, "model.width": 2, "train.steps": 6})


def same(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.allclose(*pair, atol=1e-6) for pair in pairs)


def test_the_users_trainer_learns_what_it_would_by_itself(show):
    cell = show(run := notebook.train(trainer := Trainer(TINY)))
    run.step()
    assert (run.model.progress.step, trainer.step_count, run.trainer is trainer) == (1, 1, True)
    run.play()
    assert same(run.wait(), Trainer(TINY).fit().model)
    run.play()
    assert run.model.progress.step == 6
    cell.settle()
    assert cell.tiles["Held-out PSNR of x̂ (dB)"] == f"{run.history[-1].psnr_x:.2f}"
    for title in ("Gramian G", "Leading vectors", "Inverse direction: decoding"):
        assert next(iter(cell.plots[title].table().rows))
    run.reset()
    assert [model.progress.step for model in (run.model, *run.earlier)] == [0, 6]


def test_a_control_starts_a_new_model_on_the_users_own_data_and_keeps_the_old(show, tmp_path):
    np.savez(tmp_path / "own.npz", np.random.default_rng(0).integers(0, 256, (40, 8, 8), dtype=np.uint8))
    own = {
        "problem.data": str(tmp_path / "own.npz"),
        "problem.patch": 8,
        "train.steps": 60_000,
    }  # Past the server's cap.
    cell = show(run := notebook.train(TINY.with_values(own)))
    (tmp_path / "own.npz").unlink()
    run.step()
    first = run.model
    cell.choose("model-k", "3")
    assert (run.config.model.k, run.model.progress.step, run.earlier) == (3, 0, [first])
    run.set({"model.k": TINY.model.k})
    assert (run.model.progress.step, same(run.model, first), cell.shown("model-k")) == (1, True, "2")
    with pytest.raises(ValueError, match="Start another run"):
        run.set({"problem.noise": 0.1})


def test_the_number_of_terms_changes_the_inverse_and_keeps_the_weights(show):
    cell = show(run := notebook.train(TINY.with_values({"model.family": "resolvent", "model.width": None})))
    run.step()
    exact = run.history[-1].round_trip_error
    cell.choose("model-terms", "1")
    assert (run.model.progress.step, run.history[-1].round_trip_error > 10 * exact) == (1, True)


def test_undo_passes_by_the_models_that_a_drag_began(monkeypatch):
    monkeypatch.setattr("invenc.app.state.runs.PASSING_SECONDS", 1e9)
    run = notebook.train(TINY.with_values({"train.steps": 10**6}))
    run.play()
    for k in (3, 4, 5):
        while not run.model.progress.step:
            time.sleep(0.01)
        run.set({"model.k": k})
    run.pause()
    assert [model.config.k for model in run.earlier] == [2, 3, 4]


def test_a_run_pauses_when_its_last_output_is_cleared(show):
    cell = show(run := notebook.train(TINY.with_values({"train.steps": 10**6})))
    run.play()
    cell.close()
    assert run.wait().progress.step < 10**6


def test_the_dashboard_keeps_its_settings_and_model_through_a_reload(show):
    cell = show(
        notebook.dashboard("train", {"problem.data": "digits", "problem.operator": "identity", "train.steps": 9})
    )
    cell.choose("model-k", "3")
    cell.output.display.session.encoder.step()
    cell.greet("the page after a reload")
    assert (cell.shown("model-k"), cell.output.display.session.encoder.models()[0].step) == ("3", 1)
