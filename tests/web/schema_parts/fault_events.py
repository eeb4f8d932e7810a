from tests.web.fault_events import add_event, stored_locator


def make(caller, network, study):
    return {"fault-events/{id}/": {"id": add_event(caller, stored_locator(caller).pk)["id"]}}
