"""The built-in losses. `build(estimate, target, train)` gives one number, where `train` is the `TrainConfig`."""

from dataclasses import dataclass

from invenc.config.registry import Part, Registry, on_first_use


@dataclass(frozen=True, eq=False)
class Loss(Part):
    """A way to score the error of a batch.

    Attributes:
        uses: The settings of `TrainConfig` that only this loss reads.
        quadratic: Whether it is the mean squared error, for which the nested objective has a closed form.
    """

    uses: tuple[str, ...] = ()
    quadratic: bool = False


LOSSES = Registry(
    "loss",
    Loss("mse", "Mean squared", "The mean of e².", on_first_use("training.losses:squared_cost"), quadratic=True),
    Loss("absolute", "Absolute", "The mean of |e|.", on_first_use("training.losses:absolute_cost")),
    Loss(
        "logcosh",
        "Log-cosh",
        "The mean of ln cosh(βe) / β: like e² for small errors, and like |e| for large ones.",
        on_first_use("training.losses:log_cosh_cost"),
        uses=("loss_beta",),
    ),
)
