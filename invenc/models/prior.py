"""Priors: models that learn what images look like by denoising them."""

import torch
from torch import Tensor

from invenc import nn
from invenc._tensors import TensorLike
from invenc.models.encoder import Encoder
from invenc.models.plan import LayerPlan, Plan


class Prior(Encoder):
    """A model that was trained to remove noise of any level. `solvers.with_prior` uses it to invert any operator.

    It is the `Encoder` of the operator y = x, so it is trained, saved and scored like any other. `inverse(y)` denoises
    at the noise level of its run. A `Trainer` makes one from a config with `model.prior`, such as the preset "prior".

    Args:
        config: An architecture whose `prior` is set.
        x_shape: The (channels, height, width) of a training image. It denoises images of any size.
        y_shape: The same again.
        generator: The source of the random start. By default, torch's global one.

    Example:
        >>> from invenc import config, data, metrics, operators, training
        >>> prior = training.Trainer(config.PRESETS["prior"]).start
        >>> x = data.photograph("camera", 64)
        >>> y = operators.gaussian_noise(x, 0.05, generator=0)
        >>> metrics.psnr(prior.denoise(y, 0.05), x) > metrics.psnr(y, x) + 3
        True
    """

    @property
    def denoiser(self) -> nn.Denoiser:
        """Its one layer: an `nn.Ridge` or an `nn.UNet`."""
        [layer] = self.network
        assert isinstance(layer, nn.Denoiser)
        return layer

    def denoise(self, y: TensorLike, sigma: TensorLike) -> Tensor:
        """Remove white noise.

        Args:
            y: Images, (..., H, W), on any scale.
            sigma: The noise's standard deviation, on the same scale.

        Returns:
            The estimate of the clean images.
        """
        return self.denoiser.denoise(y, sigma)


def denoiser(plan: Plan, _: LayerPlan, generator: torch.Generator | None, __: object) -> nn.Denoiser:
    """Make the layer of a prior."""
    own = plan.config.prior
    assert own is not None
    if own.kind == "unet":
        return nn.UNet(own.width, own.bfloat16, generator)
    return nn.Ridge(own.width, own.kernel_size, own.k, own.convex, own.start, generator)
