"""A model's scores as the thesis computed them, with intervals. Only CNA is corrected."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import count

import numpy as np
import torch
from scipy import stats
from torch import Tensor
from torch.nn import functional

from invenc import analysis, metrics, nn
from invenc.analysis.maps import Map, evaluate
from invenc.config import RunConfig
from invenc.experiments.outcomes import Figure
from invenc.models import Classifier, Encoder
from invenc.problems import Pairs, Problem
from invenc.training.losses import LABEL_LOSSES, binary_on_logits

RESAMPLES = 1000
PROBED = 1000
"""The thesis's CNJ is over the first so many test images."""
SEARCHED = 256
PROBED_PIXELS = 2**20
RANDOM_STARTS = 200
Figures = Iterator[tuple[str, Figure]]


def figure(*columns: Tensor, combine: Callable[..., np.ndarray] = lambda mean: mean) -> Figure:
    """`combine` of the columns' means. Each has one value an image, and the images are resampled together."""

    def statistic(*samples: np.ndarray, axis: int = -1) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return combine(*(sample.mean(axis) for sample in samples))

    arrays = [column.double().cpu().numpy() for column in columns]
    value = float(statistic(*arrays))
    if len(arrays[0]) < 2 or not np.isfinite(value):
        return Figure(value)
    rng = np.random.default_rng(0)
    found = stats.bootstrap(
        arrays, statistic, n_resamples=RESAMPLES, batch=100, paired=True, method="percentile", random_state=rng
    )
    return Figure(value, *map(float, found.confidence_interval))


def _decibels(*errors: np.ndarray) -> np.ndarray:
    return np.mean([-10 * np.log10(error) for error in errors], 0)


