"""A training run, and the combinations of settings that cannot exist."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from invenc.config.base import Config, choice, number
from invenc.config.model import MAX_CHANNELS, ModelConfig
from invenc.config.parts.families import FAMILIES
from invenc.config.parts.losses import LOSSES
from invenc.config.parts.operators import OPERATORS
from invenc.config.problem import ProblemConfig
from invenc.config.with_parts import WithParts


class TrainConfig(WithParts):
    """How a model is trained: what is minimised, by which optimiser, and for how long.

    The settings of a registered loss are fields too. Numbers such as (4.35) are those of the thesis's equations.

    Example:
        >>> TrainConfig(objective="reconstruct", steps=200).uses_operator
        False
    """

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
    loss: str = choice("mse", "Loss", "How an output's error is scored.", kind=LOSSES.kind)
    loss_beta: float = number(6, "Log-cosh β", 0.1, 100, "Errors below 1/β count squared, and larger ones linearly.")
    label_loss: Literal["cross_entropy", "binary", "binary_logits"] = Field(
        "cross_entropy",
        description="How a label is scored. The thesis scores each class by itself, as yes or no: "
        "its probability (binary), or its score's sigmoid (binary_logits).",
    )
    optimiser: Literal["soap", "adam"] = choice(
        "soap",
        "Optimiser",
        "The rule for each step. The thesis uses Adam (adaptive moment estimation). SOAP (Shampoo with Adam in the "
        "preconditioner's eigenbasis) turns its axes to follow the gradients, and needs far fewer steps.",
        {"soap": "SOAP"},
    )
    rate: float | None = number(None, "Learning rate", 1e-6, 10, "The largest step size. Unset, it suits the model.")
    schedule: Literal["cycle", "constant"] = choice(
        "cycle", "Schedule", "Let the learning rate rise and then fall, or hold it.", {"cycle": "One cycle"}
    )
    batch: int = number(8, "Batch size", 1, 1024, "The number of images in each step.")
    shuffle: bool = Field(False, description="Show every image once before repeating any, in place of random draws.")
    rebase: bool = Field(True, description="Fold an orthogonal weight's rotation into its base as the angle grows.")
    steps: int = number(500, "Steps", 1, 10_000_000, "How many times the weights are updated.")
    seconds: float | None = Field(None, gt=0, le=1e6, description="Train for this many seconds, in place of `steps`.")
    parseval: float = number(
        0, "Parseval penalty", 0, 10, "How hard ‖WᵀW − I‖²/n pulls each free W towards orthogonal."
    )
    weight_penalty: float = number(0, "Weight penalty", 0, 1, "How hard the parameters' norms are pulled towards zero.")
    tv2: float = number(
        1e-6, "TV⁽²⁾ penalty", 0, 1, "On a spline's second-order total variation (TV). More leaves fewer knots."
    )
    kl: float = number(
        0.1, "KL weight", 0, 10, "How hard the Kullback-Leibler (KL) divergence pulls the code towards N(0, I)."
    )
    ordering: Literal["none", "nested", "masked"] = choice(
        "none",
        "Ordering",
        "Sort the code's values by importance, as principal components are. Nested: the first few must always "
        "reconstruct x by themselves. Masked: train one row at a time, as the thesis did.",
        {"nested": "Nested objective", "masked": "Masked gradients"},
    )
    seed: int = number(0, "Seed", 0, 2**31 - 1, "Fixes the random start, the batches and the noise.", step=1)
    device: str = Field("auto", description="Where to train: cpu, a graphics card (cuda or cuda:N), or auto.")
    graphs: bool = Field(False, description="On a graphics card, replay each step from a recording: a CUDA graph.")

    @property
    def uses_operator(self) -> bool:
        """Whether the objective needs measurements y."""
        return self.objective in ("direct", "round_trip")

    @property
    def uses_labels(self) -> bool:
        """Whether the objective needs labelled images."""
        return self.objective in ("classify", "generate")

    def unused(self) -> dict[str, str]:
        """Return the settings that the chosen loss does not use, each with the reason."""
        return {} if "loss_beta" in LOSSES[self.loss].uses else {"loss_beta": "Only the log-cosh loss has a β."}


class Conflict(NamedTuple):
    """Settings, by their dotted paths in a `RunConfig`, that cannot hold together."""

    paths: tuple[str, ...]
    reason: str


def _conflicts(problem: ProblemConfig, model: ModelConfig, train: TrainConfig) -> Iterator[tuple[str, ...]]:
    """Yield each reason, followed by the paths of the settings that it is about."""
    supervised, traits, ordered = train.uses_operator, model.traits, train.ordering != "none"
    headed = model.layout is not None and bool(model.layout.head)
    if model.prior and (train.objective != "direct" or problem.operator.part is not OPERATORS["identity"]):
        yield (
            "A prior learns by denoising, so it needs the operator 'identity' and the objective 'direct'. "
            "It then serves every operator.",
            "problem.operator",
            "train.objective",
        )
    if model.prior and not (problem.noise and problem.noise_kind == "gaussian"):
        yield "A prior is scored on Gaussian noise, whose level must be above 0.", "problem.noise"
    if model.layout and (not traits.in_layouts or model.latent or ordered):
        names = ", ".join(name for name, family in FAMILIES.items() if family.in_layouts)
        yield (
            f"A layout takes the families {names}, and neither a latent z nor an ordering.",
            "model.latent",
            "train.ordering",
        )
    if headed and not (train.uses_labels or (train.objective == "direct" and model.layer == "patch")):
        yield "A layout with a head needs labels, or patch layers and the objective 'direct'.", "train.objective"
    if traits.fixed_size and supervised and problem.operator.cell > 1 and not model.latent:
        yield (
            "A resolvent is square, so it cannot down-sample. The hybrid can, and so can a latent z.",
            "model.family",
            "train.objective",
        )
    if model.latent and not supervised:
        yield "A latent z completes a y, so it needs an operator.", "model.latent"
    if model.stochastic and (ordered or not (headed or train.objective in ("reconstruct", "generate"))):
        yield (
            "A variational model needs the objective 'reconstruct' or 'generate', and no ordering.",
            "model.stochastic",
        )
    if "bound" in traits.uses and (model.diagonal != "none" or model.learnable):
        yield "A diagonal or a learned k could break the network's bound.", "model.diagonal", "model.learnable"
    if model.init == "fitted" and not model.by_frequency:
        yield "The least-squares start is for bounded convolutions.", "model.init"
    if train.uses_labels and problem.data == ("photos",):
        yield "The photographs have no labels. Choose the digits, or other labelled data.", "train.objective"
    if traits.middle and model.layer_count < 3:
        yield "The hybrid needs a depth of at least 3: two tied ends and a resolvent between them.", "model.family"
    if model.layer == "dense" and model.diagonal == "separable" and not model.layout:
        yield "A separable diagonal scales rows and columns, which a dense layer does not keep.", "model.diagonal"
    if model.layer == "conv" and max(model.width or 0, model.bottleneck) > MAX_CHANNELS:
        yield f"A convolution has at most {MAX_CHANNELS} channels.", "model.width"
    if not model.can_narrow and model.bottleneck > 0 and not train.uses_labels:
        yield "These layers are square, so they cannot narrow to a bottleneck.", "model.bottleneck"
    if traits.fixed_size and model.width is not None:
        yield "A resolvent keeps the input's size: leave the width unset, or use the hybrid.", "model.width"
    if supervised and model.depth == 1 and model.bottleneck > 0:
        yield "One layer must map x to y, which leaves no place for a bottleneck.", "model.bottleneck"
    if ordered and (train.objective != "reconstruct" or model.layer != "dense"):
        yield "Ordering needs dense layers and the objective 'reconstruct'.", "train.ordering"
    if train.ordering == "masked" and (not traits.free or model.depth > 1):
        yield (
            "Masked gradients need one layer whose rows are free parameters (AE or PIE).",
            "train.ordering",
            "model.family",
        )


def conflicts(problem: ProblemConfig, model: ModelConfig, train: TrainConfig) -> list[Conflict]:
    """Return every reason why these three configs cannot make one run."""
    return [Conflict(tuple(paths), reason) for reason, *paths in _conflicts(problem, model, train)]


class RunConfig(Config):
    """Everything that decides a training run: the problem, the model and how it is trained.

    Settings that cannot go together raise `ValueError`, with the reason.

    Example:
        >>> run = RunConfig().with_values({"problem.operator": "gaussian:2", "model.depth": 2, "train.steps": 100})
        >>> run.model.depth, run.problem.operator.sigma
        (2, 2.0)
    """

    problem: ProblemConfig = Field(ProblemConfig(), description="The images, the forward operator and the noise.")
    model: ModelConfig = Field(ModelConfig(), description="The network's architecture.")
    train: TrainConfig = Field(TrainConfig(), description="The objective, the optimiser and the length of the run.")

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for conflict in conflicts(self.problem, self.model, self.train):
            raise ValueError(conflict.reason)
        return self
