"""A team with one of everything that has a page."""

from dataclasses import dataclass

from tests.cases import case
from tests.crawler import signed_in
from tests.every_kind import created, run, run_every_kind, succeeded
from tests.live import Api
from tests.series_files import written
from tests.stored.make_data_folder import add_fault_events, add_monitor, add_registry, sound_snapshots

ADMIN = "ada"


@dataclass(frozen=True)
class Team:
    api: Api
    studies: dict
    snapshots: dict
    """By model."""
    unlinked: list
    """The addresses of pages to which only a form leads."""


def furnish(server):
    def member(user, role):
        return Api(server.url, server.gridlore("token", user, "--team", "North", "--role", role).strip())

    api = member(ADMIN, "admin")
    studies = run_every_kind(api)
    snapshots = sound_snapshots(server, api)
    rules, locator = studies["voltage_rules"]["model"], studies["fault_locator"]["model"]
    add_registry(api, member("bo", "approver"), studies)
    add_monitor(api, snapshots[rules])
    add_fault_events(api, signed_in(server, ADMIN), locator, snapshots[locator])
    (monitor,) = api.read("monitors/")["results"]
    created(api, f"monitors/{monitor['id']}/cases/", files={"file": ("now.raw", written(case("case39")))})

    grid = studies["pv_margins"]["network"]
    hours = {"file": ("hours.csv", b"total pu\n0.9\n1\n")}
    succeeded(api, "series", created(api, "series/", data={"network": grid}, files=hours))
    changes = {"name": "Higher setpoint", "changes": {"gen.30-1.vm_set_pu": 1.055}}
    variant = succeeded(api, "networks", created(api, f"networks/{grid}/variants/", json=changes))
    after = run(api, "pv_margins", {"network": variant["id"]}, contingencies=["gen.32-1"])
    return Team(api, studies, snapshots, [f"/studies/{studies['pv_margins']['id']}/compare/{after['id']}/"])
