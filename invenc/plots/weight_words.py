"""What is said of one weight beside its figures."""

from invenc.inspection import Reading, WeightReport
from invenc.inspection.sources import ASSUMED
from invenc.inspection.text import cell, some
from invenc.inspection.weight import COLUMNS


def reading_name(weight: WeightReport, operator: bool) -> str:
    """How a weight is being taken, in words."""
    if weight.geometry is None:
        return {"diagonal": "a diagonal", "head": "one head's matrix"}.get(weight.kind, "a matrix")
    if not (operator and weight.operator):
        return "a bank of filters"
    size, stride = cell(weight.geometry.size), cell(weight.geometry.stride)
    guessed = "an assumed " * (ASSUMED in weight.notes)
    return f"an operator on {size} inputs, with {guessed}stride {stride} and a circular boundary"


def verdict(reading: Reading) -> tuple[str, str]:
    """Whether a weight is orthogonal, and why one can say so."""
    own = reading.own
    if own.raw_reid < 1e-4:
        return "Orthogonal", "to within rounding"
    if own.raw_reid < 0.01:
        return "Yes", "REID is under 0.01"
    if own.raw_reid < 0.1:
        return "Nearly", "REID is under 0.1"
    if len(own.values) == 1:
        return "Trivially", "it has one singular value"
    if own.reid < min(0.1, 0.8 * reading.random.reid):
        return "Up to scale", "nearly a multiple of an orthogonal weight"
    if own.reid < 0.8 * reading.random.reid:
        return "Partly", "more so than a random weight"
    if own.reid < 0.1:
        return "By chance", "so is any random weight of its shape"
    return "No", "no more than a random weight"


def figures_of(weight: WeightReport, operator: bool, start: Reading | None = None) -> list[tuple[str, str, str]]:
    """A weight's main numbers, each as (label, value, note)."""
    own, random = (reading := weight.reading(operator))[:2]

    meaning = "the weight's Lipschitz constant"
    if weight.geometry is not None and reading is not weight.operator:
        meaning = "of the filters alone"
    elif ASSUMED in weight.notes:
        meaning = "if its stride is really 1"

    def against(name: str) -> str:
        began = f"start {cell(getattr(start.own, name))}, " if start else ""
        return f"{began}random {cell(getattr(random, name))}"

    return [
        ("REID, scale removed", cell(own.reid), against("reid")),
        ("REID", cell(own.raw_reid), f"start {cell(start.own.raw_reid)}" if start else "with the weight's own scale"),
        ("Largest singular value", cell(own.largest), meaning),
        ("Condition number", cell(own.condition), f"smallest value {cell(own.smallest)}"),
        ("Stable rank", cell(own.stable_rank), f"of {len(own.values):,}; {against('stable_rank')}"),
    ]


def units_text(weight: WeightReport) -> str:
    """Its most parallel units and its dead ones."""
    dead = f"Dead units: {some(list(map(str, weight.dead)), 8)}." if weight.dead else "No unit is dead."
    if not weight.pairs:
        return dead
    (first, second, cosine), kind = weight.pairs[0], "Columns" if COLUMNS in weight.notes else "Units"
    return (
        f"{kind} {first} and {second}, counted from 0, are the most parallel: their cosine is {cosine:.3g}, where "
        f"chance gives ±{weight.random_cosine:.2g}. {dead}"
    )


def patterns_title(weight: WeightReport) -> str:
    if weight.kind == "diagonal":
        return "Diagonal"
    return "Filters" if weight.patterns.across == "filters" else "Principal vectors"
