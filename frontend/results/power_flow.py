from frontend.figures import diagram
from frontend.results import Figures

FIGURES: Figures = {"diagram": lambda study, query: diagram.voltage_diagram(study.required_network, study.job)}
LONG_FIGURES = ("diagram",)
FIRST_FIGURES = {"diagram": ""}
