import csv
import ipaddress
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise

import numpy as np
import psutil
import pytest
import torch
from distributed import Client, LocalCluster
from scipy import stats
from torch.testing import assert_close

import invenc
from invenc import data
from invenc.config import RunConfig
from invenc.experiments import Sweep, grid, over_seeds, read_grid, read_results, worker
from invenc.experiments.grids import idle_axes
from invenc.experiments.results import Result, results_csv, settings_of, telling
from invenc.training import Trainer
from tests.browser import BIN

SMALL = RunConfig().with_values({"problem.data": "digits", "model.depth": 2, "model.width": 2, "train.steps": 3})
GATED = """
import os, pathlib, time
from invenc import register

@register.loss("gated")
def gated(estimate, target):
    folder = pathlib.Path({folder!r})
    (folder / f"{{os.getpid()}}.pid").touch()
    while not (folder / "open").exists():
        time.sleep(0.05)
    return (estimate - target).square().mean()
"""
DIMMER = """
from invenc import config, operators, register

class Dimmer(config.Config):
    share: float = config.number(0.5, "Light let through", 0.1, 1, "The rest is lost.")

register.operator("dimmer", settings=Dimmer)(lambda shape, own: operators.Blur([[own.share, 0.1]], shape))
"""


def until(predicate):
    for _ in range(3000):
        if found := predicate():
            return found
        time.sleep(0.1)
    pytest.fail("gave up waiting")


@pytest.mark.thorough
def test_a_killed_worker_loses_nothing_and_workers_need_no_shared_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # As in this process: the thread count changes rounding.
    (there := tmp_path / "there").mkdir()
    np.savez(images := tmp_path / "images.npz", np.random.default_rng(0).integers(0, 256, (20, 8, 8), dtype=np.uint8))
    (plugin := tmp_path / "plugin.py").write_text(GATED.format(folder=str(there)))
    invenc.register.run_plugins([plugin])
    points = grid(SMALL.with_values({"problem.data": str(images), "train.loss": "gated"}), {"train.seed": [0, 1, 2, 3]})
    sweep, loopback = Sweep(points, tmp_path / "out"), ["--host", "127.0.0.1", "--no-dashboard"]
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(1))

        def start(*arguments):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            command = [BIN / "dask", *arguments, *loopback, "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen(command, cwd=there, **quiet))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0", "--scheduler-file", "address.json")
        address = until(
            lambda: (
                (path := there / "address.json").exists()
                and path.read_text().endswith("}")
                and json.loads(path.read_text())
            )
        )["address"]
        workers = [start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=300)
            ended = pool.submit(lambda: list(sweep.run(address, plugins=[plugin])))
            until(lambda: len(list(there.glob("*.pid"))) == 2 or ended.done())
            # Both are in mid-run. The one that dies is one that holds the data, whose file has gone too.
            holder = next(iter(next(found for key, found in client.who_has().items() if "unpacked" in key)))
            victim = client.run(__import__("os").getpid, workers=[holder])[holder]
        problem = invenc.problems.Problem(points[0].config.problem)
        images.unlink()
        next(process for process in workers if process.pid == victim).kill()
        (there / "open").touch()
        assert [result.status for _, result in ended.result(300)] == 4 * ["finished"]
    for point, result in zip(points, sweep.results, strict=True):
        assert_close(invenc.load(result.folder).state_dict(), Trainer(point.config, problem).fit().model.state_dict())


def test_a_layout_has_no_depth_or_width_to_compare():
    laid_out = SMALL.with_values({"model.layout": {"sizes": [3, 6, 3, 1], "kernels": [3, 5, 5, 3]}})
    found = [(each["model.depth"], each["model.width"]) for each in map(settings_of, (SMALL, laid_out))]
    assert found == [(2, 2), (None, None)]


