"""Puts a route through every kind of caller: a visitor, another team's admin, and each role in team North.

callers = Callers()
callers.check("get", reverse("study", args=[pk]))
callers.check("post", reverse("api:study-cancel", args=[pk]), least="planner")
callers.check("post", reverse("api:study-list"), body, least="planner", ok=201)
"""

from django.db import transaction
from rest_framework.test import APIClient

from studies.teams.models import Role
from tests.web.conftest import Caller


class Callers:
    def __init__(self, team="North"):
        self.outsider = Caller("eve", "South", "admin")
        self.members = {role: Caller(f"the-{role}", team, role) for role in Role.values}

    def check(self, method, url, body=None, *, least="viewer", ok=200, outsider=404, format=None):
        """Roles from `least` up must get the status `ok`, and those below it 403.

        Each call is rolled back, so that all callers meet the same state. A body with files must be a function that
        makes it, as a file can be read only once.
        """
        api = url.startswith("/api/")
        options = {} if method == "get" else {"format": format or ("json" if api else "multipart")}

        def call(caller):
            with transaction.atomic():
                response = getattr(caller, method)(url, body() if callable(body) else body, **options)
                transaction.set_rollback(True)
            return response

        visitor = call(APIClient())
        assert visitor.status_code == 401 if api else "/accounts/login/" in visitor.get("Location", ""), url
        allowed = Role.values[Role.values.index(least) :]
        expected = {"outsider": outsider} | {role: ok if role in allowed else 403 for role in self.members}
        found = {
            name: call(caller).status_code for name, caller in ({"outsider": self.outsider} | self.members).items()
        }
        assert found == expected, f"{method} {url}: {found}, not {expected}"
