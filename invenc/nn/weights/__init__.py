"""Weights: each kind pairs the encoder's linear map with the map that the decoder uses to undo it."""
