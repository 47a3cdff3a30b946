import pytest
import torch

from invenc.config import RunConfig
from invenc.experiments import axes
from invenc.experiments.score_map import ScoreMap, map_points
from invenc.training import Trainer

TINY = RunConfig().with_values({"problem.data": "digits", "model.width": 2, "train.steps": 25})


def test_every_cell_has_ten_steps_before_any_has_more_and_begins_with_its_own_gradient():
    trainers = []
    points = map_points(TINY, {"model.k": [1, 3], "train.rate": [0.01, 0.001]})
    cells = ScoreMap(points, lambda run: trainers.append(Trainer(run)) or trainers[-1])
    cells.advance(seconds=0)
    (alone := Trainer(points[0].config)).step()
    torch.testing.assert_close(*([each.grad for each in own.model.parameters()] for own in (trainers[0], alone)))
    for _ in range(4):
        cells.advance()
    assert [cell.step for cell in cells.cells] == [10] * 4
    while not cells.is_over:
        cells.advance()
    assert [(cell.step, cell.result.name) for cell in cells.cells] == [(25, point.key) for point in points]


def test_an_axis_without_effect_is_refused():
    with pytest.raises(ValueError, match=r"model\.lam has no effect"):
        map_points(TINY, {"model.k": [1, 3], "model.lam": [1.5, 2]})


@pytest.mark.parametrize("path", ["model.k", "model.depth", "train.seed", "problem.noise", "model.bias", "train.loss"])
def test_suggested_values_are_valid_and_can_be_typed(path):
    values = axes.suggested(TINY, path, 4)
    assert len({TINY.with_values({path: value}) for value in values}) == len(values) > 1
    assert axes.typed(TINY, path, axes.listed(values)) == values
