"""A config in, a network out; saving and loading."""

from invenc.models.classifier import Classifier
from invenc.models.encoder import Encoder
from invenc.models.files import load, save
from invenc.models.prior import Prior
from invenc.models.progress import Progress
from invenc.models.shipped_priors import load_prior

__all__ = ["Classifier", "Encoder", "Prior", "Progress", "load", "load_prior", "save"]
