"""People's pages in Chromium, on a server set up for single sign-on, and the command line."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.live import Api, QuickServer
from tests.oidc_provider import Provider

PASSWORD = "a long phrase"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    with Provider() as provider:
        settings = provider.variables | {"no_proxy": "127.0.0.1"}
        with QuickServer(folder, "--workers", "1", "--no-examples", settings=settings) as running:
            yield running


def from_menu(page, entry):
    page.locator("#user-menu").click()
    page.locator(".top .menu").get_by_text(entry).click()


def invite(page, role):
    from_menu(page, "Teams")
    page.get_by_role("link", name="Planning").click()
    page.get_by_label("Joins as").select_option(role)
    page.get_by_role("button", name="Create link").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.locator("#secret").input_value()


def test_people_join_by_password_and_by_single_sign_on(server, page):
    page.goto(server.first_link())
    for_nina, for_olga = invite(page, "planner"), invite(page, "approver")
    from_menu(page, "Sign out")

    page.goto(for_nina)
    page.get_by_label("Username").fill("nina")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password confirmation").fill(PASSWORD)
    page.get_by_role("button", name="Create account and join").click()
    from_menu(page, "Account and tokens")
    page.get_by_label("Name").fill("SCADA")
    page.get_by_role("button", name="Create token").click()
    api = Api(server.url, page.locator("#secret").input_value())
    from_menu(page, "Sign out")

    page.goto(for_olga)
    page.get_by_role("button", name="Join with Acme ID").click()
    from_menu(page, "Sign out")
    page.get_by_role("button", name="Continue with Acme ID").click()
    expect(page.locator("#user-menu")).to_have_text("olga")
    roles = {member["user"]: member["role"] for member in api.read("members/")["results"]}
    assert roles == {"admin": "admin", "nina": "planner", "olga": "approver"}


def test_the_command_line_limits_a_token_and_resets_a_password(server):
    api = Api(server.url, server.gridlore("token", "sam", "--team", "South", "--assess-only", "--name", "PMU").strip())
    assert [(token["name"], token["scope"]) for token in api.read("tokens/")["results"]] == [("PMU", "assess")]
    assert api.post("tokens/", json={"name": "more"}).status_code == 403
    link = server.gridlore("link", "sam", "--reset", "--url", server.url).strip()
    assert "Set a new password" in httpx.get(link, trust_env=False).text


@pytest.mark.parametrize("kind", ["join", "reset"])
def test_a_form_that_has_already_reached_the_server_leads_home_when_it_is_sent_again(server, page, kind):
    server.gridlore("token", "dee", "--team", "Planning", "--role", "admin")
    if kind == "join":
        page.goto(server.gridlore("link", "dee", "--url", server.url).strip())
        invitation = invite(page, "viewer")
        page.context.clear_cookies()
        page.goto(invitation)
        page.get_by_label("Username").fill("twice")
    else:
        page.goto(server.gridlore("link", "dee", "--reset", "--url", server.url).strip())
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    # The first click, whose answer the second makes the browser drop.
    first = "fetch('', {method: 'POST', body: new FormData(document.querySelector('main form')), redirect: 'manual'})"
    cookies = page.context.cookies()
    page.evaluate(f"{first}.then(() => true)")
    page.context.clear_cookies()
    page.context.add_cookies(cookies)

    page.locator("main form button").last.dblclick()
    expect(page.locator("#user-menu")).to_have_text({"join": "twice", "reset": "dee"}[kind])
    expect(page.get_by_text("no longer works")).to_have_count(0)
