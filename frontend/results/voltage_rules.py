from frontend.figures import learning, trade_offs, voltage
from frontend.results import Figures, pv_margins

FIGURES: Figures = (
    pv_margins.FIGURES
    | trade_offs.FIGURES
    | {"participation": voltage.participation, "relieff": learning.attribute_weights}
)
LONG_FIGURES = pv_margins.LONG_FIGURES
FIRST_FIGURES = pv_margins.FIRST_FIGURES
context = trade_offs.context
