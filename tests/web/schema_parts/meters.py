def make(caller, network, study):
    metered = caller.start("voltage_rules", network, meters="bus.4\nbus.5").json()["id"]
    caller.send(f"studies/{metered}/cancel/")
    return {"studies/{id}/metered-points.": {"id": metered}}
