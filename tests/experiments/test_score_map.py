import pytest
import torch

from invenc.config import RunConfig
from invenc.experiments import axes
from invenc.experiments.score_map import ScoreMap, map_points
from invenc.training import Trainer

TINY = RunConfig().with_values({"problem.data": "digits", "model.width": 2, "train.steps": 25})


@pytest.mark.parametrize("down", [{"train.rate": [0.01, 0.001]}, {"model.depth": [2, 3]}], ids=["batched", "apart"])
def test_every_cell_has_ten_steps_before_any_has_more_and_begins_with_its_own_gradient(down):
    trainers = []
    points = map_points(TINY, {"model.k": [1, 3]} | down)
    cells = ScoreMap(points, lambda run: trainers.append(Trainer(run)) or trainers[-1])
    cells.advance(seconds=0)
    (alone := Trainer(points[0].config)).step()
    torch.testing.assert_close(*([each.grad for each in own.model.parameters()] for own in (trainers[0], alone)))
    while min(cell.step for cell in cells.cells) < 10:
        cells.advance()
    assert [cell.step for cell in cells.cells] == [10] * 4
    while not cells.is_over:
        cells.advance()
    assert [(cell.step, cell.result.name) for cell in cells.cells] == [(25, point.key) for point in points]


@pytest.mark.filterwarnings("ignore:The model does worse")
def test_cells_that_differ_only_in_numbers_step_together_and_a_refused_one_stops_no_other():
    def build(run):
        if (run.model.k, run.model.depth) == (2, 2):
            raise ValueError("Too large.")
        return Trainer(run)

    points = map_points(TINY, {"model.k": [1, 1.5, 2, 3, 4], "model.depth": [2, 3]})
    (cells := ScoreMap(points, build)).advance()
    assert [cell.step for cell in cells.cells] == [10, 0, 10, 0, 0, 0, 10, 0, 10, 0]
    while not cells.is_over:
        cells.advance()
    assert [cell.result.message for cell in cells.cells if cell.result.status == "failed"] == ["Too large."]
    for cell in cells.cells[5::3]:
        assert cell.snapshot.latest.psnr_x == pytest.approx(Trainer(cell.point.config).fit().latest.psnr_x, abs=0.02)


def test_a_misspelt_axis_is_named_in_one_line():
    with pytest.raises(ValueError, match=r"^model\.kk: [^\n]*no such setting$"):
        map_points(TINY, {"model.kk": [1, 3], "train.seed": [0, 1]})


def test_an_axis_without_effect_is_refused():
    with pytest.raises(ValueError, match=r"model\.lam has no effect"):
        map_points(TINY, {"model.k": [1, 3], "model.lam": [1.5, 2]})


@pytest.mark.parametrize("path", ["model.k", "model.depth", "train.seed", "problem.noise", "model.bias", "train.loss"])
def test_suggested_values_are_valid_and_can_be_typed(path):
    values = axes.suggested(TINY, path, 4)
    assert len({TINY.with_values({path: value}) for value in values}) == len(values) > 1
    assert axes.typed(TINY, path, axes.listed(values)) == values


@pytest.mark.parametrize(("family", "depths"), [("tied", [1, 2, 3, 4]), ("hybrid", [3, 4, 5, 6])])
def test_suggested_values_leave_out_those_that_the_model_cannot_have(family, depths):
    assert axes.suggested(TINY.with_values({"model.family": family}), "model.depth", 4) == depths
