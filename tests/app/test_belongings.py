"""A tab's uploads, its place on the shelf, and what it exports."""

import csv
import gc
import threading

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from invenc import models
from invenc.app.server.scratch_files import Files, plain_name
from invenc.app.server.session_cache import SessionCache
from invenc.app.state import datasets, restore_jobs
from invenc.app.state.session import Session
from invenc.app.state.settings import DEFAULTS, to_query
from invenc.app.widgets import upload_handlers
from invenc.config import ModelConfig, OperatorConfig, ProblemConfig, RestoreConfig, RunConfig, limits
from invenc.config.dashboard import RegulariseConfig
from invenc.data import photograph
from invenc.data.picture import Picture
from invenc.experiments import choose
from invenc.models.files import ModelHeader, write_tensors
from invenc.plots.images import MatrixPlot
from invenc.training import Trainer
from invenc.workflows import Study, scripts

SHORT = {"problem.data": "digits", "train.steps": 5}


@given(st.text(st.sampled_from("../\\:\0 aø\ud800\n"), max_size=300))
def test_an_uploads_name_stays_in_its_folder(name):
    files = Files([name])
    files.paths[0].write_bytes(b"1")
    assert list(files.folder.iterdir()) == files.paths
    assert not plain_name(name).startswith(".")


def test_uploads_end_with_their_tab_and_errors_hide_the_servers_paths():
    session, files = Session(DEFAULTS), Files(["set.npz"])
    files.paths[0].write_text("junk")
    with pytest.raises(ValueError, match=r"^set\.npz is not a readable"):
        upload_handlers.dataset(session, files)
    np.savez(files.paths[0], np.zeros((4, 3, 9, 9)))
    upload_handlers.dataset(session, files)()
    key, folder = session.settings["problem.data"], files.folder
    assert datasets.problem_for(session.settings.config.problem).x_shape == (1, 9, 9)
    session.close()
    del files
    gc.collect()
    assert not folder.exists()
    with pytest.raises(ValueError, match="upload has ended"):
        datasets.find(key)


def test_a_models_header_cannot_name_a_path_or_allocate():
    session, files = Session(DEFAULTS), Files(["model.safetensors"])
    model = models.Encoder(ModelConfig(width=3), (1, 16, 16), (1, 16, 16))
    model.run = RunConfig(problem=ProblemConfig(data="/etc", measured="/root"), model=model.config)
    models.save(model, files.paths[0])
    upload_handlers.trained_model(session, files)()
    assert session.settings.config.problem == ProblemConfig(patch=16)
    for config, side in ((ModelConfig(layer="dense", depth=1), 50), (ModelConfig(width=1, diagonal="full"), 3000)):
        header = ModelHeader(model=config, x_shape=(1, side, side), y_shape=None, run=None)
        write_tensors(files.paths[0], "model", header, model.state_dict())
        with pytest.raises(ValueError, match="not those of the model"):
            upload_handlers.restoring_model(session, files)


@pytest.fixture
def trained(wait):
    def make():
        session = Session(DEFAULTS.with_values(SHORT))
        session.encoder.toggle()
        wait(lambda: session.encoder.frame.state == "finished")
        return session

    return make


def test_a_reload_keeps_a_model_only_for_its_own_settings(trained):
    for changes, kept in (({"page": "weights"}, True), ({"model.k": 3}, False)):
        config = DEFAULTS.with_values(SHORT | changes)
        session = Session(config)
        assert session.take_over(trained(), dict(part.split("=") for part in to_query(config).split("&"))) == ""
        assert (session.encoder.frame.state == "finished") == kept


def test_the_shelf_keeps_the_newest_that_fit_for_a_time(trained):
    sessions = [trained() for _ in range(3)]
    shelf = SessionCache(capacity=sum((sessions[0].memory() | sessions[1].memory()).values()))
    tokens = [shelf.add(session) for session in (*sessions, Session(DEFAULTS))]
    for token in tokens:
        shelf.leave(token)
    assert [shelf.take(tokens[index]) for index in (0, 1, 1, 3)] == [None, sessions[1], None, None]
    assert not sessions[0].memory()
    shelf.seconds = 0
    shelf.tidy()
    assert shelf.take(tokens[2]) is None


def test_runs_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "LIVE_RUNS", 1)
    first, second = (Session(DEFAULTS.with_values(SHORT | {"train.steps": 50_000})) for _ in range(2))
    first.encoder.toggle()
    with pytest.raises(ValueError, match="its limit"):
        second.encoder.toggle()
    first.close()
    second.encoder.toggle()
    assert second.encoder.playing
    second.close()


