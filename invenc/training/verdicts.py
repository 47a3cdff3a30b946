"""What to say of a model that gains little over its input, or nothing."""

import math

from invenc.config import ModelConfig, RunConfig, with_starting_point

WORSE_BY = 0.1
"""In decibels. A model that is nearer than this to its input counts as equal to it."""


def gain_limit(model: ModelConfig) -> str:
    """Why no training lets this architecture gain much. It is empty if nothing rules that out."""
    if model.has_blocks and model.layer == "patch":
        return (
            f"These layers see each {model.patch_size}×{model.patch_size} patch alone, so they cannot bring back "
            "what a blur moved across its edges. Larger patches or convolutions can gain more."
        )
    fixed = model.diagonal == "none" and not model.learnable and "k" in model.activation_traits.uses
    if not (model.traits.keeps_lengths and fixed):
        return ""
    return (
        "Undoing an operator means amplifying what it weakened, but orthogonal weights keep every length. Only the "
        f"activations can amplify, here by at most {model.k ** (model.layer_count - 1):.3g} times. That caps what "
        "this family can gain, however long it trains."
    )


def worse_than_input(config: RunConfig, reached: float, given: float) -> str:
    """The warning for a finished run, from its own and its input's scores in dB. It is empty if there is no need."""
    if not reached < given - WORSE_BY < math.inf:
        return ""
    steep = config.model.k > 1 and "k" not in config.model.unused()
    advice = (
        gain_limit(config.model) or f"Train it for longer,{' lower k,' * steep} or try another family or layer type."
    )
    if with_starting_point(config) != config:
        advice = "Train it for longer, or from the settings that suit it: see config.with_starting_point."
    return f"The model does worse than its input: {reached:.1f} dB against {given:.1f} dB. {advice}"
