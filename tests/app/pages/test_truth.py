"""What the pages say is so."""

import io
import re

import numpy as np
import pytest
from PIL import Image

from invenc import models
from invenc.app.state import pins, restore_jobs, restore_preview
from invenc.app.state.settings import from_query
from invenc.app.widgets import sidebar
from invenc.app.widgets.field import Field
from invenc.app.widgets.guide import scenario_query
from invenc.config import PRESETS, ProblemConfig
from invenc.experiments.results import Result
from invenc.training import Trainer


def png(seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (24, 24), dtype=np.uint8)
    Image.fromarray(pixels).save(content := io.BytesIO(), "png")
    return content.getvalue()


def share(tiles, word):
    return next(float(value.removesuffix("%")) for label, value in tiles.items() if word in label)


def test_an_untrained_generators_samples_do_not_look_like_their_label(headless):
    tab = headless({"page": "generate"}, base={})

    def mean_share():
        return np.mean([tab.set({"generate.first": label}) or share(tab.tiles(), "their label") for label in range(10)])

    assert mean_share() > 80
    tab.press("Reset")
    assert mean_share() < 30


@pytest.mark.parametrize("second", ["resolvent", "untied"])
def test_a_twin_that_diverges_is_named_and_the_other_trains_on(headless, second):
    tab = headless({"problem.data": "digits", "twin.on": True, "twin.family": second, "train.rate": 10}, base={})
    tab.set({"train.steps": 40})
    starts = [each.latest.psnr_x for each in tab.settle().snapshots]
    tab.press("Train")
    frame = tab.settle()
    named = re.findall(r"(\w+) model: Training diverged", frame.message)
    for name, start, snapshot in zip(("First", "Second"), starts, frame.snapshots, strict=True):
        assert snapshot.latest.psnr_x == start if name in named else snapshot.latest.step == 40
    assert "First" in named


def test_the_second_models_lambda_can_be_set(headless):
    tab = headless({"twin.on": True, "twin.family": "resolvent"})
    [field] = (each for each in sidebar.model_controls(tab.session).select(Field) if "model-lam" in each.css_classes)
    assert field.reason == ""
    field.index += 1
    assert tab.settle().snapshots[1].config.model.lam == 2.5
    tab.set({"twin.on": False})
    assert field.reason


def test_compare_hides_no_setting_in_which_runs_differ(headless, monkeypatch):
    paths = [*(f"model.{name}" for name in ("depth", "k", "beta", "lam", "terms", "bound")), "problem.data", "step"]
    runs = [Result("g", str(n), dict.fromkeys(paths, n) | {"train.seed": 0}, {"psnr_x": 20.0}) for n in (1, 2)]
    monkeypatch.setattr(pins, "offered", lambda: runs)
    columns = headless({"page": "compare"}).drawn()._table.content["columns"]
    assert columns[:3] == ["Run", "Data", "Step"]
    assert len(columns) == len(paths) + 2


def test_a_fitted_start_is_not_called_untrained(headless):
    tab = headless()
    tab.session.settings.replace(from_query(scenario_query("fragile") | {"page": "train"})[0])
    assert tab.status().startswith("Fitted by least squares")


def test_the_tile_names_a_model_whose_result_carries_a_caution(headless, tmp_path):
    models.save(Trainer(PRESETS["deblur-exact"]).model, tmp_path / "m")
    tab = headless({"page": "restore"})
    tab.upload("restoring_model", {"model.safetensors": (tmp_path / "m").read_bytes()})
    assert tab.tiles()["Restored by"] == "The model"


def test_every_file_that_was_not_restored_is_named(headless, wait):
    tab = headless({"page": "restore", "restore.method": "tsvd"})
    tab.upload("images", {f"bad{n}.png": b"junk" for n in range(8)} | {"good.png": png(0)})
    config = tab.session.settings.config
    job = restore_jobs.Job(tab.page._originals(config), tab.page._restorer(config), None, lambda: None)
    wait(lambda: not job.busy)
    assert [n for n in range(8) if f"bad{n}.png" not in job.message] == []


@pytest.mark.parametrize("name", ["photo.jfif", "photo.gif"])
def test_a_file_that_previews_cleanly_can_be_downloaded(headless, wait, name):
    Image.fromarray(restore_preview.example(ProblemConfig()).interleaved()).save(content := io.BytesIO(), "jpeg")
    tab = headless({"page": "restore", "restore.method": "tsvd"})
    tab.upload("images", {name: content.getvalue()})
    warned, config = bool(tab.drawn().notice.text), tab.session.settings.config
    job = restore_jobs.Job(tab.page._originals(config), tab.page._restorer(config), None, lambda: None)
    wait(lambda: not job.busy)
    assert (job.state, warned) == (("done", False) if name.endswith("jfif") else ("stopped", True))


def test_restore_names_an_unfinished_model(headless):
    tab = headless({"page": "restore"})
    tab.press("Step", 2)
    tab.upload("restoring_model", {"mine.safetensors": tab.saved_model()})
    assert "mine.safetensors is from an unfinished run, at step 2 of 6" in tab.drawn().notice.text
