"""Everything that a dashboard tab remembers. Its URL is this config, less the defaults."""

from copy import copy
from typing import Any, Literal

from pydantic import Field

from invenc.config import limits
from invenc.config.base import Config, choice, number
from invenc.config.model import ModelConfig
from invenc.config.parts.families import FAMILIES
from invenc.config.parts.methods import METHODS, PRIOR_WEIGHT_HELP, ROUNDS, ROUNDS_HELP, Method
from invenc.config.prior import PriorConfig
from invenc.config.problem import ProblemConfig
from invenc.config.representer import RepresenterConfig
from invenc.config.restore import Dtype, RestoreConfig
from invenc.config.run import TrainConfig
from invenc.config.with_parts import OnePart

PAGES = {
    "regularise": "Regularise",
    "train": "Train",
    "map": "Map",
    "prior": "Prior",
    "weights": "Weights",
    "principal": "Principal vectors",
    "robustness": "Robustness",
    "generate": "Generate",
    "representers": "Representers",
    "restore": "Restore",
    "compare": "Compare",
}
Photo = Literal["camera", "astronaut", "coins", "chelsea", "coffee", "brick", "phantom"]


class RegulariseConfig(OnePart):
    """The Regularise page: the photograph, and a method with its sliders."""

    source: Literal["example", "own"] = choice(
        "example",
        "Solve",
        "A measurement that is simulated here, or a matrix and a measurement that you upload.",
        {"example": "A simulated example", "own": "Your own matrix"},
    )
    photo: Photo = choice(
        "camera", "Picture", "The image that this page restores.", {"chelsea": "Cat", "phantom": "Shepp-Logan phantom"}
    )
    signal: Literal["own", "steps", "rows"] = choice(
        "own",
        "Signal",
        "What an integral equation acts on. Steps suit total variation.",
        {"own": "The test problem's own", "steps": "Steps", "rows": "Each row of the picture"},
    )
    size: int = number(256, "Image side (px)", 64, 512, "The picture is resampled to this. A signal is as long.", 64)
    method: str = choice("tikhonov", "Method", "How x is recovered from y.", kind=METHODS.kind)
    unobserved: bool = choice(
        False, "Solve for the border too", "Assume nothing past the edges: treat those pixels as unknowns."
    )
    fourier: bool = choice(False, "Fourier magnitudes", "Show the four images' spectra.")
    vector: int = number(100, "Singular vector", 1, 512 * 512, "Which right singular vector to draw.")

    @classmethod
    def _settings_of(cls, part: Method) -> type[Config]:
        return part.sliders or part.settings or Config

    @property
    def methods_shown(self) -> list[Method]:
        """The methods whose sliders are on show."""
        return self.part.shown_with

    def arguments(self, method: Method) -> dict[str, Any]:
        """Where a method's sliders stand, under the names that `solvers.solve` has for them."""
        renamed = {here: there for there, here in method.renamed.items()}
        return {renamed.get(name, name): value for name, value in self.settings_for(method)}


class TwinConfig(Config):
    on: bool = choice(False, "Train a second model", "It sees the same batches as the first.")
    family: str = choice("untied", "Second model's family", "Everything else is as in the first.", kind=FAMILIES.kind)

    def unused(self) -> dict[str, str]:
        return {} if self.on else {"family": "No second model is being trained."}


def _values(way: str) -> Any:
    about = f"Up to {limits.MAP_SIDE} values, with commas between them. Left empty, they are chosen for you."
    return Field("", max_length=200, title=f"Values {way}", description=about)


class MapConfig(Config):
    """The Map page: which model it varies, and over which two settings."""

    source: Literal["hybrid", "train"] = choice(
        "hybrid",
        "Model",
        "The hybrid uses both k and λ. Any other model is set up on the Train page.",
        {"hybrid": "The hybrid, as it starts", "train": "As set on the Train page"},
    )
    across: str = Field("model.k", max_length=80, title="Setting across", description="Any that the model uses.")
    across_values: str = _values("across")
    down: str = Field("model.lam", max_length=80, title="Setting down", description="Any that the model uses.")
    down_values: str = _values("down")
    size: int = number(4, "Cells a side", 2, limits.MAP_SIDE, "For an axis whose values are chosen for you.", step=1)
    steps: int = number(150, "Steps", 10, 5000, "How many times each cell's weights are updated.")
    colour: Literal["score", "round_trip_error", "certificate"] = choice(
        "score",
        "Colour by",
        "The held-out score, how exactly the decoder undoes the encoder, or a guaranteed bound on the decoder's gain.",
        {"round_trip_error": "Round-trip error"},
    )
    cell: int | None = number(
        None, "Open cell", 0, limits.MAP_SIDE**2 - 1, "From 0, column by column. Unset, the best one.", step=1
    )


