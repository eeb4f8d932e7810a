from frontend.figures import voltage
from frontend.results import Figures

FIGURES: Figures = {
    "margins": voltage.ranked_margins,
    "curves": voltage.pv_curves,
    "qv": voltage.qv_curves,
    "weak-buses": voltage.weak_buses,
}
LONG_FIGURES = ("curves", "qv", "weak-buses")
FIRST_FIGURES = dict.fromkeys(LONG_FIGURES, "")
