"""Where a tab's session waits for a reload."""

import secrets
import time

from invenc.app.state.session import Session
from invenc.config import limits


class SessionCache:
    """Sessions by a token that only their tab knows. Use it from the event loop alone."""

    def __init__(self, seconds: float = limits.KEPT_SECONDS, capacity: int = limits.KEPT_BYTES) -> None:
        self.seconds, self._capacity = seconds, capacity
        self._sessions: dict[str, Session] = {}
        self._left: dict[str, float] = {}

    def add(self, session: Session) -> str:
        """A reload comes sooner than the server notices that the old page has gone, so open ones are here too."""
        token = secrets.token_hex(16)
        self._sessions[token] = session
        return token

    def take(self, token: str) -> Session | None:
        self._left.pop(token, None)
        return self._sessions.pop(token, None)

    def leave(self, token: str) -> None:
        if session := self._sessions.get(token):
            session.suspend()
            self._left[token] = time.monotonic()
            if not session.memory() or sum(session.memory().values()) > self._capacity:
                self._drop(token)
            self.tidy()

    def tidy(self) -> None:
        """Drop the sessions that have waited too long, and then the oldest until the rest fit."""
        for token, left in list(self._left.items()):
            blocks = {key: size for each in self._left for key, size in self._sessions[each].memory().items()}
            if time.monotonic() - left < self.seconds and sum(blocks.values()) <= self._capacity:
                break
            self._drop(token)

    def _drop(self, token: str) -> None:
        if session := self.take(token):
            session.close()
