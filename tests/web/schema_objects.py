"""One of everything that the API serves, and the values by which a call can name them."""

from importlib import import_module
from pkgutil import iter_modules

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.cases import case_path
from tests.rule_models import stored_model
from tests.web import schema_parts
from tests.web.conftest import SMALL_RULES, Caller

ALIAS = "volts@production"


class Objects:
    def __init__(self):
        """`caller` is an admin of the team and of the server. The work is a planner's, so that it can be approved."""
        ada, self.caller = Caller(), Caller("boss", "North", "admin")
        self.caller.user.is_superuser = True
        self.caller.user.save()
        self.caller.credentials()
        self.caller.send("invitations/", {})

        network = ada.upload()
        study = ada.run("voltage_rules", network, **SMALL_RULES)
        model = ada.read(f"models/{study['model']}/")
        file = ada.get(f"/api/v1/models/{model['id']}/model.json").getvalue()
        earlier, later, spare = (stored_model(ada.user).pk for _ in range(3))
        versions = [
            self._made(ada.send("versions/", {"name": "volts", "model": pk})) for pk in (earlier, model["id"], later)
        ]
        for version in versions:
            promotion = self._made(ada.send("promotions/", {"version": version}))
            if version != versions[-1]:
                self._made(self.caller.send(f"promotions/{promotion}/approve/", {}))

        snapshot = dict.fromkeys(model["measurements"], 1.0)
        series = f"time,{','.join(snapshot)}\n2020-01-01{',1.0' * len(snapshot)}\n".encode()
        timed = [{"time": "2020-01-01T00:00:00Z", "values": snapshot}]
        monitor = self._made(ada.send("monitors/", {"name": "Live", "model": ALIAS}))
        assert ada.send(f"monitors/{monitor}/snapshots/", {"snapshots": timed}).status_code == 201
        self._made(ada.post("/api/v1/replays/", {"monitor": monitor, "file": SimpleUploadedFile("a.csv", series)}))
        outages = {"name": "Few", "network": network["id"], "outages": [{"name": "a", "elements": ["gen.2-1"]}]}
        self._made(ada.send("contingency-lists/", outages))

        self._anywhere = {
            "team": "North",
            "network": network["id"],
            "model": ALIAS,
            "reference": ALIAS,
            "monitor": monitor,
            "after": study["id"],
            "version": versions[0],
            "new": versions[2],
            "from_version": 2,
            "file": series,
            "snapshots": [snapshot, {}],
        }
        self._by_start = {
            "networks/": {"name": "buses", "file": [case_path("case14").read_bytes()]},
            "studies/{id}/tables/": {"name": "rules"},
            "studies/{id}/curve/": {"name": "pv", "outage": "intact", "bus": "14"},
            "contingency-lists/": {"file": b"name,elements\na,gen.2-1\n", "outages": outages["outages"]},
            "versions/": {"name": "other", "model": spare, "file": file},
            "models/": {"id": model["id"]},
            "versions/{id}/": {"id": versions[1]},
            "monitors/": {"snapshots": [{"time": "2020-01-02T00:00:00Z", "values": snapshot}]},
        }
        for part in iter_modules(schema_parts.__path__):
            made = import_module(f"{schema_parts.__name__}.{part.name}").make(ada, network, study)
            for start, values in made.items():
                self._by_start[start] = self._by_start.get(start, {}) | values

    @staticmethod
    def _made(response):
        assert response.status_code in (200, 201), response.text
        return response.json()["id"]

    def values_for(self, path):
        """By the name of a parameter or of a key of the body."""
        path, values = path.removeprefix("/api/v1/"), dict(self._anywhere)
        if "/{id}/" in path:
            values["id"] = self.caller.read(path.partition("{id}")[0])["results"][0]["id"]
        for start, more in self._by_start.items():
            values |= more if path.startswith(start) else {}
        return values
