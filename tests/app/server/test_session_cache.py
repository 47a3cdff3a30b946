"""A closed tab's session waits for a reload."""

import pytest

from invenc.app.server.session_cache import SessionCache
from invenc.app.state.session import Session
from invenc.app.state.settings import DEFAULTS, to_query

SHORT = {"problem.data": "digits", "train.steps": 5}


@pytest.fixture
def trained(wait):
    def make():
        session = Session(DEFAULTS.with_values(SHORT))
        session.encoder.toggle()
        wait(lambda: session.encoder.frame.state == "finished")
        return session

    return make


def test_a_reload_keeps_a_model_only_for_its_own_settings(trained):
    for changes, kept in (({"page": "weights"}, True), ({"model.k": 3}, False)):
        config = DEFAULTS.with_values(SHORT | changes)
        session = Session(config)
        assert session.take_over(trained(), dict(part.split("=") for part in to_query(config).split("&"))) == []
        assert (session.encoder.frame.state == "finished") == kept


def test_the_cache_keeps_the_newest_that_fit_for_a_time(trained):
    sessions = [trained() for _ in range(3)]
    cache = SessionCache(capacity=sum((sessions[0].memory() | sessions[1].memory()).values()))
    tokens = [cache.add(session) for session in (*sessions, Session(DEFAULTS))]
    for token in tokens:
        cache.leave(token)
    assert [cache.take(tokens[index]) for index in (0, 1, 1, 3)] == [None, sessions[1], None, None]
    assert not sessions[0].memory()
    cache.seconds = 0
    cache.tidy()
    assert cache.take(tokens[2]) is None
