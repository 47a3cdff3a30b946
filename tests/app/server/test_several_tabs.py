"""Tabs that train at the same time share the server."""

import pytest

from tests.clients import Classroom

pytestmark = pytest.mark.browser


def test_five_tabs_queue_and_take_turns(visit, server, wait):
    """One tab is real, and the others draw nothing. The server has at most four workers, so some must wait."""
    query = "?page=train&problem.data=digits&train.steps=50000"
    tab = visit(query)
    tab.wait_for_text("Untrained")
    with Classroom(server.url + query, 4) as room:
        room.press_train()
        with tab.changing("Training loss/model"):
            tab.press("Train")
        room.wait_for(r"Training: step [1-9].* place \d in the queue")
        reached = [client.step() for client in room.clients]
        with tab.changing("Training loss/model"):
            wait(lambda: all(client.step() > step for client, step in zip(room.clients, reached, strict=True)))
        tab.press("Pause")
        room.press_train()
        room.wait_for("Paused at")


@pytest.mark.thorough
def test_five_real_tabs_train_at_once(visit):
    tabs = [visit("?page=principal&problem.data=digits&principal.family=orthogonal") for _ in range(5)]
    for tab in tabs:
        tab.data("Leading vectors/image")
    for tab in tabs:
        with tab.changing("Leading vectors/image"):
            tab.press("Train")