def test_restorations_queue_up_to_a_limit_and_can_be_cancelled(wait):
    gate = threading.Event()

    def restorer(picture, progress):
        gate.wait()
        progress(1)
        return picture, "unchanged"

    def job():
        original = restore_jobs.Original("a.npy", lambda: Picture(np.eye(3), "YX"))
        return restore_jobs.Job([original], restorer, None, lambda: None)

    jobs = [job() for _ in range(limits.LIVE_RESTORES)]
    try:
        with pytest.raises(ValueError, match="Try again"):
            job()
        wait(lambda: jobs[0].state == "running")
        for each in jobs[:2]:
            each.cancel()
        jobs.append(job())
    finally:
        gate.set()
    wait(lambda: not any(each.busy for each in jobs))
    assert [each.state for each in jobs] == ["stopped"] * 2 + ["done"] * 3
    assert (np.load(jobs[-1].result) == np.eye(3)).all()


def executed(script):
    exec(script, names := {})
    return names


@pytest.mark.parametrize(("method", "call", "value"), [("tikhonov", "weight", 0.02), ("tv", "variation", 0.003)])
def test_the_regularise_script_repeats_the_score(method, call, value):
    problem = ProblemConfig(operator="motion:5:10", edges="real", noise_kind="poisson")
    chosen = RegulariseConfig(photo="coins", size=64, method=method, unobserved=True)
    shown = getattr(Study(problem, photograph("coins", 64), unobserved=True), f"with_{call}")(value)
    assert executed(scripts.regularisation(problem, chosen))["trial"].psnr == shown.psnr


def test_the_training_script_repeats_a_paused_run_whose_series_was_changed():
    trainer = Trainer(
        RunConfig().with_values({"problem.data": "digits", "model.family": "resolvent", "model.terms": 9})
    )
    for terms in (2, 0, 3):
        for _ in range(7):
            trainer.step()
        trainer.set_terms(terms)
        snapshot = trainer.snapshot()
    script = scripts.training([(snapshot.config, snapshot)])
    assert executed(script)["trainer"].snapshot().latest.psnr_x == snapshot.latest.psnr_x
    script = scripts.training([(snapshot.config, snapshot)], then=scripts.principal_score("jacobian_vectors", 4, 2))
    assert executed(script)["rebuilt"].shape == trainer.watched.x.shape


def test_a_file_name_stays_text_in_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "'''); raise SystemExit(1) #\n{0}.npy"
    np.save(name, photograph("coins", 16)[0].numpy())
    executed(scripts.restoration([name], OperatorConfig(), RestoreConfig(method="tsvd", rank=20)))
    assert np.load(tmp_path / "restored" / name).shape == (16, 16)


def test_a_pictures_table_holds_its_values_not_its_colours():
    plot, matrix = MatrixPlot("W", ""), torch.randn(300, 3, generator=torch.Generator().manual_seed(0))
    plot.update(matrix, "", "")
    rows = list(csv.DictReader(plot.table().csv().decode("utf-8-sig").splitlines()))
    assert torch.equal(torch.tensor([float(row["value"]) for row in rows]).view(300, 3), matrix)
    assert (rows[-1]["format_version"], rows[-1]["row"], rows[-1]["column"]) == ("1", "299", "2")


def test_the_inverse_crime_flatters_and_solving_for_the_border_mends_it():
    def best(edges, unobserved=False):
        study = Study(
            ProblemConfig(operator="motion:9:30", edges=edges), photograph("camera", 96), unobserved=unobserved
        )
        return study.with_variation(study.variation.chosen("gcv")).psnr, float(study.variation.psnr.max())

    crime, honest, mended = best("assumed"), best("real"), best("real", True)
    assert honest[1] + 3 < min(crime[1], mended[1])
    assert crime[0] > crime[1] - 1, "GCV picks nearly the best λ"


def test_a_model_too_large_for_the_digits_opens_on_the_photographs():
    run = choose(["8.J:PIE"])[0].config
    model = models.Encoder(run.model, (1, 32, 32), (1, 32, 32))
    model.run, session = run, Session(DEFAULTS.with_values({"problem.data": "digits"}))
    upload_handlers.opening(session, "PIE", model)()
    assert (session.settings["problem.data"], session.encoder.opened) == ("photos", "PIE")
    session.close()
