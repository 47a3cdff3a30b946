"""The scripts and tables that pages export repeat what they show."""

import csv

import numpy as np
import pytest
import torch

from invenc.config import OperatorConfig, ProblemConfig, RestoreConfig, RunConfig
from invenc.config.dashboard import RegulariseConfig
from invenc.data import photograph
from invenc.plots.images import MatrixPlot
from invenc.training import Trainer
from invenc.workflows import Study, scripts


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
