"""Clients that speak Bokeh's protocol as a tab does but draw nothing, so that a class fits on one machine."""

import asyncio
import json
import re
import threading
import time

from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect

OPENINGS = r"Train(?:ing:|ed beforehand)|Finished |Untrained|Preparing the|Paused at|at its limit|\d+ models of"
STATUS = re.compile(rf'(?:{OPENINGS})[^"<]*')


def _objects(value):
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(part)


class Client:
    """`statuses` holds each text that the line beside the Train button has shown, and each refusal to train."""

    def __init__(self):
        self.statuses = []

    def step(self):
        """The furthest step of training that it has seen."""
        return max(int(step.replace(",", "")) for step in re.findall(r"step ([\d,]+)", " ".join(self.statuses)))

    async def open(self, url):
        page = (await AsyncHTTPClient().fetch(url, request_timeout=300)).body.decode()
        protocols = ["bokeh", re.search(r'"token":\s*"([^"]+)"', page)[1]]
        address = url.split("?")[0].replace("http", "ws").rstrip("/") + "/ws"
        self._socket = await websocket_connect(address, subprotocols=protocols, max_message_size=2**28)
        await self._read()
        self._send("PULL-DOC-REQ", {})
        self.statuses += STATUS.findall(content := await self._read())
        self._buttons = [
            each["id"]
            for each in _objects(json.loads(content))
            if each.get("attributes", {}).get("class_name") == "Button"
            and '"Train"' in json.dumps(each["attributes"]["data"])
        ]
        self._event("document_ready", {})
        self._listening = asyncio.ensure_future(self._listen())

    async def _read(self):
        """The next message's content, or None once the socket has closed."""
        if (header := await self._socket.read_message()) is None:
            return None
        parts = [await self._socket.read_message() for _ in range(2 + 2 * json.loads(header).get("num_buffers", 0))]
        return parts[1]

    async def _listen(self):
        while (content := await self._read()) is not None:
            self.statuses += STATUS.findall(content)

    def _send(self, kind, content):
        for part in ({"msgid": str(time.monotonic()), "msgtype": kind}, {}, content):
            self._socket.write_message(json.dumps(part))

    def _event(self, name, values):
        event = {"type": "event", "name": name, "values": {"type": "map", "entries": list(values.items())}}
        self._send("PATCH-DOC", {"events": [{"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": event}]})

    async def press_train(self):
        for button in self._buttons:
            self._event("data_event", {"model": {"id": button}, "data": {"type": "map"}})

    async def close(self):
        self._socket.close()


class Classroom:
    """Clients on one page, served by a thread of their own. They are `ready` once they have seen such a status."""

    def __init__(self, url, count, ready="Untrained|beforehand"):
        self._loop, self.clients = asyncio.new_event_loop(), [Client() for _ in range(count)]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._each(lambda client: client.open(url))
        if ready:
            self.wait_for(ready)

    def _each(self, do):
        for client in self.clients:
            asyncio.run_coroutine_threadsafe(do(client), self._loop).result(300)

    def press_train(self):
        self._each(Client.press_train)

    def wait_for(self, pattern, seconds=300):
        """Until every client has seen such a status."""
        deadline = time.monotonic() + seconds
        while late := [each for each in self.clients if not any(re.search(pattern, text) for text in each.statuses)]:
            assert time.monotonic() < deadline, f"{len(late)} never saw {pattern!r}; one saw {late[0].statuses[-3:]}"
            time.sleep(0.05)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._each(Client.close)
        time.sleep(0.2)
        self._loop.call_soon_threadsafe(self._loop.stop)
