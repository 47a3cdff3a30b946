"""The Prior page, and priors on the other pages."""

import pytest

from invenc.app.pages import prior
from invenc.app.state.settings import from_query

SMALL = {"page": "prior", "prior.size": 64, "prior.steps": 120, "problem.operator.kind": "motion"}


def decibels(tab, label="With the prior"):
    return float(tab.tiles()[label].removesuffix(" dB"))


def test_it_learns_to_pass_total_variation_and_each_letter_changes_the_picture(headless):
    tab = headless({"page": "prior", "prior.steps": 250}, base={})
    assert decibels(tab) + 3 < decibels(tab, "Total variation") < decibels(tab, "Untrained cosines")
    tab.press("Train")
    assert (trained := decibels(tab)) > decibels(tab, "Total variation")
    for path, value in {"prior.lam": 0.01, "prior.rounds": 1, "prior.k": 0.2}.items():
        usual = tab[path]
        tab.set({path: value})
        assert decibels(tab) < trained - 1
        tab.set({path: usual})
    tab.reload()
    assert decibels(tab) == trained
    tab.set({"problem.operator.kind": "mask"})
    assert tab.latest.step == 250, "another operator needs no new prior"


def test_the_convex_switch_shows_its_cost_and_the_export_repeats_it(headless):
    tab = headless(SMALL | {"prior.convex": True, "prior.steps": 10, "prior.start": "cosine"}, base={})
    tab.press("Train")
    convex, cost, printed = decibels(tab), decibels(tab, "The guarantee costs"), tab.exported()
    slider, caption = tab.page._weight.widget, tab.page._tiles.rows[0][2]
    assert f"automatic λ = {list(slider.offered)[slider.index]:.2g}," in caption
    tab.set({"prior.convex": False})
    assert decibels(tab) == pytest.approx(convex + cost, abs=0.011)
    assert all(f"With the prior: {each:.2f} dB" in printed for each in (convex, decibels(tab)))


@pytest.mark.parametrize(("photo", "marked"), [("chelsea", True), ("camera", False), ("phantom", False)])
def test_a_photograph_that_the_prior_was_trained_on_is_marked(headless, photo, marked):
    tab = headless(SMALL | {"prior.photo": photo}, base={})
    assert ("trained on this" in tab.drawn()._note.text) == marked
    chosen = {"method": "prior", "prior": "ridge", "photo": photo, "size": 64, "rounds": 2}
    tab.set({"page": "regularise"} | {f"regularise.{name}": value for name, value in chosen.items()})
    assert ("trained on this" in tab.drawn()._remark.text) == marked


def test_the_pages_prior_and_its_file_restore_alike(headless):
    tab = headless(SMALL | {"prior.steps": 10, "prior.start": "cosine", "restore.rounds": 2}, base={})
    tab.press("Train")
    _, content = prior._file(tab.session)
    with pytest.raises(ValueError, match="Upload it on the Restore page"):
        tab.open_model(content)
    tab.set({"page": "restore", "restore.method": "prior", "restore.prior": "uploaded"})
    assert "Upload a model" in tab.drawn().notice.text
    tab.upload("restoring_model", {"mine.safetensors": content})
    uploaded = tab.drawn()._after._images["red"]
    assert "prior, λ =" in tab.exported()
    tab.set({"restore.prior": "learned"})
    assert tab.drawn()._after._images["red"].equal(uploaded)
    tab.set({"restore.prior": "ridge"})
    assert not tab.drawn()._after._images["red"].equal(uploaded)


@pytest.mark.parametrize("path", ["restore.prior", "regularise.prior", "model.prior"])
def test_an_address_cannot_name_a_file_on_the_server(path):
    config, refused = from_query({path: "runs/mine"})
    assert (len(refused), config) == (1, from_query({})[0])
