import gc
import json
import time
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from invenc.config.registry import REGISTRIES

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"

collect_ignore = ["plugin.py", "footprint.py", "app/shorter_runs.py", "compatibility/record.py"]
settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    return json.loads((shared / "spec" / "reference_values.json").read_text())


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


@pytest.fixture
def randn(generator):
    return lambda *shape: torch.randn(*shape, generator=generator, dtype=torch.float64)


@pytest.fixture(autouse=True)
def forget_registered_parts():
    """Before each test, since the examples in docstrings register parts too."""
    for registry in REGISTRIES.values():
        for name in [name for name, part in registry.items() if not part.built_in]:
            del registry[name]


def pytest_collection_finish():
    gc.freeze()  # Otherwise every full collection of garbage walks through all that the tests have imported.


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture
def wait():
    def until(predicate):
        for _ in range(2400):
            if predicate():
                return
            time.sleep(0.05)
        pytest.fail("gave up waiting")

    return until
