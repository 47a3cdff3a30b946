"""Each view holds the numbers that NumPy gives for the same thing."""

import holoviews as hv
import numpy as np
import pytest
import torch
from bokeh.models import HoverTool, LogScale, Plot

from invenc import analysis, experiments, operators, representer, views
from invenc.config import RunConfig
from invenc.experiments.results import Result
from invenc.plots.base import BLUE, ORANGE
from invenc.training import Trainer

RANDOM = np.random.default_rng(0)
A = RANDOM.normal(size=(30, 12)) * 0.5 ** np.arange(12)
Y = A @ np.ones(12) + 0.01 * RANDOM.normal(size=30)
U, S, VT = np.linalg.svd(A, full_matrices=False)


def figures(view):
    return list(hv.render(view, backend="bokeh").select({"type": Plot}))


def picture(view):
    """With row 0 first, as it is drawn at the top."""
    return view.dimension_values("value", flat=False)


def tikhonov(lam):
    return np.linalg.solve(A.T @ A + lam * np.eye(12), A.T @ Y)


@pytest.mark.parametrize("source", [A, A.tolist(), torch.tensor(A, requires_grad=True), operators.Matrix(A), S[::-1]])
def test_the_spectrum_takes_our_objects_and_plain_arrays(source):
    assert views.spectrum(source)["singular_value"] == pytest.approx(S)


def test_the_picard_plot_and_the_filter_factors():
    values, sizes, ratios = (curve["magnitude"] for curve in views.picard(A, Y))
    assert np.stack([values, sizes, ratios]) == pytest.approx(np.stack([S, abs(U.T @ Y), abs(U.T @ Y) / S]))
    assert views.filter_factors(A, lam=0.1)["factor"] == pytest.approx(S**2 / (S**2 + 0.1))
    assert views.filter_factors(A, rank=4)["factor"].tolist() == [1] * 4 + [0] * 8
    assert abs(picture(views.singular_vectors(A))) == pytest.approx(abs(VT.T), abs=1e-9)


def test_the_l_curve_and_cross_validation():
    (curve, _), (scores, lowest) = views.l_curve(A, Y), views.gcv(A, Y)
    for lam, residual, size, score in list(
        zip(curve["λ"], curve["residual"], curve["size"], scores["gcv"], strict=True)
    )[::20]:
        x = tikhonov(lam)
        assert (residual, size) == pytest.approx((np.linalg.norm(A @ x - Y), np.linalg.norm(x)), rel=1e-5)
        assert score == pytest.approx((residual / (30 - (S**2 / (S**2 + lam)).sum())) ** 2)
    assert lowest["gcv"][0] == scores["gcv"].min()


@pytest.mark.parametrize("scale", [1e-18, 1e20])
def test_the_choice_of_lambda_follows_the_size_of_the_matrix(scale):
    usual, scaled = (list(views.gcv(each * A, each * Y))[1]["parameter"][0] for each in (1, scale))
    assert scaled == pytest.approx(usual * scale**2, rel=1e-3)


def test_a_gramian_is_that_of_the_matrix_or_the_layer():
    layer = torch.nn.Linear(5, 3)
    weight = layer.weight.detach().numpy()
    assert picture(views.gramian(A)) == pytest.approx(A.T @ A)
    assert picture(views.gramian(layer, excess=True)) == pytest.approx(weight @ weight.T - np.eye(3), abs=1e-6)