def _per_image(score: Callable[[Tensor, Tensor], Tensor], ours: Tensor, truth: Tensor) -> Tensor:
    size = max(1, 2**16 // truth[0].numel())
    return torch.cat(list(map(score, ours.split(size), truth.split(size))))


squared_errors = partial(_per_image, lambda ours, truth: (ours - truth).flatten(1).square().mean(1))
similarities = partial(_per_image, partial(metrics.plane_ssims, zero_padded=True))


def _relative(ours: Tensor, truth: Tensor) -> Tensor:
    """‖error‖ / ‖truth‖ along the last axis."""
    return (ours - truth).norm(dim=-1) / truth.norm(dim=-1)


def _units(model: Encoder, images: Tensor) -> Tensor:
    """The pieces that the relative error of blurring and upscaling was taken over."""
    if model.config.layer == "conv":
        return images.flatten(1, 2)
    if model.config.layer == "patch" and model.plan.factor == 1:
        return nn.PatchSplit(images.shape[1:], 4)(images)
    return images.flatten(1)[:, None]


def _paired(model: Encoder, pairs: Pairs) -> Figures:
    x, y = evaluate(model.inverse, pairs.y), evaluate(model, pairs.x)
    errors = squared_errors(x, pairs.x), squared_errors(y, pairs.y)
    yield "PSNR_x", figure(errors[0], combine=_decibels)
    yield "PSNR_y", figure(errors[1], combine=_decibels)
    yield "PSNR", figure(*errors, combine=_decibels)
    # It divides by the prediction's norm, not the truth's.
    both = [
        _relative(_units(model, truth), _units(model, ours)).mean(1) for ours, truth in ((x, pairs.x), (y, pairs.y))
    ]
    yield "RE_percent", figure(50 * (both[0] + both[1]))
    yield "SSIM_x", figure(similarities(x, pairs.x))
    as_patches = model.config.layer == "patch" and model.plan.factor > 1
    seen = nn.PatchSplit(y.shape[1:], 6) if as_patches else nn.Sequential()
    yield "SSIM_y", figure(similarities(seen(y), seen(pairs.y)))


def _rebuilt(ours: Tensor, x: Tensor, by_row: bool) -> Figures:
    yield "PSNR", figure(squared_errors(ours, x), combine=_decibels)
    errors = _relative(*(each.flatten(1, 2) if by_row else each.flatten(1)[:, None] for each in (ours, x)))
    inked = errors.isfinite()
    yield "RE", figure(errors.where(inked, 0).sum(1), inked.sum(1), combine=np.divide)
    yield "SSIM", figure(similarities(ours, x))


def _ranked(scores: Tensor, labels: Tensor) -> Figures:
    hits = scores.topk(min(5, scores.shape[1])).indices == labels[:, None]
    yield "ACC", figure(hits[:, 0])
    yield "AC5", figure(hits.any(1))


def _attack(function: Map, searched: Tensor, scored: Tensor) -> Figure:
    """One δ of norm 1 is sought on training images, and scored on test images."""
    start = analysis.cnj(function, searched[:1], steps=10).perturbation
    delta = analysis.cna(function, searched, shared=True, steps=15, start=start).perturbation
    values = analysis.cna(function, scored, shared=True, steps=0, start=delta).values
    return figure(values[~values.isnan()])


@lru_cache(maxsize=4)
def _random_starts(size: int, draws: int) -> tuple[float, float]:
    generator = torch.Generator().manual_seed(0)
    weights = (nn.TiedWeight(size, size, None, "uniform", generator).weight for _ in range(draws))
    values = np.array([analysis.reid(weight) for weight in weights])
    return values.mean(), values.std(ddof=1)


def _orthogonality(model: Encoder, share: float) -> Figures:
    """W is an encoder's weight, and V an AE's decoder's. z counts standard deviations from the random start."""
    weights = (layer.weight for layer, _ in model.stages() if isinstance(layer, nn.Dense))
    for number, weight in zip(count(1), weights):
        mean, deviation = _random_starts(weight.shape[0], max(8, round(RANDOM_STARTS * min(share, 1))))
        for letter, array in zip("WV", weight.free_arrays(), strict=False):
            yield f"REID_{letter}{number}", Figure(distance := analysis.reid(array))
            yield f"z_{letter}{number}", Figure((distance - mean) / deviation)


def probe_counts(problem: Problem, share: float) -> tuple[int, int]:
    """The test images that CNJ and CNA are scored on, and the training images that δ is sought on."""
    room = max(2, PROBED_PIXELS // problem.images.test[0].numel())
    scored = min(max(32, round(PROBED * share)), PROBED, room, len(problem.images.test))
    return scored, min(max(2, scored // 4), SEARCHED)


def _figures(model: Encoder, config: RunConfig, problem: Problem, share: float) -> Figures:
    pairs, (scored, searched) = problem.held_out(), probe_counts(problem, share)
    x, train, objective = pairs.x, problem.batch(searched, torch.Generator().manual_seed(0)), config.train.objective
    function = analysis.model_map(model, pairs, "round_trip")[0]
    if objective == "direct":
        yield from _paired(model, pairs)
        yield "CNA_x", _attack(function, train.x, x[:scored])
        yield "CNA_y", _attack(model.inverse, train.y, pairs.y[:scored])
        return
    if objective != "classify":
        yield from _rebuilt(evaluate(function, x), x, by_row=objective == "generate")
    if isinstance(model, Classifier):
        code, labels = evaluate(model, x), problem.labels.test
        logits = LABEL_LOSSES[config.train.label_loss] is binary_on_logits
        shares = code.sigmoid() if logits else model.log_probabilities(code).exp()
        yield from _ranked(shares, labels)
        if objective == "generate":
            generator = torch.Generator().manual_seed(0)
            yield "KL", figure(evaluate(lambda part: model.draw(part.to(model.y_mean), generator)[1].mean(1), x))
            yield "CNA_x", _attack(function, train.x, x[:scored])
            yield "CNA_y", _attack(model.inverse, evaluate(model, train.x), code[:scored])
            return
        yield "RE", figure(_relative(shares, functional.one_hot(labels, shares.shape[1]).to(shares)))
        function = model if logits else model.classify
    conditions = analysis.cnj(function, x[:scored]).values
    yield "CNJ", figure(conditions[~conditions.isnan()])
    yield "CNA", _attack(function, train.x, x[:scored])
    if config.model.activation_traits.linear and config.model.diagonal == "none":
        yield from _orthogonality(model, share)


def thesis_figures(model: Encoder, config: RunConfig, problem: Problem, share: float) -> dict[str, Figure]:
    """The first is the headline. `share` of the published budget scales the effort spent on CNJ and CNA."""
    return dict(_figures(model, config, problem, share))
