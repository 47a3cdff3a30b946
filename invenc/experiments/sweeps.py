"""Running a grid on Dask, into a folder that only this process writes to."""

import math
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from invenc._claims import claim
from invenc._files import refresh_file, require_folder, write_file
from invenc.config import ProblemConfig, explain
from invenc.config.problem import BUILT_IN_DATA
from invenc.data import ImageSet, load_set
from invenc.experiments import worker
from invenc.experiments.cluster import connected
from invenc.experiments.grids import Point
from invenc.experiments.results import Result, dataset, read_result, results_csv, varying
from invenc.problems.pairs import Problem, scene_side
from invenc.training.folders import SUMMARY_FILE, has_whole_model, recorded_digest, require_same_data, summary

if TYPE_CHECKING:
    from distributed import Client

TABLE_FILE = "results.csv"
TABLE_SECONDS = 5.0
Source = tuple[tuple[str, ...], int, tuple[str, ...], bool]


def _source(problem: ProblemConfig) -> Source | None:
    if len(problem.data) == 1 and problem.data[0] in BUILT_IN_DATA and not problem.measured:
        return None
    return problem.data, scene_side(problem), problem.measured, problem.grey


def _failure(point: Point, message: str) -> dict[str, bytes]:
    return {SUMMARY_FILE: summary(point.config, "failed", message, refused=point.values if point.conflict else None)}


def _checked_result(folder: Path, group: str) -> Result:
    """A run's result, which is "unreadable" if its model is missing or damaged."""
    if (result := read_result(folder, group)).status == "failed" or has_whole_model(folder):
        return result
    return result._replace(status="unreadable", message="Its model is missing or damaged.")


