"""The worked examples behind Tables 2.1 and 3.1."""

import math
from pathlib import Path

import torch
from torch import Tensor

from invenc import metrics, operators
from invenc.experiments.image_sheets import save_sheet
from invenc.experiments.outcomes import Figure, Outcome
from invenc.experiments.recipes import Example
from invenc.problems import Problem

HELD_OUT = 100


def fitted_count(example: Example, problem: Problem, fraction: float) -> int:
    """How many training images the inverse is fitted on, at this share of the published number."""
    return min(len(problem.images.train), max(2, round(min(fraction, 1) * example.fitted_on)))


def work_out(example: Example, problem: Problem, fraction: float, folder: Path) -> Outcome:
    """With Y = UΣVᵀ, the estimate yᵀ V f(Σ) Uᵀ X is a blend of the training images, so X is never transformed."""
    assert problem.operator is not None
    count = fitted_count(example, problem, fraction)
    x, test, index = problem.images.train[:count], problem.held_out(HELD_OUT), example.image % count
    y = problem.operator(x)
    left, values, right = torch.linalg.svd(y.flatten(1).double(), full_matrices=False)
    reciprocals = torch.where(values > torch.finfo(y.dtype).eps * values[0], 1 / values, 0)
    # With fewer pairs there are fewer singular values, and each is smaller.
    rank_share, share = len(values) / min(example.fitted_on, y[0].numel()), count / example.fitted_on
    filters = {"Least squares": reciprocals}
    filters |= {f"TSVD K={k}": reciprocals * (torch.arange(len(values)) < k * rank_share) for k in example.ranks}
    filters |= {f"Tikhonov α={alpha:g}": values / (values**2 + alpha**2 * share) for alpha in example.alphas}
    seen = torch.cat([y[index, None], test.y])
    inputs = {"": seen, "_noisy": operators.gaussian_noise(seen, example.noise, 0)}

    def estimate(data: Tensor, gains: Tensor) -> Tensor:
        blends = (data.flatten(1).double() @ right.T * gains) @ left.T
        return (blends.to(x) @ x.flatten(1)).view(-1, *x.shape[1:]).abs()

    figures: dict[str, dict[str, Figure]] = {name: {} for name in filters}
    rows: dict[str, list[Tensor]] = {}
    for suffix, data in inputs.items():
        for name, gains in filters.items():
            ours = estimate(data, gains)
            figures[name] |= {
                f"PSNR{suffix}": Figure(metrics.psnr(ours[0], x[index])),
                f"SSIM{suffix}": Figure(metrics.ssim(ours[0], x[index], zero_padded=True)),
                f"PSNR_held_out{suffix}": Figure(metrics.psnr(ours[1:], test.x)),
            }
            rows.setdefault(f"x and its estimates from {'noisy' if suffix else 'clean'} y", [x[index]]).append(ours[0])
    small = {
        name: torch.nn.functional.avg_pool2d(torch.stack(row), -(-x.shape[-1] // 96)) for name, row in rows.items()
    }
    caption = f"{save_sheet(small, folder)} From the left: x, {', '.join(filters)}."
    differences = [f"It scores training image {index} of this data, which need not be the thesis's image."]
    if share < 1:  # A few images are simply memorised, so the held-out score leads.
        figures = {name: {"PSNR_held_out": own["PSNR_held_out"]} | own for name, own in figures.items()}
        differences.append(
            f"It is fitted on {count:,} images, not {example.fitted_on:,}. So each K is multiplied by "
            f"{rank_share:.3g}, and each α by {math.sqrt(share):.3g}."
        )
    budget = f"{count:,} of {example.fitted_on:,} images"
    return Outcome(
        experiment=example.experiment,
        figures=figures,
        share=share,
        budget=budget,
        differences=tuple(differences),
        sheet=caption,
    )
