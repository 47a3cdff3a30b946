"""The dashboard's pages."""

from invenc.app.pages.base import Page
from invenc.app.pages.compare import ComparePage
from invenc.app.pages.generate import GeneratePage
from invenc.app.pages.principal import PrincipalPage
from invenc.app.pages.prior import PriorPage
from invenc.app.pages.regularise import RegularisePage
from invenc.app.pages.representers import RepresentersPage
from invenc.app.pages.restore import RestorePage
from invenc.app.pages.robustness import RobustnessPage
from invenc.app.pages.score_map import MapPage
from invenc.app.pages.train import TrainPage
from invenc.app.pages.weights import WeightsPage

PAGE_TYPES: dict[str, type[Page]] = {
    "regularise": RegularisePage,
    "train": TrainPage,
    "map": MapPage,
    "prior": PriorPage,
    "weights": WeightsPage,
    "principal": PrincipalPage,
    "robustness": RobustnessPage,
    "generate": GeneratePage,
    "representers": RepresentersPage,
    "restore": RestorePage,
    "compare": ComparePage,
}

__all__ = ["PAGE_TYPES", "Page"]
