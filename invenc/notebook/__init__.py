"""Figures and the live dashboard, inside a Jupyter notebook."""

from invenc.notebook.figures import curves, images, matrices, start
from invenc.notebook.live import dashboard

__all__ = ["curves", "dashboard", "images", "matrices", "start"]
