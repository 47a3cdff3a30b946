"""The Map page beside another tab's sliders, and whether its cells would train faster as one batched model."""

import copy
import time

import torch
from torch import Tensor
from torch.func import functional_call, stack_module_state, vmap

from benchmarks.speed.serving import IMAGE, slider, within
from benchmarks.speed.timing import Row, Rows, Setting, race
from invenc.config import RunConfig, with_starting_point
from invenc.training import Trainer, losses
from tests.browser import Tab, chromium, serving
from tests.clients import Classroom

CELLS = 16


class Loss(torch.nn.Module):
    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.model, self._train = copy.deepcopy(trainer.model), trainer.config.train

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return losses.objective(self.model, x, y, self._train, torch.Generator())


def batched() -> Row:
    """It favours the batch: all its models share k and λ, and it leaves out the optimiser, which would not gain."""
    trainer = Trainer(with_starting_point(RunConfig().with_values({"model.family": "hybrid", "train.device": "cpu"})))
    batch, cells = trainer.problem.batch(8, trainer.generator)[:2], [Loss(trainer) for _ in range(CELLS)]
    stacked, together = stack_module_state(cells), vmap(lambda *own: functional_call(cells[0], own, batch))
    steps = {
        "batched": lambda: together(*stacked).sum().backward(),
        "apart": lambda: [cell(*batch).backward() for cell in cells],
    }
    result = "{batched:.0f} ms against {apart:.0f}".format(**race(steps))
    return Row(f"{CELLS} gradients as one batched model, and one by one", result)


def rows(setting: Setting) -> Rows:
    with serving() as server, chromium() as browser:
        tab, firsts, wholes = Tab(browser, server.url), [], []
        tab.data(IMAGE)
        for turn in range(3):  # Another noise level for each, so that no baseline is cached.
            with Classroom(f"{server.url}?page=map&problem.noise={0.01 + turn / 1000}", 1, "Press Train") as room:
                began = time.perf_counter()
                room.press_train()
                room.wait_for("every cell is at step 10 of 150")
                firsts.append(1000 * (time.perf_counter() - began))
                moved = slider(tab, "beside a map", 400)
                room.wait_for("Finished 16")
                wholes.append(time.perf_counter() - began)
        yield within("Ten steps in every cell of a 4×4 map", firsts, 10_000)
        yield Row("The whole map, while the sliders move", f"{min(wholes):.0f} to {max(wholes):.0f} s")
        yield moved
        assert not server.errors(), server.errors()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # As on the server.
    yield batched()
    torch.set_num_threads(threads)
