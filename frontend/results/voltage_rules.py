from frontend.figures import learning, voltage
from frontend.results import Figures, pv_margins

FIGURES: Figures = pv_margins.FIGURES | {"participation": voltage.participation, "relieff": learning.attribute_weights}
