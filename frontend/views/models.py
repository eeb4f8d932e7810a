"""The pages of trained models."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from frontend.figures.learning import confusion_matrix, tree_nodes
from frontend.figures.theme import figure_response
from frontend.views.records import find, render_list
from studies.models import TrainedModel


@require_GET
def model_list(request: HttpRequest) -> HttpResponse:
    return render_list(request, "models.html", TrainedModel.objects.visible_to(request.user).defer("definition"))


@require_GET
def model_page(request: HttpRequest, pk: int) -> HttpResponse:
    model = find(request, TrainedModel, pk)
    return render(request, "model.html", {"model": model, "study": model.study})


@require_GET
def tree(request: HttpRequest, pk: int) -> HttpResponse:
    return figure_response(tree_nodes(find(request, TrainedModel, pk)))


@require_GET
def confusion(request: HttpRequest, pk: int) -> HttpResponse:
    model = find(request, TrainedModel, pk)
    scheme = request.GET.get("scheme") or model.schemes[0]
    if scheme not in model.validation:
        raise Http404
    return figure_response(confusion_matrix(model, scheme))
