"""Restorations that run in the background."""

import threading

import numpy as np
import pytest

from invenc.app.state import restore_jobs
from invenc.config import limits
from invenc.data.picture import Picture
from invenc.workflows import Restoration


def test_restorations_queue_up_to_a_limit_and_can_be_cancelled(wait):
    gate = threading.Event()

    def restorer(picture, progress):
        gate.wait()
        progress(1)
        return picture, Restoration("model")

    def job():
        original = restore_jobs.Original("a.npy", lambda: Picture(np.eye(3), "YX"))
        return restore_jobs.Job([original], restorer, None, lambda: None)

    jobs = [job()]
    wait(lambda: jobs[0].state == "running")
    jobs += [job() for _ in range(limits.LIVE_RESTORES - 1)]
    try:
        with pytest.raises(ValueError, match="Try again"):
            job()
        for each in jobs[:2]:
            each.cancel()
        wait(lambda: not jobs[1].busy)
        jobs.append(job())
    finally:
        gate.set()
    wait(lambda: not any(each.busy for each in jobs))
    assert [each.state for each in jobs] == ["stopped"] * 2 + ["done"] * 3
    assert (np.load(jobs[-1].result) == np.eye(3)).all()
