"""A training run, and the combinations of settings that cannot exist."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from invenc.config.base import Config, choice, number
from invenc.config.model import MAX_CHANNELS, ModelConfig
from invenc.config.parts.losses import LOSSES
from invenc.config.problem import ProblemConfig
from invenc.config.with_parts import WithParts

LAYOUT_FAMILIES = ("untied", "tied", "orthogonal", "resolvent", "hybrid")


class TrainConfig(WithParts):
    objective: Literal["direct", "round_trip", "reconstruct", "classify", "generate"] = choice(
        "direct",
        "Objective",
        "Direct: decode y to x and encode x to y. Round trip: encode x to y and recover x from that code. "
        "Reconstruct: only recover x; the operator plays no part. Classify: predict the label. "
        "Generate: that, and rebuild x from its label and a style z.",
        {
            "direct": "Direct (4.35)",
            "round_trip": "Round trip (4.34)",
            "reconstruct": "Reconstruct (4.33)",
            "generate": "Classify and generate",
        },
    )
    loss: str = choice("mse", "Loss", "How an error is scored.", kind=LOSSES.kind)
    loss_beta: float = number(6, "Log-cosh β", 0.1, 100, "Errors past 1/β count linearly.")
    label_loss: Literal["cross_entropy", "binary", "binary_logits"] = Field(
        "cross_entropy", description="The thesis scores each class by itself: its probability, or its score's sigmoid."
    )
    optimiser: Literal["soap", "adam"] = choice(
        "soap",
        "Optimiser",
        "SOAP is Adam in a basis that follows the gradients, and needs far fewer steps. The thesis uses Adam.",
        {"soap": "SOAP"},
    )
    rate: float | None = number(None, "Learning rate", 1e-6, 10, "The optimiser's largest step size.")
    schedule: Literal["cycle", "constant"] = choice(
        "cycle", "Schedule", "Warm up and then decay the rate, or hold it.", {"cycle": "One cycle"}
    )
    batch: int = number(8, "Batch size", 1, 1024, "Images a step.")
    shuffle: bool = Field(False, description="Go through the images in epochs, in place of drawing with replacement.")
    rebase: bool = Field(True, description="Fold an orthogonal weight's rotation into its base as the angle grows.")
    steps: int = number(500, "Steps", 1, 10_000_000, "Length of the run.")
    seconds: float | None = Field(None, gt=0, le=1e6, description="A budget that replaces `steps`.")
    parseval: float = number(0, "Parseval penalty", 0, 10, "Weight of ‖WᵀW − I‖²/n for each free weight.")
    weight_penalty: float = number(0, "Weight penalty", 0, 1, "Weight of the summed parameter norms.")
    tv2: float = number(
        1e-6, "TV⁽²⁾ penalty", 0, 1, "Weight of the splines' changes of slope. More leaves fewer knots."
    )
    kl: float = number(0.1, "KL weight", 0, 10, "Weight of the code's divergence from N(0, I), for each pixel.")
    ordering: Literal["none", "nested", "masked"] = choice(
        "none",
        "Ordering",
        "Nested: every prefix of the code must reconstruct x. Masked: train one row at a time, as the thesis did.",
        {"nested": "Nested objective", "masked": "Masked gradients"},
    )
    seed: int = number(0, "Seed", 0, 2**31 - 1, "Fixes the start, the batches and the noise.", step=1)
    device: str = Field("auto", description="auto, cpu, cuda or cuda:N.")
    graphs: bool = Field(False, description="On CUDA, replay each step as one graph, unless it draws at random.")

    @property
    def uses_operator(self) -> bool:
        return self.objective in ("direct", "round_trip")

    @property
    def uses_labels(self) -> bool:
        return self.objective in ("classify", "generate")

    def unused(self) -> dict[str, str]:
        return {} if "loss_beta" in LOSSES[self.loss].uses else {"loss_beta": "Only the log-cosh loss has a β."}


class Conflict(NamedTuple):
    """Settings, by their dotted paths in a `RunConfig`, that cannot hold together."""

    paths: tuple[str, ...]
    reason: str


def conflicts(problem: ProblemConfig, model: ModelConfig, train: TrainConfig) -> list[Conflict]:
    supervised, bounded = train.uses_operator, model.family == "bounded"
    conv, ordered = model.layer == "conv", train.ordering != "none"
    layout = model.layout
    headed = layout is not None and bool(layout.head)
    rules = [
        (
            layout is not None and (model.family not in LAYOUT_FAMILIES or model.latent or ordered),
            ("model.latent", "train.ordering"),
            f"A layout takes the families {', '.join(LAYOUT_FAMILIES)}, and neither a latent z nor an ordering.",
        ),
        (
            headed and not (train.uses_labels or (train.objective == "direct" and model.layer == "patch")),
            ("train.objective",),
            "A layout with a head needs labels, or patch layers and the objective 'direct'.",
        ),
        (
            model.family == "resolvent" and supervised and problem.operator.cell > 1 and not model.latent,
            ("model.family", "train.objective"),
            "A resolvent is square, so it cannot down-sample. The hybrid can, and so can a latent z.",
        ),
        (model.latent and not supervised, ("model.latent",), "A latent z completes a y, so it needs an operator."),
        (
            model.stochastic and (ordered or not (headed or train.objective in ("reconstruct", "generate"))),
            ("model.stochastic",),
            "A variational model needs the objective 'reconstruct' or 'generate', and no ordering.",
        ),
        (
            bounded and (model.diagonal != "none" or model.learnable),
            ("model.diagonal", "model.learnable"),
            "A diagonal or a learned k could break the network's bound.",
        ),
        (
            model.init == "fitted" and not (bounded and conv),
            ("model.init",),
            "The least-squares start is for bounded convolutions.",
        ),
        (
            train.uses_labels and problem.data == ("photos",),
            ("train.objective",),
            "The photographs have no labels. Choose the digits, or other labelled data.",
        ),
        (
            model.family == "hybrid" and model.layer_count < 3,
            ("model.family",),
            "The hybrid needs a depth of at least 3: two tied ends and a resolvent between them.",
        ),
        (
            model.layer == "dense" and model.diagonal == "separable" and layout is None,
            ("model.diagonal",),
            "A separable diagonal scales rows and columns, which a dense layer does not keep.",
        ),
        (
            conv and max(model.width or 0, model.bottleneck) > MAX_CHANNELS,
            ("model.width",),
            f"A convolution has at most {MAX_CHANNELS} channels.",
        ),
        (
            not model.can_narrow and model.bottleneck > 0 and not train.uses_labels,
            ("model.bottleneck",),
            "These layers are square, so they cannot narrow to a bottleneck.",
        ),
        (
            model.family == "resolvent" and model.width is not None,
            ("model.width",),
            "A resolvent keeps the input's size: leave the width unset, or use the hybrid.",
        ),
        (
            supervised and model.depth == 1 and model.bottleneck > 0,
            ("model.bottleneck",),
            "One layer must map x to y, which leaves no place for a bottleneck.",
        ),
        (
            ordered and (train.objective != "reconstruct" or model.layer != "dense"),
            ("train.ordering",),
            "Ordering needs dense layers and the objective 'reconstruct'.",
        ),
        (
            train.ordering == "masked" and (model.family not in ("tied", "untied") or model.depth > 1),
            ("train.ordering", "model.family"),
            "Masked gradients need one layer whose rows are free parameters (AE or PIE).",
        ),
    ]
    return [Conflict(paths, reason) for applies, paths, reason in rules if applies]


class RunConfig(Config):
    problem: ProblemConfig = ProblemConfig()
    model: ModelConfig = ModelConfig()
    train: TrainConfig = TrainConfig()

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for conflict in conflicts(self.problem, self.model, self.train):
            raise ValueError(conflict.reason)
        return self
