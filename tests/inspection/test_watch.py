import copy
import itertools
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import invenc
from invenc.inspection import watch as watching


def trained(record_with=None, steps=12):
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.utils.parametrizations.spectral_norm(nn.Conv2d(1, 3, 3)), nn.BatchNorm2d(3), nn.Dropout()
    )
    network.extend([nn.Flatten(), nn.Linear(12, 2)])
    optimiser, copies = torch.optim.Adam(network.parameters(), 0.05), []
    watch = None if record_with is None else invenc.Watch(network, (1, 4, 4), **record_with)
    for step in range(steps):
        optimiser.zero_grad()
        network(torch.randn(4, 1, 4, 4)).square().mean().backward()
        optimiser.step()
        copies.append(copy.deepcopy(network))
        if watch:
            watch.record(step)
    return watch, copies


def test_it_records_what_inspect_measures_and_leaves_the_training_as_it_was():
    (watch, copies), (_, unwatched) = trained({"every": 5}), trained()
    torch.testing.assert_close(copies[-1].state_dict(), unwatched[-1].state_dict(), rtol=0, atol=0)
    assert list(watch.reports) == [0, 5, 10, 11]
    for step, rows in watch.table.groupby("step"):
        assert rows.drop(columns="step").set_index("name").equals(invenc.inspect(copies[step], (1, 4, 4)).table)
    curve = watch.timeline("largest", ["4"])
    assert curve["largest"].tolist() == [report["4"].matrix.own.largest for report in watch.reports.values()]


def test_weights_that_moved_after_the_last_call_are_not_recorded_under_its_step():
    watch = invenc.Watch(layer := nn.Linear(2, 2), every=10)
    watch.record(), watch.record()
    nn.init.eye_(layer.weight)
    assert list(watch.reports) == [0]


def test_by_default_recording_keeps_to_its_share_of_a_mock_clock(monkeypatch):
    now = SimpleNamespace(value=0.0, monotonic=lambda: now.value)
    measure = watching.report_of

    def slow(*arguments):
        now.value += 0.1
        return measure(*arguments)

    monkeypatch.setattr(watching, "time", now)
    monkeypatch.setattr(watching, "report_of", slow)
    watch = invenc.Watch(nn.Linear(2, 2))
    for _ in range(10_000):
        now.value += 0.01
        watch.record()
    assert watch.seconds / 100 == pytest.approx(0.025, abs=0.002)


def test_a_long_run_keeps_every_row_and_evenly_spread_figures():
    watch = invenc.Watch(nn.Linear(2, 2), every=1)
    for step in range(200):
        watch.record(torch.tensor(step))
    steps = list(watch.reports)
    assert (len(watch.table), len(steps), steps[0], steps[-1]) == (200, 60, 0, 199)
    assert max(after - before for before, after in itertools.pairwise(steps)) <= 7


def test_a_step_that_falls_or_a_weight_that_breaks_is_warned_of_and_ends_nothing():
    watch = invenc.Watch(layer := nn.Linear(2, 2), every=1)
    with pytest.raises(ValueError, match="Nothing is recorded"):
        watch.timeline()
    with pytest.warns(UserWarning, match="counts on from 2"):
        list(map(watch.record, (0, 1, 0, 1, 0)))
    layer.weight.data.fill_(torch.nan)
    with pytest.warns(UserWarning, match="At step 5, some weights hold NaN"):
        watch.record(1)
    assert watch.table["step"].tolist() == [0, 1, 2, 3, 4]
