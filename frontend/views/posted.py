"""What pages post. A form turns the inputs into the body of an API call, and the API's serializer checks that body."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.core import exceptions
from django.http import HttpRequest
from rest_framework import serializers
from rest_framework.exceptions import APIException, ValidationError

from engine.errors import InputError


class Input(forms.Field):
    """It has no limits of its own, so that a page refuses what the API refuses, in the same words."""

    def __init__(self, parse: Callable[[Any], Any] = lambda value: value, **options: Any) -> None:
        super().__init__(required=False, **options)
        self.parse = parse

    def to_python(self, value: Any) -> Any:
        return None if value is None else self.parse(value)

    def prepare_value(self, value: Any) -> Any:
        return "" if value is None else value


class MultipleFileInput(forms.FileInput):
    allow_multiple_selected = True


def unless_blank(text: str) -> str | None:
    return text.strip() or None


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


class PageForm(forms.Form):
    """Bound if the request is a POST."""

    def __init__(self, request: HttpRequest, inputs: Mapping[str, Input], initial: Any = None) -> None:
        if request.method == "POST":
            super().__init__(request.POST, request.FILES)
        else:
            super().__init__(initial=initial)
        self.fields.update(inputs)

    @cached_property
    def body(self) -> dict[str, Any]:
        """An input that was not sent is left out, and so takes the API's default."""
        cleaned = self.cleaned_data if self.is_valid() else {}
        return {name: value for name, value in cleaned.items() if value is not None}


class ApiForm(PageForm):
    """An input for each field of a serializer. `inputs` are those that a page writes in its own way."""

    def __init__(self, request: HttpRequest, serializer: type[Any], initial: Any = None, **inputs: Input) -> None:
        # The `edits` decorator reads the revision.
        usual = {name: _input_for(field) for name, field in serializer().fields.items() if name != "revision"}
        super().__init__(request, usual | inputs, initial)
        self.request = request
        self.serializer = serializer

    def checked(self, **given: Any) -> dict[str, Any]:
        return checked(self.request, self.serializer, self.body | given)


def _input_for(field: Any) -> Input:
    if isinstance(field, serializers.FileField):
        return Input(widget=forms.FileInput)
    return Input(unless_blank) if field.allow_null else Input()


def checked(request: HttpRequest, serializer: type[Any], body: Mapping[str, Any]) -> dict[str, Any]:
    checker = serializer(data=body, context={"request": request})
    checker.is_valid(raise_exception=True)
    return dict(checker.validated_data)


def error_lines(errors: Any) -> Iterator[str]:
    """An exception, or DRF's nested errors, as sentences."""
    if isinstance(errors, APIException):
        yield from error_lines(errors.detail)
    elif isinstance(errors, dict | list):
        for inner in errors.values() if isinstance(errors, dict) else errors:
            yield from error_lines(inner)
    else:
        yield str(errors)


@contextmanager
def faults_as_messages(request: HttpRequest) -> Iterator[None]:
    """A refusal is shown at the top of the next page."""
    try:
        yield
    except ValidationError as error:
        fields = serializers.as_serializer_error(error).items()
        titled = {name.replace("_", " ").capitalize(): errors for name, errors in fields}
        lines = [f"{title}: {line}" for title, errors in titled.items() for line in error_lines(errors)]
        messages.error(request, " ".join(lines))
    except exceptions.ValidationError as error:
        messages.error(request, " ".join(error.messages))
    except InputError as error:
        messages.error(request, str(error))
