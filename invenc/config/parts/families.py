"""The built-in families of weights."""

from dataclasses import dataclass

from invenc.config.registry import Part, Registry, on_first_use


@dataclass(frozen=True, eq=False)
class Family(Part):
    square: bool = False


_LABELS = {
    "untied": "AE: untied",
    "tied": "PIE: tied",
    "orthogonal": "IE: orthogonal",
    "resolvent": "IRE: resolvent",
    "hybrid": "PIE-IRE: hybrid",
    "bounded": "Bounded singular values",
    "residual": "Residual blocks",
    "flow": "Affine-coupling flow",
}
FAMILIES = Registry("layer", *(Family(*named, "", on_first_use("models.assembly:layers")) for named in _LABELS.items()))
