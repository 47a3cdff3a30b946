"""A checkpoint that a visitor has uploaded to the Weights page."""

import math
import zipfile
from contextlib import suppress

from invenc.app.server.scratch_files import Files, hiding
from invenc.config import limits
from invenc.inspection import Report
from invenc.inspection.checkpoints import file_weights, files_of, missing_shards
from invenc.inspection.heads import with_heads
from invenc.inspection.reading import report_of
from invenc.inspection.sources import Source
from invenc.inspection.text import remarks
from invenc.inspection.weight import Effort

EFFORT = Effort(longest=limits.LIVE_DECOMPOSED_SIDE, known=5e9)
ADVICE = "`invenc inspect` has no such limit."


def _require_small_unpacked(files: Files) -> None:
    for path in filter(zipfile.is_zipfile, files.paths):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:  # Reading it then says what is wrong.
            if sum(member.file_size for member in archive.infolist()) > limits.UPLOAD_BYTES:
                raise ValueError(f"{path.name} unpacks to more than the limit of an upload. {ADVICE}")


class Checkpoint:
    """It is inspected at once, so that a file that cannot be is refused. Several files are the shards of one."""

    def __init__(self, files: Files) -> None:
        self.files, self._reports = files, dict[int, Report]()
        _require_small_unpacked(files)
        self._shards = files_of(files.paths[0] if len(files.paths) == 1 else files.folder)
        self.warning = missing_shards(self._shards)
        if not (report := self.report(0)).weights:
            raise ValueError(" ".join([f"{report.title} has no matrix or kernel to measure.", *remarks(report)]))

    def report(self, heads: int) -> Report:
        """With attention's weights split among so many heads, or not at all for 0."""
        if (kept := self._reports.get(heads)) is not None:
            return kept
        with hiding(self.files.folder):
            found = list(file_weights(self._shards, limits.LIVE_MODEL_WEIGHTS))
        entries = sum(math.prod(each.shape) for each in found if isinstance(each, Source))
        found = with_heads(found, heads) if heads else found
        if sum(isinstance(each, Source) for each in found) > limits.LIVE_INSPECTED or entries > limits.UPLOAD_BYTES:
            raise ValueError(
                f"This page takes up to {limits.LIVE_INSPECTED:,} weights, of {limits.UPLOAD_BYTES:,} entries in all. "
                + ADVICE
            )
        report = report_of(found, self._shards[0].name, EFFORT)
        self._reports = {count: each for count, each in self._reports.items() if not count} | {heads: report}
        return report

    @property
    def memory(self) -> int:
        """About how many bytes its reports hold."""
        weights = [each for report in self._reports.values() for each in report.weights.values()]
        readings = [reading for each in weights for reading in (each.matrix, each.operator) if reading]
        return sum(3 * each.gramian.values.nbytes + 2 * each.own.values.nbytes for each in readings)
