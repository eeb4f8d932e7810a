"""One of everything that the API serves, and the values by which a call can name them."""

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.cases import case_path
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
        versions = [self._made(ada.send("versions/", {"name": "volts", "model": model["id"]}))]
        for _ in range(2):
            body = {"name": "volts", "file": SimpleUploadedFile("model.json", file)}
            versions.append(self._made(ada.post("/api/v1/versions/import/", body)))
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
            "new": versions[1],
            "from_version": 2,
            "file": series,
            "snapshots": [snapshot, {}],
        }
        self._by_start = {
            "networks/": {"name": "buses", "file": [case_path("case14").read_bytes()]},
            "studies/{id}/tables/": {"name": "rules"},
            "versions/": {"name": "other", "model": model["id"], "file": file},
            "versions/{id}/": {"id": versions[0]},
            "monitors/": {"snapshots": [{"time": "2020-01-02T00:00:00Z", "values": snapshot}]},
        }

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