class PriorPageConfig(Config):
    """The Prior page: the ridge prior that it trains, and how that restores a picture."""

    photo: Photo = copy(RegulariseConfig.model_fields["photo"])  # type: ignore[arg-type]
    size: int = number(128, "Image side (px)", 64, 256, "The picture is resampled to this.", step=64)
    lam: float | None = number(None, "Weight λ", 1e-6, 0.1, PRIOR_WEIGHT_HELP)
    rounds: int = number(ROUNDS, "Rounds K", 1, 40, ROUNDS_HELP, step=1)
    k: float = copy(PriorConfig.model_fields["k"])  # type: ignore[assignment]
    convex: bool = copy(PriorConfig.model_fields["convex"])  # type: ignore[assignment]
    width: int = number(24, "Filters", 2, 48, "The number of rows of W.", step=1)
    kernel_size: int = number(5, "Filter side", 3, 9, "The side of each filter, in pixels.", step=2)
    start: Literal["random", "cosine"] = choice(
        "random", "Start from", "Noise and straight splines, or a good guess.", {"random": "Noise", "cosine": "Cosines"}
    )
    steps: int = number(1000, "Steps", 10, 10_000, "How many times the weights are updated.")

    def unused(self) -> dict[str, str]:
        return {"rounds": "The convex solver goes on to the minimum."} if self.convex else {}


class PrincipalConfig(Config):
    source: Literal["linear", "train"] = choice(
        "linear",
        "Encoder",
        "A linear autoencoder trained on this page, or the Train page's model, linearised at the mean image.",
        {"linear": "Linear, trained here", "train": "The Train page's"},
    )
    ordering: Literal["nested", "masked", "none"] = choice(
        "nested",
        "Ordering",
        TrainConfig.model_fields["ordering"].description or "",
        {"nested": "Nested objective", "masked": "Masked gradients"},
    )
    family: Literal["tied", "untied", "orthogonal"] = choice(
        "tied",
        "Weight family",
        "How the linear decoder is tied to the encoder.",
        {name: each.label for name, each in FAMILIES.items()},
    )
    count: int = number(8, "Vectors", 2, 16, "How many leading vectors to learn and show.", step=1)
    rank: int = number(8, "Truncation K", 1, 16, "How many vectors the reconstruction uses.", step=1)

    def unused(self) -> dict[str, str]:
        fields = ("ordering", "family") if self.source == "train" else ()
        return dict.fromkeys(fields, "The Train page sets up this encoder.")


class InspectConfig(Config):
    """What the Weights page shows."""

    source: Literal["train", "uploaded"] = choice(
        "train",
        "Inspect",
        "The model that the Train page trains, or any network's file.",
        {"train": "The Train page's model", "uploaded": "An uploaded checkpoint"},
    )
    convolutions: Literal["operators", "filters"] = choice(
        "operators",
        "Convolutions as",
        "An operator maps whole images, here with a circular boundary. A bank of filters is a matrix with a row for "
        "each output channel. Orthogonal filters do not make an orthogonal operator.",
        {"operators": "Operators on images", "filters": "Banks of filters"},
    )
    step: int | None = number(None, "Step", 0, 10**7, "Show the kept step nearest to this. Unset, the latest.", step=1)
    heads: int = number(0, "Attention heads", 0, 128, "Split attention's weights among so many. 0 does not.", step=1)


class RobustnessConfig(Config):
    radius: float = number(1.0, "Radius ‖δ‖", 0.01, 10, "The perturbation's Euclidean norm. The thesis uses 1.")
    direction: Literal["inverse", "forward", "round_trip", "classify"] | None = choice(
        None,
        "Perturb the input of",
        "The map that the tiles, the perturbation and the spectrum describe.",
        {"inverse": "Decoder", "forward": "Encoder", "round_trip": "Round trip", "classify": "Class probabilities"},
    )
    shared: bool = choice(False, "Show one δ for all images", "The thesis's search. A δ for each image does more harm.")
    second: bool = choice(False, "Examine the second model", "In place of the first.")


