"""An architecture given layer by layer, as the thesis's experiments are."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from invenc.config.base import Config

Sizes = Annotated[tuple[Annotated[int, Field(ge=1, le=8192)], ...], Field(max_length=16)]


class Layout(Config):
    """A network's layers listed one by one, for `ModelConfig.layout`. Each list has one entry for each layer.

    The layers in `sizes` are the trunk. Two branches may follow it side by side. The `head` then takes the first
    values of the trunk's output, and the `style` the rest. With labels, each layer of the style is conditioned on
    them, and `model.bottleneck` must be the style's last size.

    Such a model starts and trains as the thesis's did. Biases start uniform on ±0.1, except that a patch layer's is
    orthogonal under an orthogonal start. Down-sampling has no fixed gain, class scores become probabilities with
    no step between, and x is rebuilt from the code as it was drawn. A run takes a layout with the families
    "untied", "tied", "orthogonal", "resolvent" and "hybrid".

    Example:
        >>> from invenc.config import ModelConfig
        >>> ModelConfig(layout=Layout(sizes=(3, 6, 3, 1), kernels=(3, 5, 5, 3))).layer_count
        4
    """

    sizes: Sizes = Field((), description="The size of each layer's output: its units, values in a patch, or channels.")
    patches: Sizes = Field((), description="The number of patches that each patch layer puts out.")
    patch_size: int = Field(4, ge=1, le=512, description="The side of the patches that the image is cut into.")
    kernels: Sizes = Field((), description="The side of each convolution's kernel: an odd number of up to 31.")
    strides: Sizes = Field((), description="The factor by which each convolution shrinks the image; 1 if not given.")
    padding: Literal["circular", "zeros"] = Field(
        "circular", description="What a convolution finds past the image's edge: the far side, or zeros."
    )
    head: Sizes = Field((), description="The sizes of further layers, which give the labels or y.")
    style: Sizes = Field((), description="The sizes of layers beside the head, which give z.")
    rectifier: Literal["relu", "elu", "celu"] | None = Field(
        None,
        description="A non-invertible activation: the rectified, exponential or continuous exponential linear unit.",
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.sizes or (self.style and not self.head):
            raise ValueError("A layout needs `sizes`, and a `style` needs a `head`.")
        for name in ("patches", "kernels", "strides"):
            if len(getattr(self, name)) not in (0, len(self.sizes)):
                raise ValueError(f"A layout's `{name}` needs one entry for each of its {len(self.sizes)} `sizes`.")
        if any(side % 2 == 0 or side > 31 for side in self.kernels):
            raise ValueError("A layout's kernels have odd sides of up to 31.")
        return self
