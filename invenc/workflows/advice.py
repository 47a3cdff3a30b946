"""Gathering the warnings that belong to a result, and wording them for a list of files."""

from collections.abc import Iterable
from dataclasses import dataclass

from invenc.data.picture import Picture
from invenc.data.psf import Psf
from invenc.workflows.psf import pixel_mismatch
from invenc.workflows.restoration import Progress, Restoration, Restorer


class General(str):
    """A warning about the PSF or the model. It is said once, however many files are restored."""


@dataclass(frozen=True, eq=False)
class Advised:
    """A restorer whose results also carry the warnings on its PSF, on its model and on the picture."""

    restorer: Restorer
    psf: Psf | None = None
    on_model: tuple[str, ...] = ()

    @property
    def warnings(self) -> tuple[General, ...]:
        """Those that are known before any picture is."""
        return tuple(map(General, filter(None, (*(self.psf.warnings if self.psf else ()), *self.on_model))))

    def __call__(self, picture: Picture, progress: Progress) -> tuple[Picture, Restoration]:
        restored, done = self.restorer(picture, progress)
        sizes = General(pixel_mismatch(self.psf, picture) if self.psf else "")
        said = [*self.warnings, sizes, *picture.warnings, *done.warnings, *restored.warnings]
        return restored, Restoration(done.method, done.parameters, done.converged, said, done.noise, done.noise_kinds)


def about_file(name: object, warnings: Iterable[str]) -> list[str]:
    """A result's warnings, with the file's name before those that are its own. The others repeat from file to file."""
    return [each if isinstance(each, General) else f"{name}: {each}" for each in warnings]