class GenerateConfig(Config):
    source: Literal["labels", "upscale", "train"] = choice(
        "labels",
        "Generate",
        "The first two models are trained on this page. The Train page's needs a latent z, or the objective "
        "'Classify and generate'.",
        {"labels": "Images from a label", "upscale": "Several upscalings", "train": "With the Train page's model"},
    )
    head: Literal["dirichlet", "printed", "softmax"] = copy(ModelConfig.model_fields["head"])  # type: ignore[arg-type]
    factor: int = number(4, "Enlarge by", 2, 4, "Side of the cell that became one pixel.", step=2)
    first: int = number(3, "Label", 0, limits.CLASSES, "The class to draw.", step=1)
    second: int = number(8, "Blended with", 0, limits.CLASSES, "The class to move towards.", step=1)
    blend: float = number(0, "Blend", 0, 1, "The second label's share.", step=0.05)
    temperature: float = number(1, "Spread of z", 0, 2, "z's standard deviation. The model expects 1.", step=0.1)
    draw: int = number(0, "Draw", 0, 9999, "The seed of z.", step=1)
    image: int = number(1, "Held-out image", 1, 48, "The image whose style is kept, or which is restored.", step=1)
    alpha: float = number(1.0, "α of the three-class map", 0.5, 10, "It changes the last row alone.", step=0.1)

    def unused(self) -> dict[str, str]:
        used = {"labels": "head", "upscale": "factor"}.get(self.source)
        return dict.fromkeys({"head", "factor"} - {used}, "Not a setting of this model.")


class ViewerConfig(Config):
    """What the Restore page shows."""

    using: Literal["classical", "trained", "uploaded"] = choice(
        "classical",
        "Restore with",
        "A method that is given the operator, or a model that has learned its own.",
        {"classical": "A method", "trained": "The Train page's model", "uploaded": "An uploaded model"},
    )
    dtype: Dtype = choice(
        "same",
        "Save as",
        "float32 keeps values that integers would round or clip. A PNG or a JPEG is then saved as a TIFF.",
        {"same": "The image's own type", "float32": "float32"},
    )
    file: int = number(0, "Image", 0, 10**4, "Which of the uploaded images to preview.", step=1)
    plane: int = number(1, "Plane", 1, 10**4, "Which plane of a stack to preview. All are restored.", step=1)
    across: float = number(0.5, "Across", 0, 1, "Where the preview of a large image lies.", step=0.01)
    down: float = number(0.5, "Down", 0, 1, "Where the preview of a large image lies.", step=0.01)


class CompareConfig(Config):
    """The choices depend on the runs at hand. One that they lack gives way to the first that they have."""

    group: str = Field("", max_length=400, title="Runs", description="This tab's pins, a sweep, or an experiment.")
    setting: str = Field("", max_length=80, title="Setting", description="One of those in which these runs differ.")
    score: str = Field(
        "", max_length=80, title="Score", description="CNJ (the Jacobian's condition number) is the main direction's."
    )


class DashboardConfig(Config):
    page: Literal[
        "regularise",
        "train",
        "map",
        "prior",
        "weights",
        "principal",
        "robustness",
        "generate",
        "representers",
        "restore",
        "compare",
    ] = choice("regularise", "Page", "", PAGES)
    """The page in view."""
    dark: bool = False
    """Use the dark theme."""
    embedded: bool = False
    """For a notebook's frame: one page, with the sidebar closed."""
    guide: (
        Literal["noise", "edges", "wedge", "sparse", "orthogonal", "series", "fragile", "prior", "passing"] | None
    ) = None
    """The scenario of the guided start that is chosen."""
    problem: ProblemConfig = ProblemConfig()
    regularise: RegulariseConfig = RegulariseConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()
    twin: TwinConfig = TwinConfig()
    map: MapConfig = MapConfig()
    prior: PriorPageConfig = PriorPageConfig()
    weight: int = number(1, "Weight", 0, limits.LIVE_INSPECTED, "Which weight the Weights page shows.", step=1)
    inspect: InspectConfig = InspectConfig()
    principal: PrincipalConfig = PrincipalConfig()
    robustness: RobustnessConfig = RobustnessConfig()
    generate: GenerateConfig = GenerateConfig()
    representer: RepresenterConfig = RepresenterConfig()
    restore: RestoreConfig = RestoreConfig()
    viewer: ViewerConfig = ViewerConfig()
    compare: CompareConfig = CompareConfig()

    @property
    def on_signal(self) -> bool:
        """Whether the Regularise page's example is a one-dimensional signal."""
        return self.problem.operator.part.signal is not None and self.regularise.signal != "rows"
