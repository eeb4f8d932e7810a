import gc
import os

import pytest

from studies.kinds import warmup


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make no garbage, and what they load stays. Looking through it would take a tenth of the tests' time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def compiled_once():
    """Parallel test processes share the compiling. Left alone, each of them and of their servers would do all of it."""
    if "PYTEST_XDIST_WORKER" in os.environ and not warmup.is_compiled():
        warmup.warm_up()
    gc.freeze()
