"""A config in, a network out; saving and loading."""

from invenc.models.encoder import Encoder
from invenc.models.files import load, save

__all__ = ["Encoder", "load", "save"]