class Sweep:
    """Trains the runs of a grid in parallel, on Dask, into a folder, as `invenc sweep` does.

    Runs that ended in that folder before are kept. Those that failed, or whose model is missing or damaged, are tried
    again. Each gets a folder in `out/runs`, and `out/results.csv` lists them all.

    Args:
        points: From `grid` or `read_grid`.
        out: The folder.

    Attributes:
        points: All the runs.
        out: The folder.
        pending: The points that were left to do when the sweep was made.

    Example:
        >>> from invenc.config import RunConfig
        >>> from invenc.experiments import grid
        >>> sweep = Sweep(grid(RunConfig(), {"model.k": [1.5, 3]}), "runs/two-slopes")
        >>> [point.label for point in sweep.pending]
        ['k=1.5', 'k=3']
    """

    def __init__(self, points: Sequence[Point], out: str | Path) -> None:
        self.points, self.out = list(points), Path(out)
        require_folder(self.out)
        self._strangers: dict[str, Result] = {}
        self._done: dict[str, Result] = {}
        self.pending = self._left_of(self.points)

    @property
    def results(self) -> list[Result]:
        """The results of the runs that have ended, in the grid's order, as `read_results` gives them."""
        return [self._done[key] for point in self.points if (key := point.key) in self._done]

    def dataset(self) -> Any:
        """Return the finished runs as a HoloViews dataset: see `experiments.dataset`."""
        return dataset(self.results)

    def _left_of(self, points: Sequence[Point]) -> list[Point]:
        """Keep the results that the folder has for these points, and return the other points."""
        left = []
        for point in points:
            with suppress(ValueError, FileNotFoundError):
                result = _checked_result(self.out / "runs" / (key := point.key), self.out.name)
                if result.status in ("finished", "diverged"):
                    self._done[key] = result
                    continue
            left.append(point)
        return left

    def _require_same_data(self, sets: dict[Source, ImageSet]) -> None:
        """The kept runs are compared with the new ones, so their data must not have changed. It may have gone."""
        kept: dict[ProblemConfig, list[Path]] = {}
        for point in self.points:
            if (key := point.key) in self._done and recorded_digest(folder := self.out / "runs" / key):
                kept.setdefault(point.config.problem, []).append(folder)
        for config, folders in kept.items():
            if (source := _source(config)) and source not in sets:
                with suppress(ValueError):
                    sets[source] = load_set(*source)
            if source in sets:
                problem = Problem(config, sets[source])
                for folder in folders:
                    require_same_data(folder, problem)

    def _packed_data(self) -> dict[Source, bytes]:
        """The user's own data that the pending runs need, ready to send."""
        sources = dict.fromkeys(_source(point.config.problem) for point in self.pending if not point.conflict)
        sets = {source: load_set(*source) for source in sources if source}
        self._require_same_data(dict(sets))
        return {source: worker.packed(images) for source, images in sets.items()}

    def _record(self, point: Point, answer: dict[str, bytes] | str) -> tuple[Point, Result]:
        folder = self.out / "runs" / point.key
        for name, content in (_failure(point, answer) if isinstance(answer, str) else answer).items():
            write_file(folder / Path(name).name, content)  # The summary comes last, and marks the run as whole.
        self._done[point.key] = read_result(folder, self.out.name)
        return point, self._done[point.key]

    def _write_table(self) -> None:
        """This grid's runs, and then those that other grids have left in the folder."""
        for path in sorted(self.out.glob(f"runs/*/{SUMMARY_FILE}")):
            if (key := path.parent.name) not in self._done and key not in self._strangers:
                with suppress(ValueError):
                    self._strangers[key] = _checked_result(path.parent, self.out.name)
        results = [*self.results, *(result for key, result in self._strangers.items() if key not in self._done)]
        refresh_file(self.out / TABLE_FILE, results_csv(results, varying(results)))

    def _submit(self, client: "Client", points: list[Point], blobs: dict[Source, bytes], plugins: list[bytes]) -> Any:
        data = {source: client.submit(worker.unpacked, blob, pure=False) for source, blob in blobs.items()}
        futures = {}
        for point in points:
            images = None if (source := _source(point.config.problem)) is None else data[source]
            config = point.config.model_dump_json()
            futures[client.submit(worker.train_one, config, images, plugins, pure=False)] = point
        return futures

    def run(
        self, scheduler: str | None = None, workers: int | None = None, plugins: Sequence[str | Path] = ()
    ) -> Generator[tuple[Point, Result], None, None]:
        """Train the pending runs. In a script, call it under `if __name__ == "__main__":`.

        The data and the plugins are read here and sent to the workers, which need no shared disk.

        Args:
            scheduler: The address of a Dask scheduler. By default, a cluster is started on this machine.
            workers: The size of that local cluster. By default it has a worker for each GPU, or else for each core.
            plugins: The Python files that register the parts that the runs name.

        Yields:
            Each point with its result, as it ends.

        Raises:
            ValueError: If Dask is not installed, the scheduler cannot be reached or goes away, another process is
                writing to the folder, or the data has changed since the runs that are kept.
        """
        blobs = self._packed_data()
        with claim(self.out):
            left = self._left_of(self.pending)  # Another process may have done some since this sweep was made.
            try:
                yield from (self._record(point, point.conflict) for point in left if point.conflict)
                if runnable := [point for point in left if not point.conflict]:
                    with connected(scheduler, workers, len(runnable)) as client:
                        futures = self._submit(client, runnable, blobs, [Path(path).read_bytes() for path in plugins])
                        yield from self._collect(futures)
            finally:
                self._write_table()

    def _collect(self, futures: dict[Any, Point]) -> Generator[tuple[Point, Result], None, None]:
        from distributed import KilledWorker, as_completed

        written = -math.inf
        for future in as_completed(futures):
            if future.cancelled():
                raise ValueError("The scheduler has gone. What has finished is kept, and the same command goes on.")
            try:
                answer = future.result()
            except KilledWorker:
                answer = "Every worker that took this run died, perhaps for want of memory."
            except Exception as error:
                answer = explain(error)
            future.release()
            ended = self._record(futures.pop(future), answer)
            if time.monotonic() - written > TABLE_SECONDS:
                self._write_table()
                written = time.monotonic()
            yield ended
