"""Saves what a release offers and writes, for later releases to be tested against.

Run it once for each release, with that release installed: python tests/compatibility/record.py FOLDER
Never write over the folder of an earlier one. The two imports from `invenc.app` and `invenc.config.base` are not
public, so they may need bringing up to date first.
"""

import json
import subprocess
import sys
from pathlib import Path

import safetensors.torch
import surface
import torch

import invenc
from invenc import config, experiments, problems, workflows
from invenc.app.state.settings import FIELDS, from_query, value_at
from invenc.config.base import names_of
from invenc.training import Trainer, folders

FAMILIES = "untied", "tied", "orthogonal", "resolvent", "hybrid", "bounded", "residual", "flow"
SMALL = {"problem.data": "digits", "model.kernel_size": 3, "model.k": 1.2, "train.steps": 3, "train.optimiser": "adam"}
LABELS = {"model.layer": "dense", "model.width": 12, "model.depth": 2}
MODELS = {
    **{family: {"model.family": family} for family in FAMILIES},
    **{
        f"{family}-patch": {"model.family": family, "model.layer": "patch", "model.patch_size": 2}
        for family in FAMILIES
    },
    "dense": LABELS | {"model.diagonal": "full", "model.activation": "spline", "train.loss": "logcosh"},
    "latent": {"model.family": "flow", "model.latent": True, "model.width": 4, "problem.operator": "downsample:2"},
    "variational": LABELS | {"model.stochastic": True, "model.bottleneck": 4, "train.objective": "reconstruct"},
    "generator": LABELS | {"model.stochastic": True, "model.bottleneck": 2, "train.objective": "generate"},
    "layout": {
        "model.layer": "dense",
        "model.layout": {"sizes": [12, 12], "head": [10, 10], "style": [2, 2]},
        "model.bottleneck": 2,
        "model.stochastic": True,
        "train.objective": "generate",
    },
    "kernel": {"problem.operator": {"kind": "kernel", "kernel": [[0.2, 0.5, 0.3]], "boundary": "reflect"}},
}
RUN = """format_version = 1
preset = "deblur"

[problem]
data = "digits"
noise = 0.02

[problem.operator]
kind = "motion"
length = 3
angle = 45

[model]
depth = 2
kernel_size = 3

[train]
steps = 39
"""
SWEEP = """[problem]
data = "digits"
operator = "gaussian:0.7:reflect"

[model]
depth = 1
kernel_size = 3

[train]
steps = 3

[grid]
model.family = ["tied", "resolvent"]
problem.operator.sigma = [0.7, 1.5]
"""


def save_models(folder):
    outputs = {}
    for name, changes in MODELS.items():
        trainer = Trainer(config.RunConfig().with_values(SMALL | changes))
        model, x = trainer.fit().model, trainer.problem.held_out(2).x
        invenc.models.save(model, folder / "models" / f"{name}.safetensors")
        outputs |= {f"{name}.x": x, f"{name}.forward": model(x), f"{name}.inverse": model.inverse(model(x))}
    safetensors.torch.save_file({k: v.contiguous().clone() for k, v in outputs.items()}, folder / "outputs.safetensors")


def save_runs(folder):
    """It stops after step 31, so that the rest needs SOAP's saved bases and computes no new ones."""
    (folder / "run.toml").write_text(RUN, encoding="utf-8")
    trainer = Trainer(config.read_config(folder / "run.toml"))
    for _ in range(31):
        trainer.step()
    trainer.snapshot()
    folders.save_run(trainer, folder / "unfinished")
    folders.save_run(trainer, folder / "finished")
    command = [sys.executable, "-c", "import invenc.cli; invenc.cli.main()"]
    subprocess.run([*command, "train", "--resume", "--out", folder / "finished"], check=True)
    (folder / "sweep.toml").write_text(SWEEP, encoding="utf-8")
    subprocess.run([*command, "sweep", folder / "sweep.toml", "--out", folder / "sweep", "--workers", "1"], check=True)


def addresses():
    """For each key of the URL, texts that it takes, each with the value that it then has."""
    found = {}
    for path, field in FIELDS.items():
        bounds = [getattr(limit, end) for limit in field.metadata for end in ("ge", "le") if hasattr(limit, end)]
        values = [*names_of(field), *bounds, field.default, *[True, False] * (field.annotation is bool)]
        parsed = {str(value): from_query({path: str(value)}) for value in values if value is not None}
        found[path] = {text: value_at(result, path) for text, (result, refused) in parsed.items() if not refused}
    return found


def classical_scores():
    scores = {}
    for spec in ("gaussian:1", "motion:5:30:reflect", "downsample:2", "mask:0.6"):
        problem = config.ProblemConfig(data="digits", operator=spec)
        study, digits = workflows.Study(problem, invenc.data.photograph("camera", 64)), problems.Problem(problem)
        scores[spec] = [study.psnr_input, study.with_weight(0.02).psnr, study.with_variation(0.003).psnr]
        scores[spec] += problems.baselines(digits, digits.held_out(32))[:3]
    return scores


if __name__ == "__main__":
    torch.set_num_threads(1)
    (out := Path(sys.argv[1])).mkdir()
    save_models(out)
    save_runs(out)
    classes = (getattr(config, name) for name in config.__all__ if name.endswith("Config") and name != "Config")
    facts = {
        "names": surface.names(),
        "flags": surface.flags(),
        "defaults": {each.__name__: each().model_dump(mode="json") for each in classes},
        "addresses": addresses(),
        "classical": classical_scores(),
        "results": {each.name: each[2:5] for each in experiments.read_results(out / "sweep")},
    }
    for name, table in facts.items():
        rows = ",\n".join(f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
        (out / f"{name}.json").write_text(f"{{\n{rows}\n}}\n", encoding="utf-8")
