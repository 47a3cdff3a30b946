"""The jobs that the command line, the dashboard and exported scripts share."""

from invenc.workflows.psf import load_psf, psf_mismatch
from invenc.workflows.representers import compressed_sensing, fit_all
from invenc.workflows.restoration import Restoration
from invenc.workflows.restore import classical, learned
from invenc.workflows.restore_files import restore_file
from invenc.workflows.study import Study

__all__ = [
    "Restoration",
    "Study",
    "classical",
    "compressed_sensing",
    "fit_all",
    "learned",
    "load_psf",
    "psf_mismatch",
    "restore_file",
]
