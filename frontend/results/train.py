from frontend.figures import learning, trade_offs
from frontend.results import Figures

FIGURES: Figures = trade_offs.FIGURES | {"weights": learning.attribute_weights}
context = trade_offs.context
