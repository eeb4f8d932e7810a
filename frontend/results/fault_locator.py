"""The result page of a fault locator is its model's."""

from frontend.results import Figures

FIGURES: Figures = {}
