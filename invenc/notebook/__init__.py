"""Live views and quick figures, inside a Jupyter notebook."""

from invenc.notebook.dashboard_cell import dashboard
from invenc.notebook.explorer import Explorer, explore
from invenc.notebook.figures import curves, images, matrices, start
from invenc.notebook.maps import ScoreMap, score_map
from invenc.notebook.training import Training, train

__all__ = [
    "Explorer",
    "ScoreMap",
    "Training",
    "curves",
    "dashboard",
    "explore",
    "images",
    "matrices",
    "score_map",
    "start",
    "train",
]
