"""Visitors' files on the server's disk."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from invenc.config import explain, limits

_ALIVE: "weakref.WeakSet[Files]" = weakref.WeakSet()


def plain_name(name: str) -> str:
    """A name that is one ordinary file on any system."""
    plain = Path(re.sub(r'[\x00-\x1f\ud800-\udfff/\\:*?"<>|]', "_", name).strip(". ") or "file")
    return plain.stem.encode()[:180].decode(errors="ignore") + plain.suffix[:12]


class Files:
    """A scratch folder with room for these files. It is deleted once nothing refers to this object."""

    size: int

    def __init__(self, names: Sequence[str] = (), size: int = 0) -> None:
        plain = [plain_name(name) for name in names]
        if size > limits.UPLOAD_BYTES or len(names) > limits.UPLOAD_FILES:
            raise ValueError(
                f"{len(names):,} file{'s' * (len(names) > 1)} of {size / 2**20:,.0f} MB is past the limit of "
                f"{limits.UPLOAD_BYTES // 2**20} MB and {limits.UPLOAD_FILES:,} files an upload. "
                "The command line takes more."
            )
        if size + sum(other.size for other in _ALIVE) > limits.STORED_BYTES:
            raise ValueError("The server holds as many uploads as it may. Try again later.")
        if len({name.casefold() for name in plain}) < len(plain):
            raise ValueError("Two of the files have the same name. Rename one.")
        self.size, self.folder = size, Path(tempfile.mkdtemp(prefix="invenc-"))
        self.paths = [self.folder / name for name in plain]
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        _ALIVE.add(self)

    def only(self, what: str) -> Path:
        if len(self.paths) != 1:
            raise ValueError(f"Choose one file as {what}, not {len(self.paths)}.")
        return self.paths[0]


@contextmanager
def hiding(*folders: Path) -> Iterator[None]:
    """Errors name a file as the visitor knows it, not by its place on the server."""
    try:
        yield
    except (ValueError, OSError) as error:
        message = explain(error)
        for folder in folders:
            message = message.replace(f"{folder}{os.sep}", "").replace(str(folder), "the folder")
        raise ValueError(message) from error
