"""The button that audits a model."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST
from rest_framework.exceptions import NotFound

from frontend.form_words import refused_in_form_words
from frontend.views.posted import ApiForm, faults_as_messages
from frontend.views.records import user_of
from studies.audits.serializers import AuditRequestSerializer
from studies.audits.services import own_model, start_audit


@require_POST
def start(request: HttpRequest, pk: int) -> HttpResponse:
    model = own_model(user_of(request), pk)
    with faults_as_messages(request):
        try:
            body = ApiForm(request, AuditRequestSerializer).checked()
            with refused_in_form_words("audit"):
                return redirect(start_audit(user=user_of(request), model=model, **body))
        except NotFound as error:
            raise Http404 from error
    return redirect(model)
