import asyncio
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest
from bokeh.document import Document
from hypothesis import given
from hypothesis import strategies as st

from invenc.app.server.refresh import Refresher
from invenc.app.state import runs
from invenc.app.state.session import Session
from invenc.app.state.settings import DEFAULTS, FIELDS, Settings, from_query, to_query
from invenc.app.widgets import controls
from invenc.app.widgets.layout import Card
from invenc.models import load
from invenc.plots.spectra import FilterPlot
from invenc.problems import baselines
from invenc.training import Trainer
from invenc.training.folders import load_checkpoint

WITH_WIDGETS = [path for path, field in FIELDS.items() if field.json_schema_extra and "." in path]


@given(st.data())
def test_any_settings_survive_the_url(data):
    settings = Settings()
    for path in data.draw(st.lists(st.sampled_from(WITH_WIDGETS), max_size=6)):
        unset = {"model.init": "uniform", "model.width": 8, "train.rate": 0.1, "robustness.direction": "forward"}
        field = controls.Control(settings, path, shown=partial(unset.get, path) if path in unset else None).widget
        field.index = data.draw(st.integers(0, len(field.options) - 1))
    assert from_query(dict(parse_qsl(to_query(settings.config)))) == (settings.config, "")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("model.k", "nan"),
        ("model.k", "0"),
        ("model", "x"),
        ("page", "nowhere"),
        ("problem.data", "/etc/images.npz"),
        ("problem.operator.kind", "kernel"),
        ("problem.operator.kind", "unknown"),
        ("problem.data", "folder:../secret"),
        ("problem.data", "upload:0123"),
        ("problem.measured", "/etc"),
        ("problem.patch", "512"),
        ("train.device", "cuda"),
        ("train.steps", "1e9"),
    ],
)
def test_a_bad_url_value_is_named_and_spares_the_others(path, text):
    config, note = from_query({"model.depth": "2", path: text, "problem.noise": "0.1"})
    assert config == DEFAULTS.with_values({"model.depth": 2, "problem.noise": 0.1})
    assert path.split(".")[0] in note


def test_an_architecture_brings_its_settings_but_keeps_the_users():
    settings = Settings()
    settings.update({"model.k": 3, "model.width": 16})
    settings.update({"model.layer": "dense"})
    assert [settings[f"model.{name}"] for name in ("k", "depth", "width")] == [3, 2, None]


def test_the_shipped_model_is_the_default_run_and_is_good():
    shipped = load_checkpoint(runs.STARTER)
    assert [shipped.config] == runs.encoder_configs(DEFAULTS), "run scripts/make_starter.py"
    recorded, now = shipped.history[-1].psnr_x, shipped.snapshot().latest.psnr_x
    assert now == pytest.approx(recorded, abs=0.01)
    assert now > baselines(shipped.problem, shipped.watched).psnr_input + 2


def test_neumann_terms_change_the_inverse_but_keep_the_weights(wait):
    changes = {"problem.data": "digits", "model.family": "resolvent", "train.steps": 30}
    session = Session(DEFAULTS.with_values(changes))
    session.encoder.toggle()
    wait(lambda: session.encoder.frame.state == "finished")
    assert session.encoder.frame.snapshots[0].latest.round_trip_error < 1e-5
    session.settings.update({"model.terms": 2})
    wait(lambda: session.encoder.frame.snapshots[0].config.model.terms == 2)
    last = session.encoder.frame.snapshots[0].latest
    assert last.step == 30
    assert last.round_trip_error > 1e-2


def test_closing_tabs_in_mid_training_frees_their_runs(wait, monkeypatch):
    trainers = weakref.WeakSet()

    def tracked(*arguments):
        trainers.add(trainer := Trainer(*arguments))
        return trainer

    monkeypatch.setattr(runs, "Trainer", tracked)
    sessions = [Session(DEFAULTS.with_values({"problem.data": "digits", "train.steps": 50_000})) for _ in range(20)]
    for session in sessions:
        session.encoder.toggle()
    wait(lambda: all(session.encoder.frame.state == "training" for session in sessions))
    assert len(trainers) == 20
    for session in sessions:
        session.close()
    wait(lambda: not trainers)


@pytest.mark.parametrize("path", runs.STARTERS, ids=lambda path: path.stem)
def test_the_generate_pages_models_are_its_default_runs(path):
    assert [load(path).run] == runs.STARTERS[path], "run scripts/make_starter.py"


def test_an_objective_brings_a_style_and_takes_it_away():
    settings = Settings(DEFAULTS.with_values({"problem.data": "digits", "model.latent": True}))
    for objective in ("generate", "classify", "reconstruct", "generate", "direct"):
        settings.update({"train.objective": objective})
        [run] = runs.encoder_configs(settings.config)
        assert (run.model.bottleneck > 0) == run.model.stochastic == (objective == "generate")


def test_a_result_for_a_destroyed_document_is_dropped():
    async def late():
        document, faults = Document(), []
        document._session_context = lambda: "open"
        asyncio.get_running_loop().set_exception_handler(lambda _, fault: faults.append(fault))
        refresher = Refresher(lambda: print, faults.append)
        refresher._document = document
        refresher._work()
        document.on_change(len)
        document.destroy(len)
        await asyncio.sleep(0.01)
        return faults

    with ThreadPoolExecutor(1) as apart:  # Playwright may have a loop running on this thread.
        assert apart.submit(asyncio.run, late()).result() == []


def test_a_figure_is_hidden_exactly_while_it_is_withdrawn():
    card = Card(plot := FilterPlot())
    card.view.get_root(Document())
    for reason in ("No factors.", "", "No factors.", "Another reason.", "", ""):
        card.withdraw(reason)
        assert plot.figure.visible == (not reason)


def test_only_a_slow_round_is_announced(monkeypatch):
    monkeypatch.setattr("invenc.app.server.refresh.SLOW_SECONDS", 0)

    async def rounds():
        told, gate, ticks = [], threading.Event(), []
        refresher = Refresher(lambda: gate.wait(60) and print, pytest.fail, told.append)
        refresher._document = SimpleNamespace(session_context=True, add_next_tick_callback=ticks.append)
        refresher.request()
        while not ticks:
            await asyncio.sleep(0.01)
        ticks[0]()
        refresher._rounds += 1
        ticks[0]()  # It would come after the drawing, and nothing would take it back.
        refresher.close()
        gate.set()
        return told

    with ThreadPoolExecutor(1) as apart:
        assert apart.submit(asyncio.run, rounds()).result() == [True]
