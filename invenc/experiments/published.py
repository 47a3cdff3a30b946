"""The thesis's figures, read from `published.toml`."""

from typing import NamedTuple

from invenc.experiments.recipes import packaged, recipes

NO_SCALE = {("9.D", "CNA_y")}
"""Taken for each patch, so that no one factor repairs it."""


class Published(NamedTuple):
    """A figure of the thesis. Either is None where the thesis has none."""

    value: float | None
    """The figure to compare with: the recorded one if there is one, and a CNA on its right scale."""
    printed: float | None


def _cna_scale(experiment: str, model: str, metric: str) -> float | None:
    recipe, scales = recipes()[experiment][model], packaged("published.toml")["cna_scales"]
    own = scales.get(f"{recipe.corpus.key}-{recipe.config.model.layer}", scales[recipe.corpus.key])
    return None if (experiment, metric) in NO_SCALE else own.get(metric)


def published(experiment: str, model: str, metric: str) -> Published:
    """Look up a model's figure in the thesis.

    Example:
        >>> published("8.L", "PIED", "PSNR")
        Published(value=33.4, printed=34.4)
    """
    tables = packaged("published.toml")
    printed, recorded = (
        tables[kind].get(experiment, {}).get(model, {}).get(metric) for kind in ("printed", "recorded")
    )
    value = printed if recorded is None else recorded
    if value is not None and metric.startswith("CNA"):
        scale = _cna_scale(experiment, model, metric)
        value = None if scale is None else value / scale
    return Published(value, printed)
