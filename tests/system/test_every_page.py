"""What must hold on every page: axe-core finds nothing serious, a phone does not scroll sideways, a form has a guide,
and a double click does the work once."""

from collections import deque
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from django.urls import resolve
from playwright.sync_api import expect

from frontend.manual import pages as manual
from studies.kinds import KINDS
from tests.chromium import wait_for_work
from tests.crawler import Page, signed_in
from tests.every_kind import upload_samples
from tests.live import QuickServer
from tests.planner_tables import study_results
from tests.system.accessibility import PHONE, faults_of
from tests.system.furnished import ADMIN, furnish

# Each record of these has a page of its own making.
BY_RECORD = {"study", "model", "model-assess", "model-guide", "network", "fault-event", "manual-page"}
_TURN_TO = """async (address) => {
  history.replaceState(null, "", address);
  await htmx.ajax("GET", address, { target: "main", select: "main > *" });
  await Promise.all([...document.querySelectorAll("main img")].map((image) => image.decode()));
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with QuickServer(tmp_path_factory.mktemp("pages"), "--workers", "2") as running:
        yield running


@pytest.fixture(scope="module")
def team(server):
    return furnish(server)


@pytest.fixture
def tab(server, team, page):
    page.set_viewport_size(PHONE)
    page.goto(server.gridlore("link", ADMIN, "--url", server.url).strip())
    return page


def shape_of(address):
    parts = urlsplit(address)
    route = resolve(parts.path)
    if route.view_name in BY_RECORD:
        return route.view_name, parts.path
    return route.view_name, route.kwargs.get("kind"), frozenset(parse_qs(parts.query))


def whole_pages(browser, starts):
    """By address, the HTML of one page of each shape that links lead to."""
    waiting, shapes, found = deque(starts), set(map(shape_of, starts)), {}
    while waiting:
        address = waiting.popleft()
        response = browser.get(address).raise_for_status()
        if not response.text.lower().startswith("<!doctype html"):
            continue
        found[address] = response.text
        for link in Page(response.text).links:
            url = urlsplit(urljoin(str(response.url), link))._replace(fragment="")
            path = url._replace(scheme="", netloc="").geturl()
            is_page = url.netloc == response.url.netloc.decode() and not path.startswith(("/api/", "/static/"))
            if is_page and shape_of(path) not in shapes:
                shapes.add(shape_of(path))
                waiting.append(path)
    return found


@pytest.fixture(scope="module")
def site(server, team):
    return whole_pages(signed_in(server, ADMIN), ["/", *team.unlinked])


def open_page(tab, server, address):
    """The manual's pages share their frame, so one that follows another is drawn in it, and axe-core stays loaded."""
    if all(urlsplit(each).path.startswith("/manual/") for each in (tab.url, address)):
        tab.evaluate(_TURN_TO, address)
    else:
        tab.goto(server.url + address)


def faults_at(tab, server, addresses):
    found = {}
    for address in sorted(addresses):
        open_page(tab, server, address)
        found[address] = faults_of(tab)
    return {address: faults for address, faults in found.items() if faults}


def test_links_lead_to_every_kind_of_result_and_form_and_to_the_whole_manual(team, site):
    routes = {shape_of(address)[0] for address in site}
    assert routes >= {"monitor-cases", "replay", "series", "fault-event", "version-compare", "contingency-list-edit"}
    assert {f"/studies/{study['id']}/" for study in team.studies.values()} <= set(site)
    assert {resolve(urlsplit(address).path).kwargs.get("kind") for address in site} >= set(KINDS) - {"audit"}
    assert {f"/manual/{page.path}" for page in manual.all_pages()} <= set(site)


def test_every_page_with_a_form_links_to_its_guide(site):
    """The form that signs out is on every page."""
    with_forms = {address: text for address, text in site.items() if text.count('method="post"') > 1}
    assert len(with_forms) > 40
    assert [address for address, text in with_forms.items() if 'id="guide"' not in text] == []


