"""schemathesis calls every operation of the OpenAPI schema, with valid and invalid input, on real objects.

SCHEMA_EXAMPLES=50 searches deeper.
"""

import os

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.db import connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from tests.web.schema_objects import Objects

EXAMPLES = int(os.environ.get("SCHEMA_EXAMPLES", "5"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
CSRF = "c" * 32


@pytest.fixture
def schema(db, monkeypatch):
    """As with Django's test client, a request must not close the connection that holds the test's transaction."""
    monkeypatch.setattr(connections["default"], "close_if_unusable_or_obsolete", lambda: None)
    return schemathesis.openapi.from_wsgi("/api/v1/schema/", get_wsgi_application())


def with_real_values(generated, real):
    """Random ids and names would meet nothing but 404."""
    if not isinstance(generated, dict):
        return generated
    return generated | {name: real[name] for name in generated if name in real}


def statuses_from(operation, objects):
    """Each call is rolled back. It comes from a session, which may do all that a token may and more."""
    cookies = {"gridlore_session": objects.caller.cookies["gridlore_session"].value, "gridlore_csrf": CSRF}
    statuses, real = set(), objects.values_for(operation.path)

    def call(case, is_real):
        if is_real:
            case.path_parameters = with_real_values(case.path_parameters, real)
            case.query, case.body = with_real_values(case.query, real), with_real_values(case.body, real)
        case.cookies, case.headers = {}, {}
        with transaction.atomic():
            response = case.call(headers={"X-CSRFToken": CSRF}, cookies=cookies)
            transaction.set_rollback(True)
        statuses.add(response.status_code)
        case.validate_response(response, checks=CHECKS)

    for mode in GenerationMode:
        options = settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        )
        cases = operation.as_strategy(mode)
        seed(1)(options(given(cases, st.sampled_from([True, True, True, False]))(call)))()
    return statuses


def test_no_call_fails_or_departs_from_the_schema(schema):
    objects, faults, unreached = Objects(), {}, set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        try:
            if min(statuses_from(operation, objects)) >= 300:
                unreached.add(operation.label)
        except FailureGroup as failures:
            faults[operation.label] = failures.message[:1500]
    assert not faults, "\n\n".join(f"{label}: {message}" for label, message in faults.items())
    assert [label for label in unreached if label.startswith("GET")] == [], "schema_objects.py has nothing for these"
