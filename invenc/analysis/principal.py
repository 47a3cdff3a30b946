"""An encoder's leading vectors against the data's principal vectors."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from invenc._tensors import TensorLike, as_tensor
from invenc.config import limits
from invenc.models import Encoder


class PrincipalComponents(NamedTuple):
    mean: Tensor
    vectors: Tensor
    """One unit vector a row, shaped like the images, by descending variance."""
    variances: Tensor


class Alignment(NamedTuple):
    vectors: Tensor
    """The encoder's vectors at unit length, each with the sign of its principal vector."""
    cosines: Tensor
    """|cos| of vector i with principal vector i."""
    tied_cosines: Tensor
    """The same against the span of the principal vectors whose variances are too close to tell apart."""
    angles: Tensor
    """Principal angles in degrees, ascending, between the two spans."""


def principal_components(images: TensorLike) -> PrincipalComponents:
    """The right singular vectors of the centred data matrix, from its covariance."""
    data = as_tensor(images)
    limits.require_dense(data[0].numel(), data[0].numel())
    mean = data.mean(0)
    parts = ((chunk - mean).flatten(1) for chunk in data.split(4096))
    covariance = sum((part.T @ part).double() for part in parts) / len(data)
    variances, vectors = torch.linalg.eigh(covariance)
    vectors = vectors.flip(1).T
    vectors = vectors * vectors.gather(1, vectors.abs().argmax(1, keepdim=True)).sign()
    return PrincipalComponents(mean, vectors.to(data).view(-1, *mean.shape), variances.flip(0).clamp(min=0))


def _jacobian(model: Encoder, at: Tensor, rows: int | None = None) -> Tensor:
    with torch.no_grad():
        outputs = model(at).numel()
    count, parts = min(rows or outputs, outputs), []
    for chosen in torch.arange(count, device=at.device).split(128):
        copies = at.expand(len(chosen), *at.shape).clone().requires_grad_()
        with torch.enable_grad():
            total = model(copies).flatten(1).gather(1, chosen[:, None]).sum()
        parts.append(torch.autograd.grad(total, copies)[0])
    return torch.cat(parts)


def code_vectors(model: Encoder, at: Tensor, count: int) -> Tensor:
    """The images to which the first `count` code values respond: the rows of W, for one linear layer."""
    return _jacobian(model, at, count)


def jacobian_vectors(model: Encoder, at: Tensor, count: int) -> Tensor:
    """The `count` changes to the image `at` that the encoder amplifies most."""
    limits.require_dense(at.numel(), at.numel())
    jacobian = _jacobian(model, at).flatten(1)
    vectors = torch.linalg.eigh(jacobian.T @ jacobian).eigenvectors
    return vectors.flip(1).T[:count].reshape(-1, *at.shape)


def align(vectors: Tensor, components: PrincipalComponents, tie: float = 0.02) -> Alignment:
    """Compare in order. Neighbouring variances within the share `tie` of each other count as tied."""
    ours = functional.normalize(vectors.flatten(1).double(), dim=1)
    count, variances = len(ours), components.variances
    overlaps = ours @ components.vectors.flatten(1).double().T
    groups = torch.cat([variances.new_zeros(1), (variances[1:] < (1 - tie) * variances[:-1]).cumsum(0)])
    tied = (overlaps * (groups[:count, None] == groups)).norm(dim=1)
    shared = torch.linalg.svdvals(torch.linalg.qr(overlaps.T).Q[:count])
    signs = torch.where(overlaps.diagonal() < 0, -1.0, 1.0)
    aligned = (ours * signs[:, None]).to(vectors).view_as(vectors)
    return Alignment(aligned, overlaps.diagonal().abs(), tied, shared.clamp(max=1).acos().rad2deg())


def project(images: Tensor, vectors: Tensor, mean: Tensor) -> Tensor:
    """The closest images of the form mean + a combination of `vectors`."""
    basis = torch.linalg.qr(vectors.flatten(1).T).Q
    return mean + ((images - mean).flatten(1) @ basis @ basis.T).view_as(images)
