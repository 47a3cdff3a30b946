"""A plugin for the tests' server. It sets the length of two jobs that no setting controls."""

import os
import time
from pathlib import Path

from invenc.app.state import run_configs
from invenc.workflows import restore_files

full_length = run_configs.principal_run
run_configs.principal_run = lambda *arguments: full_length(*arguments).with_values({"train.steps": 1000})
write = restore_files.write_picture


def write_when_let(picture, path):
    while path.name == "held.png" and Path(os.environ["GATE"]).exists():
        time.sleep(0.05)
    write(picture, path)


restore_files.write_picture = write_when_let
