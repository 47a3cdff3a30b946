"""Files as people save them, the command that reads them, and what a report makes of them."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import holoviews as hv
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from typer.testing import CliRunner

import invenc
from invenc.cli import app
from tests.browser import chromium


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), *(nn.Linear(4, 4) for _ in range(10)))


def sharded(state, folder, save, ending):
    places = {name: f"model-0000{1 + place % 2}-of-00002.{ending}" for place, name in enumerate(state)}
    for file in set(places.values()):
        save({name: state[name] for name in state if places[name] == file}, folder / file)
    (index := folder / f"model.{ending}.index.json").write_text("\ufeff" + json.dumps({"weight_map": places}))
    return index


def test_every_way_of_saving_gives_the_same_table(network, tmp_path):
    state, optimiser = network.state_dict(), torch.optim.Adam(network.parameters(), 0.0)
    sum(each.sum() for each in network.parameters()).backward()
    optimiser.step()
    save_file(state, tmp_path / "whole.safetensors")
    torch.save(state, tmp_path / "old.PTH", _use_new_zipfile_serialization=False)
    torch.save({"epoch": 3, "state_dict": state, "optimizer_states": [optimiser.state_dict()]}, tmp_path / "run.ckpt")
    paths = [tmp_path / name for name in ("whole.safetensors", "old.PTH", "run.ckpt")]
    for ending, save in (("safetensors", save_file), ("bin", torch.save)):
        (folder := tmp_path / ending).mkdir()
        paths += [sharded(state, folder, save, ending), str(folder)]
    expected = invenc.inspect(network, operators=False).table
    assert list(invenc.inspect(paths[0]).weights) == list(expected.index)
    for path in paths:
        assert invenc.inspect(path, operators=False).table.sort_index().equals(expected.sort_index())
    with pytest.warns(UserWarning, match="Only 1 of the checkpoint's 2 shards"):
        invenc.inspect(shard := tmp_path / "safetensors" / "model-00001-of-00002.safetensors")
    shard.unlink()
    with pytest.raises(ValueError, match=r"lists model-00001-of-00002\.safetensors"):
        invenc.inspect(shard.parent)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_few_bits_are_measured_exactly(dtype, network, tmp_path):
    state = {name: each.to(dtype) for name, each in network.state_dict().items()}
    save_file(state, path := tmp_path / "model.safetensors")
    assert invenc.inspect(path).table.equals(invenc.inspect({name: each.float() for name, each in state.items()}).table)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_code_from_a_file_is_run(network, tmp_path):
    for content in ({"weight": torch.eye(2), "more": Touches(tmp_path / "touched")}, network):
        torch.save(content, tmp_path / "model.pt")
        with pytest.raises(ValueError, match=r"holds more than tensors .* would run code"):
            invenc.inspect(tmp_path / "model.pt")
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(("name", "save"), [("a.safetensors", save_file), ("a.pt", torch.save)])
def test_a_damaged_file_is_named(name, save, network, tmp_path):
    save(network.state_dict(), path := tmp_path / name)
    for content in (path.read_bytes()[:-40], b"", b"version https://git-lfs.example/spec/v1\n"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"{name} cannot be read"):
            invenc.inspect(path)


def test_invencs_own_file_is_inspected_as_its_model():
    path = Path(invenc.__file__).parent / "app" / "assets" / "starter.safetensors"
    assert invenc.inspect(path).table.equals(invenc.inspect(invenc.load(path)).table)


def test_two_checkpoints_are_matched_by_name(network):
    before = invenc.inspect(network)
    nn.init.orthogonal_(network[2].weight)
    network[3] = nn.Linear(4, 5)
    comparison = before.compare(invenc.inspect({f"module.{name}": each for name, each in network.state_dict().items()}))
    changes = comparison.table["reid_change"]
    assert changes[changes != 0].to_dict() == {"2.weight": pytest.approx(-before.table["reid"]["2.weight"], abs=1e-6)}
    assert comparison.unmatched == ("3.weight", "module.3.weight")
    assert comparison.overview()[0].Scatter.After["reid"].tolist() == comparison.table["reid_after"].tolist()
    with pytest.raises(ValueError, match="No weight has the same name"):
        before.compare(invenc.inspect(nn.Linear(2, 2)))


def test_the_views_draw_what_was_measured(network, tmp_path):
    report = invenc.inspect(network)
    dots = report.overview(operator=True)[0].Scatter.This_network
    assert dots["reid"].tolist() == report.table["operator_reid"].fillna(report.table["reid"]).tolist()
    weight, (gramian, spectrum, _) = network[2].weight.detach(), report.layer("2")
    assert gramian.dimension_values("value", flat=False) == pytest.approx((weight.T @ weight).numpy(), abs=1e-6)
    assert spectrum.Curve.This_weight["value"] == pytest.approx(torch.linalg.svdvals(weight).numpy(), rel=1e-5)
    for view in (report.layer("0"), report.compare(report).layer("0.weight")):
        assert hv.render(view, backend="bokeh")
    assert invenc.views.save(report.layer("0"), tmp_path / "layer.svg").stat().st_size > 10_000
    with pytest.raises(KeyError, match=r"nearest names are 11\.weight"):
        report.layer("11.wieght")


def test_the_command_prints_the_table_or_its_rows(network, tmp_path):
    save_file(network.state_dict(), path := tmp_path / "model.safetensors")
    table, run = invenc.inspect(path).table, lambda *more: CliRunner().invoke(app, ["inspect", str(path), *more])
    assert all(words in run().stdout for words in (f"{table['reid'].iloc[0]:.3g}", "circular", "stride 1", "Skipped"))
    rows = json.loads(run("--json", "--out", str(tmp_path / "new" / "report.html")).stdout, parse_constant=pytest.fail)
    assert {row["name"]: row["reid"] for row in rows} == table["reid"].to_dict()
    assert "format_version 1" in (tmp_path / "new" / "report.html").read_text()
    assert json.loads(run("--json", "--against", str(path), "--input-shape", "2,6,6").stdout)[0]["reid_change"] == 0


@pytest.mark.browser
def test_the_saved_report_works_alone_and_keeps_names_as_text(tmp_path, randn):
    name = "</script><img src=x onerror=alert(1)>$$a$$"
    report = invenc.inspect({"conv.weight": randn(4, 4, 3, 3), name: randn(6, 9), f"{name}.bias": randn(3)})
    seen = []

    def look():
        with chromium() as browser:
            page = browser.new_page()
            for event in ("pageerror", "dialog", "request"):
                page.on(event, seen.append)
            page.goto(report.save(tmp_path / "report.html").as_uri())
            page.get_by_text("conv.weight, as a bank of filters").wait_for()
            page.get_by_label("Convolutions as").select_option(index=1)
            page.get_by_text(f"Largest singular value: {report.table['operator_largest'].iloc[0]:.3g}").wait_for()
            page.get_by_role("cell", name=name).click()
            page.get_by_text(f"{name}, as a matrix").wait_for()

    with ThreadPoolExecutor(1) as apart:  # The dashboard's tests may have left Playwright running on this thread.
        apart.submit(look).result()
    assert [each.url for each in seen if not each.url.startswith("data:")] == [(tmp_path / "report.html").as_uri()]
