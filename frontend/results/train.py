from frontend.figures import learning
from frontend.results import Figures

FIGURES: Figures = {"weights": learning.attribute_weights}
