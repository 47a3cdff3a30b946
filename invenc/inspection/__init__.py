"""How orthogonal the weights of any network are: once with `inspect`, or as it trains with `Watch`.

Both are also `invenc.inspect` and `invenc.Watch`.
"""

from invenc.inspection.comparison import Comparison
from invenc.inspection.matrices import Pair
from invenc.inspection.measures import Measures
from invenc.inspection.reading import inspect
from invenc.inspection.report import Report
from invenc.inspection.watch import Watch
from invenc.inspection.weight import Picture, Reading, WeightReport

__all__ = ["Comparison", "Measures", "Pair", "Picture", "Reading", "Report", "Watch", "WeightReport", "inspect"]