def test_every_page_can_be_used_on_a_phone_and_with_a_screen_reader(server, site, tab):
    assert faults_at(tab, server, site) == {}


def test_so_can_the_pages_that_answer_a_form_or_a_visitor(server, team, tab):
    found = {}
    for kind in ("voltage_rules", "severity", "transfer_limits", "transient_rules", "fault_locator", "train"):
        model = team.studies[kind]["model"]
        tab.goto(f"{server.url}/models/{model}/assess/")
        tab.get_by_label("Paste").fill("\n".join(f"{n} = {v}" for n, v in team.snapshots[model][0].items()))
        tab.get_by_role("button", name="Assess", exact=True).click()
        expect(tab.locator("#result")).to_be_visible()
        found[kind] = faults_of(tab)
    invitation = invite(server, tab)
    found["secret"] = faults_of(tab)
    reset = server.gridlore("link", "bo", "--reset", "--url", "").strip()
    tab.context.clear_cookies()
    found |= faults_at(tab, server, ["/accounts/login/", "/accounts/signup/", urlsplit(invitation).path, reset])
    assert {name: faults for name, faults in found.items() if faults} == {}


def invite(server, tab):
    tab.goto(f"{server.url}/teams/")
    tab.get_by_role("link", name="North").click()
    tab.get_by_role("button", name="Create link").click()
    return tab.locator("#secret").input_value()


def press_twice(tab, name):
    """As a key that is pressed again before the server has answered."""
    button = tab.get_by_role("button", name=name, exact=True)
    with tab.expect_navigation():
        button.evaluate("async (button) => { button.click(); await new Promise(setTimeout); button.click(); }")


def double_click(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("button", name=name, exact=True).dblclick(delay=40)


@pytest.mark.parametrize("twice", [double_click, press_twice])
def test_a_double_click_makes_one_of_each_thing(server, team, tab, twice):
    def made(collection, address, button, **fields):
        before = team.api.read(f"{collection}/")["count"]
        tab.goto(server.url + address)
        for name, value in fields.items():
            control = tab.locator(f"main [name={name}]").first
            control.select_option(index=value) if isinstance(value, int) else control.fill(value)
        sent.clear()
        twice(tab, button)
        wait_for_work(tab)
        return len(sent), team.api.read(f"{collection}/")["count"] - before

    upload_samples(team.api, study_results(120, seed=1), label="state", group="curve")
    sent = []
    tab.on("request", lambda request: request.method == "POST" and request.is_navigation_request() and sent.append(1))
    grid, locator = team.studies["power_flow"]["network"], team.studies["fault_locator"]["model"]
    assert made("studies", f"/networks/{grid}/new-study/power_flow/", "Run study") == (1, 1)
    assert made("monitors", "/monitors/new/", "Create the monitor", name=twice.__name__, model=1) == (1, 1)
    assert made("tokens", "/accounts/", "Create token", name=twice.__name__) == (1, 1)
    assert made("studies", f"/models/{team.studies['train']['model']}/", "Audit on these samples") == (1, 1)
    assert made("fault-events", f"/models/{locator}/locate/", "Try a simulated fault") == (1, 1)


def test_a_form_refused_on_the_next_page_gets_its_text_back(server, team, tab):
    (registered,) = team.api.read("registered-models/?name=north")["results"]
    tab.goto(registered["page"])
    form = tab.locator("form", has=tab.locator("[name=description]"))
    form.evaluate("(form) => form.closest('details')?.setAttribute('open', '')")
    form.locator("[name=description]").fill("For the winter peak.\nChecked twice.")
    form.locator("[name=tags]").fill("x" * 300)
    form.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("alert").first).to_contain_text("Tags")
    expect(form.locator("[name=description]")).to_be_visible()
    expect(form.locator("[name=description]")).to_have_value("For the winter peak.\nChecked twice.")
    tab.reload()
    expect(form.locator("[name=description]")).to_have_value("")
