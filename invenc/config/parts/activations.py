"""The built-in activations."""

from invenc.config.registry import Part, Registry, on_first_use

_LABELS = {
    "bicelu": "BiCELU",
    "bielu": "BiELU",
    "birelu": "BiReLU",
    "spline": "Learned spline",
    "identity": "None (linear)",
}
ACTIVATIONS = Registry(
    "activation", *(Part(*named, "", on_first_use("models.assembly:activation")) for named in _LABELS.items())
)
