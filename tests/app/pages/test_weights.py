"""The Weights page: its slider over a run's steps, and an uploaded checkpoint."""

import io
import zipfile

import pytest
import torch
from safetensors.torch import save

import invenc
from invenc.config import limits


def tiles(tab):
    tab.page.prepare(tab.session.settings.config)()
    return {label: value for label, value, _ in tab.page._tiles.rows}


def layers(count):
    generator = torch.Generator().manual_seed(0)
    return {f"blocks.{place}.attn.qkv.weight": torch.randn(12, 4, generator=generator) for place in range(count)}


def test_the_slider_shows_the_model_as_it_was_at_that_step(headless):
    tab, largest = headless(), {}
    tab.set({"page": "weights"})
    for step in range(4):
        largest[step] = f"{invenc.analysis.weight_views(tab.settle().snapshots[0].model)[1].singular_values[0]:.3g}"
        tab.press("Step")
    assert len(set(largest.values())) > 2
    for step, value in largest.items():
        tab.set({"inspect.step": step})
        assert tiles(tab)["Largest singular value"] == value
    tab.page._go_to(4)
    assert tab["inspect.step"] is None


def test_a_bad_or_oversized_checkpoint_leaves_the_last_one(headless, monkeypatch):
    tab = headless()
    tab.upload("checkpoint", {"good.safetensors": save(layers(2))})
    shown = tiles(tab)
    torch.save({"weight": torch.ones(1).expand(2**20, 2**10)}, hollow := io.BytesIO())
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.pkl", bytes(2**21))
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 2**20)
    for files, words in (
        ({"bad.safetensors": b"nonsense"}, "^bad.safetensors cannot be read"),
        ({"vectors.safetensors": save({"bias": torch.ones(3)})}, "no matrix or kernel"),
        ({"a.safetensors": save(layers(1)), "b.safetensors": save(layers(1))}, "several checkpoints"),
        ({"hollow.pt": hollow.getvalue()}, "entries in all"),
        ({"packed.pt": packed.getvalue()}, "unpacks to more"),
    ):
        with pytest.raises(ValueError, match=words):
            tab.upload("checkpoint", files)
    assert tiles(tab) == shown


@pytest.mark.browser
@pytest.mark.thorough
def test_hundreds_of_layers_in_shards(visit, tmp_path):
    state, paths = layers(300), [tmp_path / f"model-0000{place}-of-00002.safetensors" for place in (1, 2)]
    for place, path in enumerate(paths):
        path.write_bytes(save(dict(list(state.items())[place::2])))
    tab = visit("?page=weights&inspect.source=uploaded")
    tab.upload("Upload a checkpoint", paths[0])
    tab.wait_for_text("Only 1 of the checkpoint's 2 shards")
    tab.upload("Upload a checkpoint", *paths)
    tab.wait_for_text("300 weights measured")
    tab.page.get_by_role("cell", name=(name := "blocks.280.attn.qkv.weight")).click()
    tab.wait_for_text(f"{name} (12×4)")
    tab.reload()
    tab.wait_for_text(f"{name} (12×4)")
    assert tab.tile("Largest singular value") == f"{torch.linalg.matrix_norm(state[name], 2):.3g}"
    tab.slide("inspect.heads")
    tab.wait_for_text("1,200 weights measured")
    assert f"{name}[v0]" in tab.download("Save the report", tmp_path).read_text()
    assert f"{name}[v0]" in tab.exported(tmp_path)
    tab.choose("inspect.source", "The Train page's model")
    tab.wait_for_text("(latest)")


def test_the_chosen_weight_stays_when_heads_are_split_or_do_not_fit(headless):
    tab = headless()
    tab.upload("checkpoint", {"model.safetensors": save(layers(3))})
    tab.set({"weight": 2})
    shown = tiles(tab)
    for heads, place in ((2, 14), (3, 2)):
        tab.set({"inspect.heads": heads})
        assert (tiles(tab), tab["weight"]) == (shown, place)
    assert "among 3 heads" in tab.page.notice.text
