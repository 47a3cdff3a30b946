"""A plugin for the tests' server. It shortens the one run whose length no setting controls."""

from invenc.app.state import runs

full_length = runs.principal_run
runs.principal_run = lambda *arguments: full_length(*arguments).with_values({"train.steps": 1000})
