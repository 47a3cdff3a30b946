"""A short training loop for the tests of weights."""

import torch


def fit(layer, loss, steps, rate, **options):
    optimiser = torch.optim.AdamW(layer.parameters(), rate, **options)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
