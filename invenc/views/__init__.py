"""The instruments as figures: each function returns a HoloViews object, and `save` writes one to a file.

A notebook shows such an object when it is a cell's last value. `a + b` sets two side by side, `a * b` draws both on one
pair of axes, and `a.opts(title="Mine", width=600)` changes the look. Wherever a function takes an operator, a plain
matrix will do.
"""

from invenc.views import cell_output
from invenc.views.fits import representer_fit
from invenc.views.learning import gramian, history, learned_filter, principal_vectors
from invenc.views.lines import curves
from invenc.views.pictures import images, matrices
from invenc.views.saving import save
from invenc.views.spectra import filter_factors, gcv, l_curve, picard, singular_vectors, spectrum
from invenc.views.sweeps import heat_map

__all__ = [
    "curves",
    "filter_factors",
    "gcv",
    "gramian",
    "heat_map",
    "history",
    "images",
    "l_curve",
    "learned_filter",
    "matrices",
    "picard",
    "principal_vectors",
    "representer_fit",
    "save",
    "singular_vectors",
    "spectrum",
]

cell_output.show_holoviews_in_cells()
