"""A learned activation that can still be undone."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from invenc._tensors import TensorLike, as_tensor
from invenc.nn.activations.bi_lipschitz import Activation


class BiSpline(Activation):
    """A learned activation that can be undone: a broken line through the origin, with slopes in [1/k, k].

    Each slope is k^tanh(t) for a free t, so the inverse is a broken line of the same kind. It starts shaped like
    `BiCELU`. Add `tv2()` to a loss to favour few knots.

    Args:
        k: The Lipschitz constant, at least 1. The slope stays between 1/k and k, so k = 1 gives the identity.
        knots: The number of places where it can bend: odd, and at least 3.
        reach: The knots lie evenly from −reach to reach.
        generator: Not used, since nothing here is random. It is accepted so that layers can be built alike.

    Example:
        >>> layer = BiSpline(k=2.0)
        >>> torch.allclose(layer.inverse(layer([-3.0, 0.2])), torch.tensor([-3.0, 0.2]).double())
        True
    """

    def __init__(
        self, k: float = 2.0, knots: int = 15, reach: float = 1.0, generator: torch.Generator | None = None
    ) -> None:
        super().__init__(k, False, generator)
        if knots < 3 or knots % 2 == 0 or not reach > 0:
            raise ValueError(f"Give an odd number of knots, at least 3, and a positive reach, not {knots} and {reach}.")
        self.reach, self._gap = float(reach), 2 * reach / (knots - 1)
        # The parameters are the changes of t, which the TV⁽²⁾ penalty can bring to zero one by one.
        levels = (4 * self._gap * (torch.arange(knots + 1) - knots / 2)).clamp(-1.5, 1.5)
        self.level, self.changes = nn.Parameter(torch.zeros(())), nn.Parameter(levels.diff())

    def _levels(self) -> Tensor:
        sums = functional.pad(self.changes.cumsum(0), (1, 0))
        return self.level + sums - sums[len(sums) // 2 - 1 : len(sums) // 2 + 1].mean()

    @property
    def knots(self) -> Tensor:
        """The inputs at which the line can bend, ascending."""
        return self._gap * (torch.ones_like(self.changes).cumsum(0) - 1 - len(self.changes) // 2)

    @property
    def slopes(self) -> Tensor:
        """The slope of each piece from left to right. There is one more than there are knots."""
        return self._k ** self._levels().tanh()

    def _pieces(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """Each piece's slope and its value at 0."""
        offsets = functional.pad((-self.slopes.diff() * self.knots).cumsum(0), (1, 0))
        return self.slopes.to(like), (offsets - offsets[len(offsets) // 2]).to(like)

    def forward(self, x: TensorLike) -> Tensor:
        slopes, offsets = self._pieces(given := as_tensor(x))
        places = (given.detach() / self._gap + len(slopes) / 2).nan_to_num_(0).clamp(0, len(slopes) - 1).long()
        return torch.addcmul(_gather(offsets, places), _gather(slopes, places), given)

    def inverse(self, y: TensorLike) -> Tensor:
        slopes, offsets = self._pieces(given := as_tensor(y))
        corners = torch.addcmul(offsets[1:], slopes[1:], self.knots.to(given)).detach()
        places = torch.searchsorted(corners, given.detach().contiguous(), right=True)
        return torch.addcmul(_gather(-offsets / slopes, places), _gather(1 / slopes, places), given)

    def tv2(self) -> Tensor:
        """Compute the second-order total variation TV⁽²⁾: the sum of the absolute changes of slope.

        Returns:
            A scalar that gradients pass through.
        """
        return self.slopes.diff().abs().sum()

    @torch.no_grad()
    def prune(self, threshold: float) -> int:
        """Straighten the line at the knots where it hardly bends.

        Args:
            threshold: Knots whose change of slope is under this are straightened.

        Returns:
            The number of knots at which it still bends.
        """
        self.changes.mul_(self.slopes.diff().abs() >= threshold)
        return int(self.slopes.diff().count_nonzero())


def _gather(table: Tensor, places: Tensor) -> Tensor:
    # Plain indexing takes several times as long to backpropagate.
    return table.gather(0, places.flatten()).view(places.shape)
