"""How near the automatic weight of `invenc restore` comes to the best one, which only the true scene can tell.

Usage: automatic_weight.py [--photographs FOLDER --seed N]. By default, the 270 cases are made from scikit-image's
images and from drawn text and spots. The rule's constants were chosen on other cases, from the BSD68
photographs with seeds 10 and 12 to 16. They were checked with seed 11.
"""

import argparse
from collections import defaultdict
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import skimage.data
import torch
from blurred_cases import BLURS, NOISES, SCENES, Case, cases

from invenc import data, workflows
from invenc.config import RestoreConfig
from invenc.data.picture import Picture

SKY = "hubble_deep_field"


def gain(case: Case, lam: float | None) -> tuple[float, workflows.Restoration]:
    """The result's PSNR less the input's, with the result rounded and clipped as it would be saved."""
    restorer = workflows.classical(case.kernel, RestoreConfig(lam=lam))
    restored, outcome = restorer(Picture(case.y, "YX"), lambda _: None)
    return 10 * np.log10(np.square(case.y - case.x).sum() / np.square(restored.pixels - case.x).sum()), outcome


def judged(case: Case) -> tuple[tuple[str, ...], float, float, workflows.Restoration]:
    """The gain at the automatic weight, and the best gain: from a scan by octaves, refined to a quarter of one."""
    torch.set_num_threads(1)
    default, outcome = gain(case, None)
    at = cache(lambda octaves: gain(case, float(np.clip(outcome.parameters[0] * 2.0**octaves, 1e-10, 100)))[0])
    best = max((-2, -1, 0, 1, 2), key=at)
    for step in (1, 0.5, 0.25):
        while (better := max((best, best - step, best + step), key=at)) != best:
            best = better
    return case.kinds, default, max(at(best), default), outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photographs", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=10, help="Each is 27 cases.")
    options = parser.parse_args()
    if options.photographs:
        images = [[data.read_image(path)[0].numpy() for path in sorted(options.photographs.iterdir())]]
    else:
        names = [name for name in data.HELD_OUT_PHOTOS + data.TRAINING_PHOTOS if name != SKY]
        images = [
            [data.photograph(name)[0].numpy() for name in names],
            [skimage.data.text() / 255, skimage.data.page() / 255],
            [data.photograph(SKY)[0].numpy()],
        ]
    with get_context("spawn").Pool(2) as pool:
        results = pool.map(judged, cases(options.seed, options.rounds, *images), 3)
    groups = defaultdict(list)
    for kinds, default, best, outcome in results:
        for kind in (*kinds, "all"):
            groups[kind].append((default, best - default))
        if best - default > 2 or default < -0.2:
            print(f"{', '.join(kinds)}: {default:+.2f} dB where {best:+.2f} is possible ({outcome})")
    print("| Cases | Count | Mean gain | Least gain | Mean shortfall | Worst shortfall |\n|---|---|---|---|---|---|")
    for kind in (*SCENES, *BLURS, *NOISES, "all"):
        gains, shortfalls = np.array(groups[kind]).T
        figures = (gains.mean(), gains.min(), shortfalls.mean(), shortfalls.max())
        print(f"| {kind} | {len(gains)} | {' | '.join(f'{each:.2f} dB' for each in figures)} |")


if __name__ == "__main__":
    main()
