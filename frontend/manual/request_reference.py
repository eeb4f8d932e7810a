"""The manual's page on every REST call, from the OpenAPI schema that the serializers give."""

import json
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from drf_spectacular.generators import SchemaGenerator

from frontend.manual.markup import GENERATED, document, table, value_range

Schema = Mapping[str, Any]

_PREFIX = "/api/v1/"
_TYPES = {"binary": "file", "int64": "id", "date": "date", "date-time": "time"}
_FORMATS = {"application/json": "JSON", "multipart/form-data": "a multipart form"}
_INTRODUCTION = (
    f"Every address is under `{_PREFIX}`. [Use the API](../guides/use-the-api.md) shows how to make a first call. A "
    f"running server also describes each answer, and lets you try each call, at `{_PREFIX}docs/`. The "
    "`parameters` of each kind of study have [a page of their own](../README.md#study-settings)."
)


def requests_page() -> str:
    schema = SchemaGenerator().get_schema(public=True)
    calls = [
        (address.removeprefix(_PREFIX), method.upper(), operation)
        for address, operations in schema["paths"].items()
        for method, operation in operations.items()
    ]
    blocks = ["# REST calls", _INTRODUCTION]
    for collection, grouped in groupby(calls, key=lambda call: call[0].split("/")[0]):
        blocks += [f"## {collection}/", *_collection(list(grouped), schema["components"]["schemas"])]
    return document([*blocks, GENERATED])


def _collection(calls: list[tuple[str, str, Schema]], shapes: Schema) -> Iterator[str]:
    """A call with no description of its own has that of the whole collection."""
    descriptions = [operation.get("description", "") for *_, operation in calls]
    shared = max(descriptions, key=descriptions.count)
    shared = shared if descriptions.count(shared) > 1 else ""
    yield shared
    rows = [[f"`{method} {address}`", _purpose(address, method, each, shared)] for address, method, each in calls]
    yield table(["Call", "What it does"], rows)
    for address, method, operation in calls:
        yield from _body(f"`{method} {address}`", operation, shapes)


def _purpose(address: str, method: str, operation: Schema, shared: str) -> str:
    usual = {"GET": "Read one." if "{" in address else "List them.", "POST": "Add one.", "DELETE": "Delete one."}
    own = operation.get("description", "")
    purpose = own if own and own != shared else usual.get(method, "Change one.")
    query = [f"`{each['name']}`" for each in operation.get("parameters", []) if each["in"] == "query"]
    return f"{purpose} The query may hold {', '.join(query)}." if query else purpose


def _body(call: str, operation: Schema, shapes: Schema) -> Iterator[str]:
    content = operation.get("requestBody", {}).get("content", {})
    bodies = {_FORMATS[name]: _resolved(body["schema"], shapes) for name, body in content.items()}
    fields = {name: field for body in bodies.values() for name, field in body.get("properties", {}).items()}
    rows = []
    for name, field in fields.items():
        formats = [title for title, body in bodies.items() if name in body["properties"]]
        is_required = all(name in bodies[title].get("required", ()) for title in formats)
        shape = _resolved(field, shapes)
        only = "" if len(formats) == len(bodies) else f"Only in {formats[0]}."
        rows.append([f"`{name}`", _type(shape) + ", required" * is_required, f"{_meaning(shape)} {only}"])
    if rows:
        yield f"{call} takes {' or '.join(bodies)}:"
        yield table(["Field", "Type", "Meaning"], rows)


def _resolved(shape: Schema, shapes: Schema) -> Schema:
    """With what it refers to. A choice that may be blank or null is a union whose first part is the choice."""
    if "$ref" in shape:
        return _resolved(shapes[shape["$ref"].rpartition("/")[2]], shapes)
    parts = shape.get("allOf") or shape.get("oneOf") or []
    return {**_resolved(parts[0], shapes), **shape} if parts else shape


def _type(field: Schema) -> str:
    if field.get("items", {}).get("format") == "binary":
        return "files"
    return str(_TYPES.get(field.get("format", "")) or field.get("type", "any"))


def _meaning(field: Schema) -> str:
    # The schema lists the choices under the description, as Markdown of its own.
    parts = [field.get("description", "").partition("* `")[0]]
    parts.append(value_range(field.get("minimum"), field.get("maximum")))
    if "enum" in field:
        parts.append(f"One of {', '.join(f'`{choice}`' for choice in field['enum'])}.")
    if "maxLength" in field:
        parts.append(f"At most {field['maxLength']:,} characters.")
    if field.get("default") not in (None, "", [], {}):
        parts.append(f"The default is `{json.dumps(field['default'])}`.")
    return " ".join(parts)