def test_the_command_records_failures_keeps_the_rest_and_skips_them_later(run, tmp_path, monkeypatch):
    listening, record = [], Sweep._record

    def watched(sweep, point, answer):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        ours = [each for each in family if each.pid == family[0].pid or "multiprocessing" in " ".join(each.cmdline())]
        listening.extend(c.laddr.ip for each in ours for c in each.net_connections() if c.status == "LISTEN")
        return record(sweep, point, answer)

    monkeypatch.setattr(Sweep, "_record", watched)
    base = '[problem]\ndata = "digits"\n[model]\nlayer = "patch"\ndepth = 2\n[train]\nsteps = 2\n[grid]\n'
    (file := tmp_path / "grid.toml").write_text(f'{base}model.patch_size = [4, 6]\n"model.family" = ["tied", "hybrid"]')
    code, out, errors = run("sweep grid.toml --out made --workers 1")
    assert (code, "3 of 4 runs failed" in errors.splitlines()[-1]) == (1, True)
    assert "must divide the 8×8 image" in out
    assert "depth of at least 3" in out
    assert listening
    assert all(ipaddress.ip_address(address).is_loopback for address in listening)
    with (tmp_path / "made/results.csv").open(encoding="utf-8-sig") as table:
        rows = [(row["model.family"], row["model.patch_size"], row["status"]) for row in csv.DictReader(table)]
    assert rows == [
        ("tied", "4", "finished"),
        ("hybrid", "4", "failed"),
        ("tied", "6", "failed"),
        ("hybrid", "6", "failed"),
    ]
    assert len(Sweep(read_grid(file), tmp_path / "made").pending) == 3
    file.write_text(f"{base}model.patch_size = [4]\ntrain.seed = [0, 0]")
    code, out, _ = run("sweep grid.toml --out made --scheduler tcp://127.0.0.1:1")
    assert (code, "Runs: 1. Done already: 1." in out) == (0, True)
    assert len((tmp_path / "made/results.csv").read_bytes().splitlines()) == 1 + 4
    assert "is a file" in run("sweep grid.toml --out grid.toml")[2]


@pytest.mark.parametrize(
    ("text", "idle"),
    [
        ('recipe = "8.Q:PIE"\n[grid]\nmodel.width = [2, 4]\nmodel.k = [2, 3]', ["model.width"]),
        ("[grid]\nmodel.lam = [2, 3]\nproblem.operator.sigma = [1, 2]", ["model.lam", "problem.operator.sigma"]),
        ('[grid]\nmodel.lam = [2, 3]\nmodel.family = ["tied", "hybrid"]', []),
        ('preset = "autoencode"\n[grid]\nproblem.noise = [0, 0.1]', ["problem.noise"]),
    ],
    ids=range(4),
)
def test_an_axis_with_no_effect_is_found(text, idle, tmp_path):
    (file := tmp_path / "grid.toml").write_text(text)
    assert list(idle_axes(read_grid(file))) == idle


@pytest.mark.parametrize(
    ("specs", "told"),
    [(["box:3", "gaussian:1", "gaussian:2"], "problem.operator"), (["disc:1", "disc:2"], "problem.operator.radius")],
)
def test_operators_are_told_apart_by_one_setting(specs, told):
    results = [Result("g", "r", settings_of(point.config), {}) for point in grid(SMALL, {"problem.operator": specs})]
    assert telling(results) == [told]
    assert [result.settings["problem.operator"] for result in results] == specs


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "there is no grid"),
        ("grid = 3", "grid is a table"),
        ("[grid]\nk = [1, 2]", "as in model.k"),
        ("[grid]\nmodel.k = 2", "must be a list"),
        ("[grid]\nmodel.kk = [2]", "model.kk: there is no such setting"),
        ("[grid]\nmodel.k = [2, 99]", "less than or equal to 8"),
        (f"[grid]\nmodel.width = {list(range(101))}\ntrain.seed = {list(range(101))}", "past the limit of 10,000"),
        ('recipe = "8.R"\n[grid]\nmodel.k = [2]', "one model"),
        ('[problem]\ndata = "absent.npz"\n[grid]\nmodel.k = [2]', "There is no file"),
    ],
    ids=range(9),
)
def test_a_wrong_grid_is_refused_before_anything_runs(run, text, cause, tmp_path):
    (tmp_path / "grid.toml").write_text(text, encoding="utf-8-sig")
    code, _, errors = run("sweep grid.toml --out made")
    assert (code, cause in errors, (tmp_path / "made").exists()) == (1, True, False)