def test_a_run_gives_its_history_gramians_vectors_and_filter():
    (trainer := Trainer(RunConfig().with_values({"problem.data": "digits", "train.steps": 3}))).fit()
    for run in (trainer, trainer.model, trainer.snapshot()):
        assert views.history(run, "psnr_x").array().tolist() == [[each.step, each.psnr_x] for each in trainer.history]
    assert len(views.gramian(trainer.model)) == 3
    images = trainer.problem.images.train
    sheet = picture(views.principal_vectors(images, trainer.model, count=2))
    first = np.linalg.svd((images - images.mean(0)).flatten(1).numpy(), full_matrices=False)[2][0]
    assert abs(sheet[33:65:4, :32:4].ravel()) == pytest.approx(abs(first) / abs(first).max(), abs=1e-3)
    op = trainer.problem.operator
    drawn = views.learned_filter(analysis.learned_filter(lambda y: y, op, images[:1]), op)
    assert [part.label for part in drawn] == ["TSVD", "Tikhonov", "Tikhonov, gradient", "decoder"]
    with pytest.raises(ValueError, match="no accuracy"):
        views.history(trainer, "accuracy")


@pytest.mark.parametrize("kind", [representer.KernelRegression, representer.SparseKernels])
def test_the_atoms_add_up_to_the_fit(kind):
    x = np.linspace(0, 1, 7)
    atoms, fit, points = views.representer_fit(kind("gaussian", 0.2, 0.01).fit(x, np.sin(5 * x)), x, np.sin(5 * x))
    assert atoms["y"].reshape(-1, len(fit) + 1)[:, :-1].sum(0) == pytest.approx(fit["y"])
    assert points["x"] == pytest.approx(x)


def test_a_sweep_gives_a_dataset_and_a_heat_map_of_means():
    runs = [
        Result("", "", {"model.k": k, "model.width": width, "train.seed": seed}, {"psnr_x": k * (width or 1) + seed})
        for k in (10, 2)
        for width in (None, 4)
        for seed in (0, 1)
    ]
    table = experiments.dataset([*runs, runs[0]._replace(status="diverged")])
    assert (isinstance(table, hv.Dataset), len(table)) == (True, 8)
    cells = {(k, width): (mean, count) for k, width, mean, count in views.heat_map(table).dframe().to_numpy()}
    assert cells == {("10", "unset"): (10.5, 2), ("10", "4"): (40.5, 2), ("2", "unset"): (2.5, 2), ("2", "4"): (8.5, 2)}
    assert figures(views.heat_map(table))[0].x_range.factors == ["2", "10"]
    with pytest.raises(ValueError, match=r"differ in model\.width too"):
        views.heat_map(table, "model.k", "train.seed")
    assert views.heat_map(table, "model.k", "train.seed", where={"model.width": 4})["psnr_x"].tolist() == [40, 41, 8, 9]


def test_views_compose_and_keep_their_look():
    both = views.spectrum(A, "first") * views.spectrum(2 * A, "second")
    by_title = {each.title.text: each for each in figures(both.opts(title="Mine") + views.picard(A, Y))}
    assert set(by_title) == {"Mine", "Picard plot"}
    mine = by_title["Mine"]
    assert [each.glyph.line_color for each in mine.renderers] == [BLUE, ORANGE]
    assert (type(mine.y_scale), mine.xaxis.axis_label, bool(list(mine.select(HoverTool)))) == (
        LogScale,
        "index i",
        True,
    )


def test_images_keep_their_colours_and_zoom_together_if_they_are_of_one_size():
    colour = RANDOM.random((3, 6, 10))
    layout = views.images({"first": colour, "as Pillow has it": colour.transpose(1, 2, 0), "kernel": np.eye(3)})
    for image in list(layout)[:2]:
        assert np.stack([image.dimension_values(name, flat=False) for name in "RGB"]) == pytest.approx(
            255 * colour, abs=0.51
        )
    ranges = {each.title.text: each.x_range for each in figures(layout)}
    assert ranges["first"] is ranges["as Pillow has it"] is not ranges["kernel"]


@pytest.mark.parametrize(("values", "scale"), [([0.2, 0.7], (0, 1)), ([3, 250], (3, 250)), ([0, 0], (0, 1))])
def test_an_image_is_drawn_on_its_own_scale(values, scale):
    assert views.images([values]).opts.get().kwargs["clim"] == scale


