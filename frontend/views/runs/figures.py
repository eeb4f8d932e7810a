"""The figures of studies. A worker makes the long ones of a large network, and begins before they are asked for."""

from contextlib import suppress
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.views.decorators.http import require_GET

from engine.errors import InputError
from frontend.figures.theme import figure_response
from frontend.results import results_of
from frontend.views.curves import limit_rows, weak_bus_rows
from frontend.views.records import find
from studies.jobs.answers import answer
from studies.jobs.errands import WorkersBusy, errand
from studies.jobs.pipeline import ON_SUCCESS
from studies.models import Job, Status, Study

# A page takes about a CPU second at 10,000 buses, which is too much to add to a shorter study that nobody may open.
_LEAST_SECONDS_OF_A_LONG_STUDY = 10


@errand("Drawing the figure", is_kept=True)
def drawn_figure(study: Study, name: str, query: str) -> HttpResponse:
    try:
        return figure_response(results_of(study).FIGURES[name](study, QueryDict(query)))
    except InputError as error:
        return figure_response({"message": str(error)})


@require_GET
def figure(request: HttpRequest, pk: int, name: str) -> HttpResponseBase:
    study = find(request, Study, pk)
    if study.job.status != Status.SUCCEEDED or name not in results_of(study).FIGURES:
        raise Http404
    query = urlencode(sorted((key, value) for key, value in request.GET.dict().items() if value))
    is_long = study.is_large and name in getattr(results_of(study), "LONG_FIGURES", ())
    return answer(request, drawn_figure, study, name, query, is_long=is_long)


def start_first_view(study: Study) -> None:
    """Starts the errands of what its page opens with, unless they have been."""
    if not study.is_large:
        return
    first = getattr(results_of(study), "FIRST_FIGURES", {})
    with suppress(WorkersBusy):
        for rows in (weak_bus_rows, limit_rows) if "weak-buses" in first else ():
            rows.start(study.team, study, "", of=study.job)
        for name, query in first.items():
            drawn_figure.start(study.team, study, name, query, of=study.job)


def _after_a_long_study(job: Job) -> None:
    if job.cpu_seconds >= _LEAST_SECONDS_OF_A_LONG_STUDY and (study := Study.objects.filter(job=job).first()):
        start_first_view(study)


ON_SUCCESS.append(_after_a_long_study)
