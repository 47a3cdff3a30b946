import base64
import csv
import re
from itertools import islice

import numpy as np
import pytest
import torch
from scipy import ndimage

import invenc
from invenc import solvers
from invenc.experiments import Reproduction, choose, read_results, thesis_scores, write_report
from invenc.experiments.outcomes import Figure, Outcome
from invenc.experiments.report_figures import Pair, against_published
from invenc.experiments.thesis_data import locate
from invenc.problems import Problem


def table(folder):
    with (folder / "report.csv").open(encoding="utf-8-sig") as file:
        return {(row["experiment"], row["model"], row["metric"]): row for row in csv.DictReader(file)}


def zero_padded_ssim(a, b):
    def mean(image):
        return ndimage.gaussian_filter(image, 1.5, mode="constant", radius=5, axes=(-2, -1))

    power, product = mean(a) ** 2 + mean(b) ** 2, mean(a) * mean(b)
    structure = (2 * (mean(a * b) - product) + 9e-4) / (mean(a * a + b * b) - power + 9e-4)
    return ((2 * product + 1e-4) / (power + 1e-4) * structure).mean()


def test_a_report_sets_our_figures_beside_the_published_ones(run, corpora, tmp_path):
    code, out, _ = run(f"reproduce 8.j:pie --fraction 0.0005 --data-dir {corpora} --out made")
    assert code == 0
    assert "8.J PIE (reduced, 0.051%)" in out
    rows, model = table(tmp_path / "made"), invenc.load(tmp_path / "made/8.J/PIE-20-steps-seed-42")
    x = np.load(corpora / "cifar100_test.npz")["images"][:, None] / 255
    y = ndimage.uniform_filter(x, 3, mode="wrap", axes=(2, 3))
    pairs = (model.inverse(y).numpy(), x), (model(x).numpy(), y)
    decibels = [-10 * np.log10(np.mean((ours - truth) ** 2)) for ours, truth in pairs]

    def by_patch(images):
        return np.linalg.norm(images.reshape(-1, 8, 4, 8, 4), axis=(2, 4))

    wanted = {
        "PSNR_x": decibels[0],
        "PSNR": np.mean(decibels),
        "SSIM_x": zero_padded_ssim(*pairs[0]),
        "RE_percent": 100 * np.mean([by_patch(ours - truth) / by_patch(ours) for ours, truth in pairs]),
    }
    for metric, value in wanted.items():
        row = rows["8.J", "PIE", metric]
        assert float(row["ours"]) == pytest.approx(value, rel=1e-4)
        assert float(row["low"]) < value < float(row["high"])
    assert [rows["8.J", "PIE", metric]["published"] for metric in ("PSNR_x", "PSNR")] == ["26.71", "27.872"]
    page = (tmp_path / "made/report.html").read_text()
    for words in ("94 training and 47 test images", "20 of the published 39,075", "data:image/png;base64,"):
        assert words in page
    assert ("these confirm nothing" in page, 'id="full"' in page) == (True, False)
    assert "neither confirm nor refute" in rows["8.J", "PIE", "PSNR"]["remarks"]
    assert not re.search(r"""(src|href)="(?!data:|#)""", page)
    [result] = read_results(tmp_path / "made")
    assert (result.group, result.scores["psnr_x"]) == ("8.J", pytest.approx(decibels[0], rel=1e-4))


def test_a_report_keeps_reduced_runs_apart_from_full_ones(tmp_path):
    for name, value, share in (("PIE", 21.25, 1), ("AE", 13.75, 0.1)):
        outcome = Outcome(experiment="8.R", figures={name: {"PSNR_x": Figure(value)}}, share=share, budget="")
        outcome.write(tmp_path / "8.R" / name)
    _, full, reduced, details, _ = write_report(tmp_path).read_text().split("<h2")
    found = [[words in part for words in ("21.25", "13.75", "confirms nothing")] for part in (full, reduced, details)]
    assert found == [[True, False, False], [False, True, True], [True, True, True]]
    chart = base64.b64decode(re.search(r'svg\+xml;base64,([^"]+)', details)[1]).decode()
    assert all(f">{words}<" in chart for words in ("PIE", "AE", "published", "ours", "ours, at a reduced budget"))


