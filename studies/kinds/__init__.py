"""The study kinds. Each has a module here and a result page in `frontend/results`."""

from studies.jobs.pipeline import PIPELINES
from studies.kinds import power_flow, pv_margins, voltage_rules
from studies.kinds.base import Kind

KINDS: dict[str, Kind] = {kind.name: kind for kind in (voltage_rules.KIND, pv_margins.KIND, power_flow.KIND)}
PIPELINES.update({kind.name: kind.stages for kind in KINDS.values()})
