"""The routes of contingency lists, comparisons and workbooks."""

from django.urls import reverse

from tests.web.access.callers import Callers

LISTS = {"contingency-lists", "api:contingency-list-list"}
# By route: whose ids it takes, and its other arguments.
READS = {
    "contingency-list": ["list"],
    "contingency-list-table": ["list"],
    "contingency-list-edit": ["list"],
    "contingency-list-new": ["network"],
    "study-compare": ["study"],
    "study-comparison": ["study", "study"],
    "study-comparison-table": ["study", "study"],
    "study-comparison-figure": ["study", "study", "worst"],
    "api:contingency-list-detail": ["list"],
    "api:contingency-list-csv": ["list"],
    "api:study-workbook": ["study"],
    "api:study-comparison": ["study", "study"],
    "api:study-comparison-csv": ["study", "study"],
}
ROUTES = {*LISTS, *READS, "contingency-list-delete"}


def test_each_route_admits_only_those_it_should(ada):
    network, callers = ada.upload(), Callers()
    body = {"network": network["id"], "name": "Secret", "outages": ["gen.2-1"]}
    ids = {
        "network": network["id"],
        "list": ada.send("contingency-lists/", body).json()["id"],
        "study": ada.run("pv_margins", network, contingencies="none")["id"],
    }
    urls = {name: reverse(name, args=[ids.get(word, word) for word in words]) for name, words in READS.items()}
    for url in urls.values():
        callers.check("get", url)
    for url in map(reverse, LISTS):
        callers.check("get", url, outsider=200)
        assert ("Secret" in ada.get(url).text, "Secret" in callers.outsider.get(url).text) == (True, False)
    for method, url, sent, ok in (
        ("post", reverse("api:contingency-list-list"), body, 201),
        ("patch", urls["api:contingency-list-detail"], {"name": "New"}, 200),
        ("delete", urls["api:contingency-list-detail"], None, 204),
        ("post", urls["contingency-list-new"], {"kinds": "line"}, 302),
        ("post", urls["contingency-list-edit"], {"outages": "gen.3-1"}, 302),
        ("post", reverse("contingency-list-delete", args=[ids["list"]]), None, 302),
    ):
        callers.check(method, url, sent, least="planner", ok=ok)


def test_a_second_id_is_scoped_too(ada):
    network, eve = ada.upload(), Callers().outsider
    theirs = eve.upload()
    secret = ada.run("pv_margins", network, contingencies="none")["id"]
    own = eve.run("pv_margins", theirs, contingencies="none")["id"]
    for name, words in READS.items():
        if words[:2] == ["study", "study"]:
            for pair in ([own, secret], [secret, own]):
                assert eve.get(reverse(name, args=[*pair, *words[2:]])).status_code == 404, name
    assert not eve.get(reverse("study-compare", args=[own])).context["page"]
    saved = eve.send("contingency-lists/", {"network": theirs["id"], "filter": {}}).json()["id"]
    moved = {"network": network["id"]}
    assert eve.patch(reverse("api:contingency-list-detail", args=[saved]), moved, format="json").status_code == 404
    assert eve.post(reverse("contingency-list-edit", args=[saved]), moved).status_code == 404
