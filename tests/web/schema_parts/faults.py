from tests.records import record_files
from tests.web.faults import add_event, as_uploads, known_fault, stored_locator


def make(caller, network, study):
    model = stored_locator(caller).pk
    recorded = caller.post("/api/v1/fault-events/", {"model": model, "file": as_uploads(record_files(known_fault()))})
    return {
        "fault-events/{id}/": {"id": add_event(caller, model)["id"]},
        "fault-events/{id}/record/": {"id": recorded.json()["id"]},
    }