def test_the_reports_figure_puts_each_score_in_its_models_row():
    pairs = Pair("PIE", Figure(21.0, 20.0, 23.0), 27.0, False), Pair("AE", Figure(13.0), 15.0, True)
    drawn = {part.label: part.array().tolist() for part in against_published("PSNR", pairs) if part.label}
    assert drawn == {"published": [[27, 0], [15, -1]], "ours": [[21, 0]], "ours, at a reduced budget": [[13, -1]]}


def test_a_stopped_run_goes_on_to_the_same_end_and_a_finished_one_is_kept(corpora, tmp_path):
    def events(name):
        return Reproduction(["8.Q:PIE"], tmp_path / name, corpora, 0.0002).run()

    *_, whole = events("whole")
    stopped = events("parts")
    assert [event.step for event in islice(stopped, 4)] == [0, 1, 2, 3]
    stopped.close()
    first, *_, last = events("parts")
    assert (first.step, last.outcome) == (3, whole.outcome)
    assert list(events("parts")) == [last]


@pytest.mark.parametrize("name", ["7.A:CELU", "7.C:Softmax", "8.3:AE", "8.M:AE", "8.H:PIE"])
def test_every_published_figure_gets_one_of_ours(name, corpora, tmp_path, monkeypatch):
    monkeypatch.setattr(thesis_scores, "PROBED", 4)
    *_, last = Reproduction([name], tmp_path, corpora, 1e-5).run()
    [(model, figures)] = last.outcome.figures.items()
    printed = invenc.experiments.recipes.packaged("published.toml")["printed"][last.outcome.experiment][model]
    assert printed.keys() <= figures.keys()
    assert all(np.isfinite(figure.value) for figure in figures.values())
    if "REID_W1" in figures:  # One step from the start, whose REID is √(5/9).
        assert figures["REID_V2"].value == pytest.approx((5 / 9) ** 0.5, abs=0.02)


def test_the_attack_finds_a_linear_maps_largest_gain():
    images, gains = torch.rand(6, 5, generator=torch.Generator().manual_seed(0)), torch.tensor([1, 2, 7, 3, 1.0])
    wanted = (7 * images.norm(dim=1) / (images * gains).norm(dim=1)).mean()
    assert thesis_scores._attack(lambda x: x * gains, images[:2], images).value == pytest.approx(
        float(wanted), rel=1e-3
    )


def test_the_interval_is_the_normal_one_for_many_images(randn):
    figure = thesis_scores.figure(values := randn(2000))
    assert figure.high - figure.low == pytest.approx(2 * 1.96 * float(values.std()) / 2000**0.5, rel=0.1)


def test_a_worked_example_is_the_fitted_inverse(run, corpora, tmp_path):
    assert run(f"reproduce 2.1 3.1 --data-dir {corpora} --out made")[0] == 0
    [example], rows = choose(["2.1"]), table(tmp_path / "made")
    problem = Problem(example.config.problem.replace(data=locate(example.corpus, corpora)))
    x, test = problem.images.train, problem.held_out()
    fitted = solvers.fit_inverse(x, problem.operator(x))
    wanted = {"TSVD K=500": fitted.tsvd(test.y, 46), "Tikhonov α=5": fitted.tikhonov(test.y, 25 * 94 / 50_000)}
    for name, estimate in wanted.items():
        ours = float(rows["2.4.3", name, "PSNR_held_out"]["ours"])
        assert ours == pytest.approx(invenc.metrics.psnr(estimate.abs(), test.x), abs=1e-2)
    assert rows["3.5.5", "TSVD K=7000", "PSNR_noisy"]["published"] == "26.679"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("8.Z --out o", "no experiment '8.Z'"),
        ("8.R:GAN --out o", "Its models are PIE, PIELD, PIESD, AE"),
        ("8.R", "Name an experiment and a folder"),
        ("8.R --out o --fraction 0", "above 0"),
        ("8.R --out o", "run `invenc data get cifar100`"),
        ("8.O --out o --data-dir .", "COCO 2017 was not found"),
        ("8.O --out o --data-dir absent", "no folder absent"),
    ],
)
def test_a_wrong_request_names_its_cause_and_writes_nothing(run, line, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("INVENC_CACHE", str(tmp_path / "cache"))
    code, _, errors = run(f"reproduce {line}")
    assert (code, cause in errors, list(tmp_path.iterdir())) == (1, True, [])


def test_the_command_leaves_the_processors_arithmetic_as_it_was(run, corpora):
    assert run(f"reproduce 2.1 --data-dir {corpora} --out made")[0] == 0
    assert torch.tensor(1e-30) * 1e-10 > 0  # Below float32's smallest normal number.
