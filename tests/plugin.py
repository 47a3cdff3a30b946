"""What a user might register. The tests run it as a plugin."""

import scipy.fft
import torch

from invenc import config, nn, operators, register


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


class GhostSettings(config.Config):
    shift: int = config.number(3, "Shift (px)", 1, 16, "How far the ghost lies to the right.", step=1)
    share: float = config.number(0.3, "Share", 0, 0.5, "How much of the light it takes.")


class Ghost(operators.Operator):
    def __init__(self, shape, settings):
        super().__init__(shape)
        self.shift, self.share = settings.shift, settings.share

    def _forward(self, x):
        return x.lerp(x.roll(self.shift, -1), self.share)

    def _adjoint(self, y):
        return y.lerp(y.roll(-self.shift, -1), self.share)


@register.operator("ghost", settings=GhostSettings)
def ghost(shape, settings):
    """A faint second image, as from a window's far side."""
    return Ghost(shape, settings)


class DescentSettings(config.Config):
    steps: int = config.number(12, "Descent steps", 1, 40, "More steps fit y more closely.", step=1)
    size: float = config.number(1.0, "Step size", 0.1, 1.5, "How far each step goes.", step=0.1)


@register.method("descent", settings=DescentSettings, parameter="steps")
def descent(op, y, settings):
    """Gradient descent from the back-projection."""
    x = op.back_project(y)
    for _ in range(settings.steps):
        x = x + settings.size * op.adjoint(y - op(x))
    return x


@register.operator("cosines", x_shape=lambda y_shape, settings: (y_shape[0], y_shape[1] + 1))
def cosines(shape):
    """All but the finest cosine of each row, so y is no picture."""
    basis = torch.tensor(scipy.fft.dct(torch.eye(shape[1]).double().numpy(), axis=0, norm="ortho"))
    return operators.Separable(torch.eye(shape[0]), basis[:-1])
