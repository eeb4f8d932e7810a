"""The figures on each study kind's result page, whose template is `results/<kind>.html`."""

from collections.abc import Callable

from django.http import QueryDict

from frontend.figures import diagram, learning, voltage
from frontend.figures.theme import Figure
from studies.models import Study

Figures = dict[str, Callable[[Study, QueryDict], Figure]]

_MARGINS: Figures = {
    "margins": voltage.ranked_margins,
    "curves": voltage.pv_curves,
    "qv": voltage.qv_curves,
    "weak-buses": voltage.weak_buses,
}

FIGURES: dict[str, Figures] = {
    "power_flow": {"diagram": lambda study, query: diagram.voltage_diagram(study.network, study.job)},
    "pv_margins": _MARGINS,
    "voltage_rules": _MARGINS | {"participation": voltage.participation, "relieff": learning.attribute_weights},
}
