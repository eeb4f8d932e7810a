"""The pages of studies."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from engine.tables.tabular import split_notes
from frontend import study_form
from frontend.results import results_of
from frontend.views.posted import faults_as_messages
from frontend.views.records import find, may_plan, render_list, user_of
from frontend.views.runs.figures import start_first_view
from studies.kinds import KINDS
from studies.models import Status, Study
from studies.runs import services
from studies.runs.parameter_text import readable_parameters


@require_GET
def study_list(request: HttpRequest) -> HttpResponse:
    return render_list(
        request, "runs/studies.html", Study.objects.visible_to(request.user).select_related("job", "network")
    )


@require_GET
def study_page(request: HttpRequest, pk: int) -> HttpResponse:
    study = find(request, Study, pk)
    parameters = readable_parameters(study)
    context = {
        "study": study,
        "facts": study.job.facts,
        "model": getattr(study, "model", None),
        "settings": study_form.settings(KINDS[study.kind].parameters, parameters),
        "has_meters": isinstance(parameters.get("meters"), list),
        "meter_notes": split_notes(study.parameters.get("meters", ""))[0],
        "result": f"results/{study.kind}.html",
        "again": KINDS[study.kind].takes != "any",
        "may_plan": may_plan(request, study),
    }
    if study.job.status == Status.SUCCEEDED:
        start_first_view(study)
    if study.job.status == Status.SUCCEEDED and hasattr(results_of(study), "context"):
        context |= results_of(study).context(study)
    return render(request, "runs/study.html", context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    study = find(request, Study, pk)
    services.cancel_study(user=user_of(request), study=study)
    return redirect(study)


@require_POST
def resume(request: HttpRequest, pk: int) -> HttpResponse:
    study = find(request, Study, pk)
    with faults_as_messages(request):
        services.resume_study(user=user_of(request), study=study)
    return redirect(study)
