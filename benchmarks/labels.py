"""Classifying and generating characters.

Usage: labels.py TRAIN.npz TEST.npz. The heads get the same network, seeds and steps. Generated images are judged by an
ordinary convolutional network, which shares nothing with the generator but the training images.
"""

import sys

import torch
from torch import Tensor, nn

from invenc import metrics
from invenc.analysis import accuracy
from invenc.config import PRESETS
from invenc.problems import Problem
from invenc.training import Trainer


def trained_judge(images: Tensor, labels: Tensor, steps: int = 2500) -> nn.Module:
    torch.manual_seed(0)
    stages = ([nn.Conv2d(*sizes, 5), nn.MaxPool2d(2), nn.ReLU()] for sizes in ((1, 16), (16, 32)))
    top = nn.Flatten(), nn.LazyLinear(128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, int(labels.max()) + 1)
    judge = nn.Sequential(*(layer for stage in stages for layer in stage), *top)
    judge(images[:1])
    optimiser = torch.optim.Adam(judge.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.005, steps)
    for chosen in torch.randint(len(images), (steps, 64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(judge(images[chosen]), labels[chosen]).backward()
        optimiser.step()
        schedule.step()
    return judge.eval().requires_grad_(False)


if __name__ == "__main__":
    torch.set_num_threads(1)
    data = {"problem.data": sys.argv[1:3]}
    problem = Problem(PRESETS["classify"].with_values(data).problem)
    test = problem.held_out_labelled()
    for head in ("softmax", "dirichlet", "printed"):
        configs = (PRESETS["classify"].with_values(data | {"model.head": head, "train.seed": s}) for s in range(3))
        print(head, *(f"{accuracy(Trainer(config, problem).fit().model, *test):.2%}" for config in configs), flush=True)

    judge = trained_judge(problem.images.train, problem.labels.train)
    print(f"The judge recognises {metrics.accuracy(judge(test[0]), test[1]):.1%} of the test images")
    last = Trainer(PRESETS["generate"].with_values(data), problem).fit()
    labels = torch.arange(len(last.model.classes)).repeat(100)
    made = last.model.generate(labels, generator=0)
    print(f"and {metrics.accuracy(judge(made), labels):.1%} of those generated after {last.latest.seconds:.0f} s.")
    for name, images, classes in (("generated", made, labels), ("test", *test)):
        spread = torch.stack([images[classes == label].std(0).mean() for label in labels.unique()]).mean()
        print(f"A pixel's deviation within a class, in the {name} images: {spread:.3f}")
