"""A second click on a one-time link's button leads its user on, and lets nobody else in."""

from copy import deepcopy

import pytest
from django.contrib.auth import get_user
from django.test import Client
from django.utils import timezone

from studies.people.resets import reset_path
from studies.people.spent_links import REMEMBERED
from studies.teams.models import SpentLink
from tests.web.forms import form_with
from tests.web.people.conftest import PASSWORD, invitation_from


@pytest.fixture(params=["join", "reset"])
def link(request, boss, ada):
    return invitation_from(boss) if request.param == "join" else reset_path(ada.user)


def opened(link):
    return form_with(Client(enforce_csrf_checks=True), link, "csrfmiddlewaretoken")


def send(form, password=PASSWORD):
    fields = ("password1", "password2", "new_password1", "new_password2")
    return form.send(username="nina", **dict.fromkeys(fields, password))


def send_and_drop_the_answer(form):
    cookies = deepcopy(form.caller.cookies)
    assert send(form).url == "/"
    form.caller.cookies = cookies


def test_a_repeat_leads_home_whether_or_not_the_first_answer_arrived(link):
    form = opened(link)
    send_and_drop_the_answer(form)
    assert not get_user(form.caller).is_authenticated
    for _ in range(2):
        assert send(form).url == "/"
        assert get_user(form.caller) == SpentLink.objects.get().user
    assert form.caller.get(link).url == "/"


def test_a_spent_link_serves_no_other_browser_password_or_later_time(link, boss):
    form, other = opened(link), opened(link)
    send_and_drop_the_answer(form)
    refusals = [send(other), send(form, "another long phrase"), form.caller.get(link), boss.post(link)]
    SpentLink.objects.update(time=timezone.now() - REMEMBERED)
    refusals.append(send(form))
    assert [(each.status_code, "no longer works" in each.text) for each in refusals] == [(403, True)] * 5
    assert [get_user(each.caller).is_authenticated for each in (form, other)] == [False, False]


def test_the_form_is_still_checked_for_forgery(link):
    form = opened(link)
    form.caller.cookies.clear()
    assert (send(form).status_code, SpentLink.objects.count()) == (403, 0)
