"""Runs once, before the server opens its socket."""

from invenc.app import server

server.listen_on_loopback_by_default()
server.run_named_plugins()
server.prepare()
