from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.rule_models import learned, stored_model
from tests.web.registry.conftest import add_version, promote
from tests.web.registry.crowd import fill, lists


def test_lists_take_as_many_queries_at_10_000_versions_as_at_4(ada):
    def queries(registered):
        counts = []
        for url in lists(registered.pk):
            with CaptureQueriesContext(connection) as captured:
                assert ada.get(url).status_code == 200
            counts.append(len(captured))
        return counts

    model = stored_model(ada.user, model=learned(max_rules=2)[0])
    few = fill(model, ada.user, 2, 2)
    queries(few)
    expected = queries(few)
    fill(model, ada.user, 120, 2)
    assert queries(fill(model, ada.user, 4, 2439)) == expected
    assert ada.read("versions/")["count"] == 10_000


def test_search_and_filters(ada, bob, eve):
    promote(add_version(ada, "volts", tags=["Winter"]), ada, bob)
    add_version(ada, "volts", notes="After the storm")
    amps, theirs = add_version(ada, "amps", tags=["winter", "thermal"]), add_version(eve, "ohms")
    ada.patch(f"/api/v1/registered-models/{amps.registered_id}/", {"description": "The coast"}, format="json")
    eve.patch(f"/api/v1/registered-models/{theirs.registered_id}/", {"published": True}, format="json")
    for query, names in {
        "": "ohms amps volts",
        "ordering=name": "amps ohms volts",
        "tag=WINTER": "amps volts",
        "search=coast+therm": "amps",
        "team=South": "ohms",
        "published=false&in_production=false": "amps",
        "in_production=true": "volts",
    }.items():
        assert [each["name"] for each in ada.read(f"registered-models/?{query}")["results"]] == names.split()
        assert [str(each) for each in ada.get(f"/registry/?{query}").context["page"]] == names.split()
    for query, references in {
        "name=volts&ordering=number": "volts@1 volts@2",
        "search=storm": "volts@2",
        "in_production=true": "volts@1",
        "in_production=false": "ohms@1 amps@1 volts@2",
        f"registered_model={amps.registered_id}": "amps@1",
        "page_size=1&page=2": "amps@1",
    }.items():
        assert [each["reference"] for each in ada.read(f"versions/?{query}")["results"]] == references.split()
    assert [each["version_count"] for each in ada.read("registered-models/")["results"]] == [1, 1, 2]
    stored_model(ada.user)
    assert [ada.read(f"models/?registered={wanted}")["count"] for wanted in ("true", "false")] == [4, 1]
    assert ada.get(f"/api/v1/versions/?number={10**30}").status_code == 400
