"""Scoring a model on held-out images."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from invenc import metrics, nn, problems
from invenc.analysis.assessment import Assessment
from invenc.models import Classifier, Encoder, Prior
from invenc.problems import Pairs, Problem

Report = dict[str, Any]
"""Scores by name, as `score_model` gives them. Each is a number, or None where the model has no such score."""


class Scores(NamedTuple):
    """How well a model does on some pairs of images x and measurements y.

    Attributes:
        psnr_x: The peak signal-to-noise ratio (PSNR), in dB, of x as decoded from y. This is the headline. For a
            model that inverts no operator, such as an autoencoder, it is that of the round trip.
        ssim_x: The mean structural similarity (SSIM) of the same images. 1 is perfect.
        psnr_y: The PSNR of the encoded x against the noise-free y. None for a prior, or without an operator.
        round_trip_error: ‖decode(encode(x)) − x‖ / ‖x‖. It is at rounding level if the model inverts exactly.
    """

    psnr_x: float
    ssim_x: float
    psnr_y: float | None
    round_trip_error: float


class Reconstruction(NamedTuple):
    """A model's outputs for some pairs.

    Attributes:
        x: decode(y). For a model that inverts no operator, the round trip.
        y: encode(x).
        round_trip: decode(encode(x)).
    """

    x: Tensor
    y: Tensor
    round_trip: Tensor


@torch.no_grad()
def reconstruct(model: Encoder, pairs: Pairs) -> Reconstruction:
    """Run a model in both directions, without gradients, on a few images at a time.

    Args:
        model: The model.
        pairs: Images and their measurements, such as `problem.held_out()`.

    Returns:
        A named tuple of batches: `x` is decode(y), `y` is encode(x), and `round_trip` is decode(encode(x)). For a
        model that inverts no operator, `x` is the round trip too.
    """
    chunk = max(1, 2**17 // pairs.x[0].numel())
    parts = []
    for x, y in zip(pairs.x.split(chunk), pairs.y.split(chunk), strict=True):
        encoded, z = model.encode(x)
        round_trip = model.rebuild(x) if isinstance(model, Classifier) else model.inverse(encoded, z)
        parts.append((round_trip if model.y_shape is None else model.inverse(y), encoded, round_trip))
    return Reconstruction(*map(torch.cat, zip(*parts, strict=True)))


@torch.no_grad()
def accuracy(model: Classifier, x: Tensor, labels: Tensor) -> float:
    """Return the share of images, from 0 to 1, whose most probable class is their label.

    Args:
        model: The classifier.
        x: The images, (N, C, H, W).
        labels: The index of each image's class, (N,).
    """
    return metrics.accuracy(torch.cat([model.classify(part) for part in x.split(512)]), labels)


def score_model(
    model: Encoder,
    problem: Problem | None,
    count: int | None = None,
    *,
    pairs: Pairs | None = None,
    ssim: bool = True,
    baselines: bool = False,
    stability: bool = False,
) -> Report:
    """Score a model on a problem's held-out images.

    The training curves, `run.json`, `invenc evaluate`, sweeps and the Compare page all take their scores from here.

    Args:
        model: The model.
        problem: Gives the held-out images, and their measurements or labels. It may be None if `pairs` are given,
            but there is then no accuracy, and there are no baselines or stability.
        count: How many of the held-out images to score. By default, all.
        pairs: Pairs to score in place of the problem's. A classifier's accuracy is still over `count` images.
        ssim: Whether to compute the structural similarity, which can take longer than running the model.
        baselines: Whether to add the scores that a learned inverse should beat, if the model inverts an operator.
        stability: Whether to add how much the model's main direction magnifies a small change of its input, measured
            at up to 16 images.

    Returns:
        A dict with these keys.

        - `psnr_x`, `psnr_y`, `round_trip_error` and, with `ssim`, `ssim_x`: as in `Scores`. They are None for a
          model that was trained only to classify, whose decoder is untrained, unless `pairs` are given.
        - `accuracy`: for a classifier, from 0 to 1.
        - `images` and `parameters`: how many images were scored, and how many weights the model has.
        - With `baselines`: `psnr_input`, of the measurement itself; `psnr_tikhonov`, of the best Tikhonov filter; and
          `psnr_tv`, of total variation at its best weight. The last two are None where the operator is unknown.
        - With `stability`: `cnj`, the mean condition number by the Jacobian, and `largest_gain`, the Jacobian's
          largest singular value.

    Raises:
        ValueError: If there is neither a problem nor pairs.

    Example:
        >>> from invenc.config import RunConfig
        >>> from invenc.training import Trainer
        >>> trainer = Trainer(RunConfig().with_values({"problem.data": "digits", "train.steps": 5}))
        >>> scores = score_model(trainer.fit().model, trainer.problem, 32, baselines=True)
        >>> scores["images"], scores["psnr_tikhonov"] > scores["psnr_input"]
        (32, True)
    """
    only_classifies = pairs is None and model.run is not None and model.run.train.objective == "classify"
    problem = problem and problem.seen_by(model.config)
    if pairs is None:
        if problem is None:
            raise ValueError("Give a problem or pairs to score the model on.")
        pairs = problem.held_out(count)
    scores = _quality(model, pairs, ssim)
    if only_classifies:
        scores = dict.fromkeys(scores)
    if problem is not None and isinstance(model, Classifier):
        scores["accuracy"] = accuracy(model, *problem.held_out_labelled(count))
    scores |= {"images": len(pairs.x), "parameters": model.parameter_count}
    if problem is not None and baselines and model.y_shape is not None:
        reference = problems.baselines(problem, pairs)
        scores |= {name: getattr(reference, name) for name in ("psnr_input", "psnr_tikhonov", "psnr_tv")}
    if problem is not None and stability:
        judged = Assessment(model, problem, 2 if pairs.x[0].numel() > 2**16 else 64)
        scores |= {"cnj": judged.cnj().mean, "largest_gain": judged.measured()[1]}
    return scores


def _quality(model: Encoder, pairs: Pairs, ssim: bool) -> Report:
    with nn.cached():
        result = reconstruct(model, pairs)
    scores: Report = {"psnr_x": metrics.psnr(result.x, pairs.x)}
    if ssim:
        chunks = zip(result.x.split(256), pairs.x.split(256), strict=True)
        scores["ssim_x"] = sum(metrics.ssim(ours, truth) * len(truth) for ours, truth in chunks) / len(pairs.x)
    imitates = model.y_shape is not None and not isinstance(model, Prior)
    scores["psnr_y"] = metrics.psnr(result.y, pairs.clean) if imitates else None
    return scores | {"round_trip_error": metrics.relative_error(result.round_trip, pairs.x)}


def score(model: Encoder, pairs: Pairs) -> Scores:
    """Return a model's four main scores on some pairs. `score_model` can give more.

    Args:
        model: The model.
        pairs: Images and their measurements, such as `trainer.problem.held_out()`.

    Example:
        >>> from invenc.config import RunConfig
        >>> from invenc.training import Trainer
        >>> trainer = Trainer(RunConfig().with_values({"problem.data": "digits", "train.steps": 20}))
        >>> before, after = (score(model, trainer.watched) for model in (trainer.start, trainer.fit().model))
        >>> after.psnr_x > before.psnr_x
        True
    """
    scores = score_model(model, None, pairs=pairs)
    return Scores(*(scores[name] for name in Scores._fields))
