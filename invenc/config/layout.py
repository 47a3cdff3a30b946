"""An architecture given layer by layer, as the thesis's experiments are."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from invenc.config.base import Config

Sizes = Annotated[tuple[Annotated[int, Field(ge=1, le=8192)], ...], Field(max_length=16)]


class Layout(Config):
    """One entry a layer. Such a model starts and trains as the thesis's did: see `docs/reproduction.md`."""

    sizes: Sizes = ()
    """What each layer puts out: units, values a patch, or channels."""
    patches: Sizes = ()
    """The number of patches that each patch layer puts out."""
    patch_size: int = Field(4, ge=1, le=512)
    """The side of the patches that the image is cut into."""
    kernels: Sizes = ()
    strides: Sizes = ()
    padding: Literal["circular", "zeros"] = "circular"
    head: Sizes = ()
    """Further layers, which give the labels or y. With a `style`, they take only the first values of the trunk."""
    style: Sizes = ()
    """The layers that make z of the remaining values. Beside labels, each is conditioned on them."""
    rectifier: Literal["relu", "elu", "celu"] | None = None
    """An ordinary activation in place of the invertible one."""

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
