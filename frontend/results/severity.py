from frontend.figures import severity
from frontend.results import Figures

FIGURES: Figures = {
    "before-after": severity.before_and_after,
    "estimates": severity.estimated_and_computed,
    "errors": severity.error_histogram,
}
