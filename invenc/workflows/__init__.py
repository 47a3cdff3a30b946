"""The jobs that the command line, the dashboard and exported scripts share."""

from invenc.workflows.representers import compressed_sensing, fit_all
from invenc.workflows.restore import classical, learned, load_psf, psf_mismatch, restore_file
from invenc.workflows.study import Study

__all__ = ["Study", "classical", "compressed_sensing", "fit_all", "learned", "load_psf", "psf_mismatch", "restore_file"]