def test_images_as_users_hold_them_are_not_mixed_up():
    grey, photo = RANDOM.random((8, 8)), RANDOM.integers(0, 256, (8, 8)).astype(np.uint8)
    assert [picture(each).tolist() for each in views.images([photo, photo.T])] == [photo.tolist(), photo.T.tolist()]
    scales = [each.opts.get().kwargs["clim"] for each in views.images({"8-bit": photo, "restored": grey})]
    assert scales == [(photo.min(), photo.max()), (0, 1)]
    assert picture(views.images(np.stack([grey, grey.T])))[:32:4, 33:65:4] == pytest.approx(grey.T)
    batch = RANDOM.random((2, 8, 8, 3))
    assert views.images(batch).dimension_values("G", flat=False)[:32:4, :32:4] == pytest.approx(
        255 * batch[0, ..., 1], abs=0.51
    )


def test_columns_layers_networks_losses_and_tables_are_taken_as_they_come():
    assert views.picard(A, Y[:, None]).get(1)["magnitude"] == pytest.approx(abs(U.T @ Y))
    network = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU(), torch.nn.Linear(3, 2))
    assert views.spectrum(network[0])["singular_value"] == pytest.approx(
        np.linalg.svdvals(network[0].weight.detach()), 1e-5
    )
    assert [picture(each).shape for each in views.gramian(network)] == [(3, 3), (2, 2)]
    assert views.history([torch.ones((), requires_grad=True) * n for n in (2, 1)])["loss"].tolist() == [2, 1]
    table = hv.Dataset(
        {"k": [1, 1, 2], "d": [1, 1, 2], "s": [1.0, 3.0, 5.0], "t": [7, 8, 9]}, [], list("kdst")
    ).dframe()
    assert views.heat_map(table, "k", "d", "s")["s"].tolist() == [2, 5]


def test_the_search_for_lambda_reaches_the_least_singular_value():
    hilbert = 1 / (np.arange(14)[:, None] + np.arange(14) + 1)
    curve, lowest = views.gcv(hilbert, hilbert.sum(1) + 1e-10 * np.random.default_rng(0).normal(size=14))
    assert curve["parameter"].min() < np.linalg.svdvals(hilbert)[10] ** 2 / 10
    assert "end of the range" not in lowest.label
    assert "end of the range" in views.l_curve(np.eye(3), np.ones(3)).get(1).label


def test_large_data_is_reduced_without_losing_what_stands_out():
    ramp = torch.arange(2048.0).expand(1024, -1)
    assert picture(views.images(ramp)) == pytest.approx(ramp[::4, ::4].numpy() + 1.5)
    assert picture(views.matrices(-torch.eye(1024))) == pytest.approx(-np.eye(256))
    spike = np.zeros(10**6)
    spike[123_457] = 5
    line = views.curves("t", "y", {"": (np.arange(10**6), spike)})
    assert (len(line) <= 4002, line["x"][line["y"].argmax()]) == (True, 123_457)
    assert len(views.spectrum(operators.Blur(operators.kernels.gaussian(1), (256, 256)))) <= 1000


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: views.images(np.ones(5)), "use curves"),
        (lambda: views.images({"a": np.ones((2, 1, 4, 4)), "b": np.ones((3, 1, 4, 4))}), "same length"),
        (lambda: views.curves("x", "y", {"mine": ([1, 2], [1])}), "mine has 2 values of x, but 1"),
        (lambda: views.picard(A, Y[:5]), r"must end in \(30,\)"),
        (lambda: views.filter_factors(A), "either lam or rank"),
        (lambda: views.spectrum(object()), "dense array of numbers"),
        (lambda: views.curves("x", "y", {"a": [3, 1, 2]}), "must be a pair"),
        (lambda: views.l_curve(A), "measurement y"),
        (lambda: views.singular_vectors(A, [0]), "from 1 to 12"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
