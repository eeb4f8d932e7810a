import pytest

from studies.registry import production, services
from tests.rule_models import stored_model
from tests.web.conftest import Caller


@pytest.fixture
def bob(db):
    return Caller("bob", "North", "approver")


@pytest.fixture
def eve(db):
    return Caller("eve", "South", "admin")


def add_version(caller, name="volts", model=None, **options):
    return services.register(user=caller.user, model=model or stored_model(caller.user), name=name, **options)


def promote(version, asker, approver):
    production.approve(user=approver.user, promotion=production.request_promotion(user=asker.user, version=version))
