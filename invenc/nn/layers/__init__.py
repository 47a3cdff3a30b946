"""Layers: linear maps, shifts and scalings, reshapings, couplings and residual blocks."""
