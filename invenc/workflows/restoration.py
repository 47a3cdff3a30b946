"""What a restorer is, and what it reports."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

from invenc.config import RestoreConfig
from invenc.config.parts.methods import METHODS
from invenc.data.picture import Picture

Progress = Callable[[float], None]
"""Is told the share of the work that is done. It may raise, to stop the work."""
NOT_CONVERGED = "The solver reached its limit of steps before it converged, so the result is not the method's best."


class Restoration(str):
    """How a picture was restored. It is also a string, the line that `invenc restore` prints.

    Args:
        method: The method's name, or "model".
        parameters: The parameter (λ, K or the steps) that each plane and channel got. It is empty if there is none.
        converged: False if a solver reached its limit of steps. The warnings then say so too.
        warnings: What to look out for in the result, and what was put right on the way. Each is a sentence or two.
        noise: The noise's standard deviation in each plane and channel, in the units of `--noise`. It is empty if the
            noise was not looked at.
        noise_kinds: What sort of noise was found: any of "white", "shot", "compressed" and "correlated".
    """

    method: str
    parameters: tuple[float, ...]
    converged: bool
    warnings: tuple[str, ...]
    noise: tuple[float, ...]
    noise_kinds: tuple[str, ...]

    def __new__(
        cls,
        method: str,
        parameters: Sequence[float] = (),
        converged: bool = True,
        warnings: Sequence[str] = (),
        noise: Sequence[float] = (),
        noise_kinds: Sequence[str] = (),
    ) -> Self:
        """Put the line together from its data."""
        made = super().__new__(cls, ", ".join([method, *remarks(method, parameters, converged)]))
        made.method, made.parameters, made.converged = method, tuple(parameters), converged
        made.warnings = tuple(dict.fromkeys(filter(None, (*warnings, "" if converged else NOT_CONVERGED))))
        made.noise, made.noise_kinds = tuple(noise), tuple(noise_kinds)
        return made

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.method, self.parameters, self.converged, self.warnings, self.noise, self.noise_kinds


def remarks(method: str, parameters: Sequence[float], converged: bool) -> list[str]:
    """Such as "λ = 0.0021 to 0.0034" and "not converged"."""
    ends = (min(parameters), max(parameters)) if parameters else ()
    span = " to ".join(dict.fromkeys(str(end) if isinstance(end, int) else f"{end:.3g}" for end in ends))
    return ([f"{METHODS[method].symbol} = {span}"] if span else []) + ["not converged"] * (not converged)


Restorer = Callable[[Picture, Progress], tuple[Picture, Restoration]]


def part_of(progress: Progress, index: int, count: int) -> Progress:
    """The progress of one of `count` equal parts."""
    return lambda share: progress((index + share) / count)


def restoration_of(config: RestoreConfig, parameters: Sequence[float], *rest: Any) -> Restoration:
    """The `Restoration` by a method, which leaves out the parameters if it has none."""
    known = [value for value in parameters if config.part.parameter and not math.isnan(value)]
    return Restoration(config.method, known, *rest)
