"""The figure of a simulation. It shows any channel of any sequence."""

from itertools import islice
from typing import Any

from django.http import QueryDict

from engine.transient.channels import QUANTITIES
from engine.transient.criteria import CRITERIA
from frontend.figures.channels import channel_plots
from frontend.figures.theme import Figure
from frontend.results import Figures
from studies.core.tables import read_table
from studies.kinds.simulation import recorded
from studies.models import Study
from studies.networks.services import open_network

_MAX_PLOTTED = 100
_MAX_OFFERED = 500


def curves(study: Study, query: QueryDict) -> Figure:
    run = recorded(study, query.get("sequence", ""), query.get("channels", ""))
    plotted = dict(islice((run.channels | run.relative_angles).items(), 1 + _MAX_PLOTTED))
    return channel_plots(open_network(study.required_network), plotted, run.events.fault_spans(), run.findings)


FIGURES: Figures = {"curves": curves}
LONG_FIGURES = ("curves",)


def context(study: Study) -> dict[str, Any]:
    facts = study.job.facts
    names = read_table(study.job, "sequences")["sequence"].to_pylist()
    kept = read_table(study.job, "curves").column_names[1:]
    return {
        "findings": [finding | {"title": CRITERIA[finding["criterion"]]} for finding in facts["findings"]],
        "criterion": CRITERIA.get(facts["finding"]["criterion"], ""),
        "sequence_names": list(dict.fromkeys([*names[:_MAX_OFFERED], facts["recorded"]])),
        "channels": ", ".join(kept[:_MAX_PLOTTED]) if study.parameters["channels"] else "",
        "unplotted": max(len(kept) - _MAX_PLOTTED, 0),
        "rests_on_substitutes": any(each["differs"] for each in facts["alternatives"]),
        "quantities": QUANTITIES,
    }