def test_a_grid_may_start_from_a_recipe(tmp_path):
    (file := tmp_path / "grid.toml").write_text(
        'format_version = "1"\nrecipe = "9.I:PIE-IRE"\n[grid]\nproblem.operator = ["box:5", "disc:2"]'
    )
    first, second = (point.config for point in read_grid(file))
    assert (first.model.layout.kernels, first.problem.data, second.problem.operator.spec) == (
        (3, 5, 7, 5, 3),
        ("cifar100",),
        "disc:2",
    )


@pytest.fixture(scope="module")
def cluster():
    options = {"processes": False, "protocol": "inproc", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=4, **options) as own:
        yield own


def test_a_plugins_setting_can_be_swept_and_compared(cluster, tmp_path):
    (plugin := tmp_path / "dimmer.py").write_text(DIMMER)
    invenc.register.run_plugins([plugin])
    base = SMALL.with_values({"problem.operator": "dimmer", "train.device": "cpu"})
    with pytest.raises(ValueError, match=r"as in problem\.operator\.share"):
        grid(base, {"share": [0.2]})
    points = grid(base, {"problem.operator.share": [0.2, 0.5, 0.9]})
    assert idle_axes(points) == {}
    list(Sweep(points, tmp_path / "out").run(cluster.scheduler_address, plugins=[plugin]))
    results = Sweep(points, tmp_path / "out").results
    assert telling(results) == ["problem.operator.share"]
    assert [result.settings["problem.operator.share"] for result in results] == [0.2, 0.5, 0.9]
    for point, result in zip(points, results, strict=True):
        assert_close(invenc.load(result.folder).state_dict(), Trainer(point.config).fit().model.state_dict())
    assert len({result.scores["psnr_x"] for result in results}) == 3
    table = Sweep(points, tmp_path / "out").dataset()
    assert table["problem.operator.share"].tolist() == [0.2, 0.5, 0.9]
    assert table["psnr_x"].tolist() == [result.scores["psnr_x"] for result in results]


def test_each_gpu_has_one_run_at_a_time(cluster, monkeypatch):
    monkeypatch.setattr(worker, "visible_gpus", lambda: {"cuda:0": "first", "cuda:1": "second"})

    def hold(_):
        with worker.claimed("auto") as device:
            began = time.monotonic()
            time.sleep(0.3)
            return device, began, time.monotonic()

    with Client(cluster) as client:
        spans = sorted(client.gather(client.map(hold, range(5))))
    assert {device for device, *_ in spans} == {"cuda:0", "cuda:1"}
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(spans))


@pytest.mark.gpu
def test_a_sweep_trains_on_the_gpu(tmp_path):
    [(_, result)] = Sweep(grid(SMALL, {"train.seed": [0]}), tmp_path).run()
    assert invenc.load(result.folder).run.train.device.startswith("cuda:")


def test_data_travels_unchanged():
    digits = data.load_set("digits")
    images = replace(
        digits, train=(digits.train * 255).round() / 255, measured=data.ImageSet(-digits.train, digits.test)
    )
    back = worker.unpacked(blob := worker.packed(images))
    for ours, theirs in ((back, images), (back.measured, images.measured), (back.labels, images.labels)):
        assert torch.equal(ours.train, theirs.train)
        assert torch.equal(ours.test, theirs.test)
    assert back.labels.names == images.labels.names
    assert len(blob) < len(worker.packed(replace(images, train=digits.train)))


def test_means_over_seeds_have_students_interval(tmp_path):
    values = [29.1, 28.7, 29.6]
    results = [Result("=A1", "r", {"train.seed": seed, "k": 2}, {"psnr_x": value}) for seed, value in enumerate(values)]
    results += [results[0], Result("g", "r", {"train.seed": 9, "k": 2}, {"psnr_x": 3.0}, "diverged")]
    [mean] = over_seeds(results, "psnr_x", ["k"]).values()
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert b"1,'=A1,r,2,29.1" in results_csv(results, ["k"])
    (tmp_path / "run.json").write_text("[]")
    assert [result.status for result in read_results(tmp_path)] == ["unreadable"]
