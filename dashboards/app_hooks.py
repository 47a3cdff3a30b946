"""Runs once, before the server opens its socket."""

from invenc.app.server import startup

startup.listen_on_loopback_by_default()
startup.run_named_plugins()
startup.prepare()
