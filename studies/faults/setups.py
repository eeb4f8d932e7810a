"""A locator study's feeder, zones and sensors."""

from collections.abc import Mapping
from typing import Any

from engine.feeder.locator.simulation import Setup
from studies.feeders import open_feeder
from studies.kinds.feeder_parameters import configured_feeder
from studies.models import Network


def setup_of(network: Network, parameters: Mapping[str, Any]) -> Setup:
    feeder = configured_feeder(open_feeder(network), parameters)
    return Setup.named(feeder, *(parameters[name] for name in ("meter", "zones", "voltage_meters", "indicators")))
