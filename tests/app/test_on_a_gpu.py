"""The dashboard against a real GPU."""

import pytest
import torch

from invenc._devices import uses_gpu_fully
from invenc.config.dashboard import PAGES
from tests.clients import Classroom

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not uses_gpu_fully(), reason="needs INVENC_FULL_GPU=1")]


@pytest.mark.parametrize("page", PAGES)
def test_every_page_trains_and_draws(page, headless, recwarn):
    shorter = {"train.steps": 30, "prior.steps": 30, "map.steps": 20, "map.size": 2, "regularise.method": "tv"}
    tab = headless({"page": page}, base=shorter)
    tab.press("Reset")
    tab.press("Train")
    if page == "map":
        tab.train_map()
        assert {cell.result.status for cell in tab.session.map.cells} == {"finished"}
    assert (tab.slot.frame.state, tab.drawn().notice.text) == ("finished", "")
    assert tab.slot._run._trainers[0].device.type == "cuda"
    assert [
        str(each.message) for each in recwarn if "GPU" in str(each.message) or "recorded" in str(each.message)
    ] == []


@pytest.mark.parametrize("method", ["tv", "prior", "richardson-lucy"])
def test_regularise_solves_there(method, headless):
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    tab = headless({"regularise.method": method, "regularise.size": 128}, base={})
    study = tab.drawn()._study
    assert (study.trial(method).x.device.type, tab.page.notice.text) == ("cpu", "")
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before + 1000


def test_several_tabs_share_it(server):
    with (
        Classroom(f"{server.url}?page=train&train.steps=300", 6) as trainers,
        Classroom(f"{server.url}?page=map&map.size=3&map.steps=30", 2, "Press Train") as maps,
    ):
        trainers.press_train()
        maps.press_train()
        trainers.wait_for("Finished at step 300")
        maps.wait_for("Finished 9 models")
    assert (server.errors(), "recorded" in server.log.read_text()) == ("", False)
