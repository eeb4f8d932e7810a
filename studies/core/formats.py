"""How the API reads and writes JSON, pages and searches lists, and reports errors."""

from collections.abc import Mapping
from typing import IO, Any

import orjson
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, ValidationError
from rest_framework import exceptions, filters, pagination, parsers, renderers, status
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response

from engine.errors import InputError
from engine.tables.json_nesting import check_nesting
from studies.core.edits import EditConflictError

_LONGEST_SEARCH = 200


class JsonParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise RequestDataTooBig
        check_nesting("The body", body)
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError as error:
            raise exceptions.ParseError(
                f"The body is not valid JSON: {error}. Write a missing value as null."
            ) from None


class JsonRenderer(renderers.JSONRenderer):
    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        return b"" if data is None else orjson.dumps(data, default=str, option=orjson.OPT_NON_STR_KEYS)


class AnyAccept(DefaultContentNegotiation):
    """Each address has one format, so a client that asks for text/csv at a table's address is not refused."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> tuple[Any, str]:
        return renderers[0], renderers[0].media_type


class Pages(pagination.PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000


class Search(filters.SearchFilter):
    def get_search_terms(self, request: Request) -> list[str]:
        """Each word deepens the query, and SQLite refuses one that is too deep."""
        if len(request.query_params.get(self.search_param, "")) > _LONGEST_SEARCH:
            raise exceptions.ValidationError({self.search_param: [f"Use at most {_LONGEST_SEARCH} characters."]})
        return super().get_search_terms(request)


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework import views  # It imports this module, for the classes that the settings name.

    if isinstance(error, InputError):
        return Response({"detail": str(error)}, status.HTTP_400_BAD_REQUEST)
    if isinstance(error, EditConflictError):
        return Response({"detail": str(error)}, status.HTTP_409_CONFLICT)
    if isinstance(error, ValidationError):
        return Response({"detail": " ".join(error.messages)}, status.HTTP_400_BAD_REQUEST)
    if isinstance(error, RequestDataTooBig):
        detail = f"The body is over the limit of {settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20} MB."
        return Response({"detail": detail}, status.HTTP_413_REQUEST_ENTITY_TOO_LARGE)
    if isinstance(error, exceptions.ValidationError) and isinstance(error.detail, list):
        error = exceptions.ValidationError({"non_field_errors": error.detail})
    return views.exception_handler(error, context)
