"""What a user might register. The tests run it as a plugin."""

import torch

from invenc import nn, operators, register


class Shear(nn.Reversible):
    def __init__(self, size, generator):
        super().__init__()
        self.free = torch.nn.Parameter(0.01 * torch.randn(size, size, generator=generator))

    def _matrix(self):
        return torch.eye(len(self.free)).to(self.free) + self.free.tril(-1)

    def forward(self, x):
        return x @ self._matrix().T

    def inverse(self, y):
        return y @ torch.linalg.inv(self._matrix()).T


class Sinh(nn.Reversible):
    def forward(self, x):
        return x.asinh()

    def inverse(self, y):
        return y.sinh()


register.layer("shear", square=True)(lambda before, after, generator: Shear(before[-1], generator))
register.activation("asinh")(lambda k: Sinh())
register.loss("huber")(torch.nn.functional.huber_loss)
register.operator("streak")(lambda shape: operators.Blur([[0.2, 0.6, 0.2]], shape))
