"""What corrective actions are to reach, and what they may use."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from msgspec import Meta

from engine.errors import SettingError
from engine.powerflow.settings import CurveSettings
from engine.workflow.settings import Names, Percent

ActionKind = Literal["setpoints", "shunts", "redispatch", "commitment", "switching", "shedding"]
ACTION_KINDS: tuple[ActionKind, ...] = get_args(ActionKind)
OutageLimitRule = Literal["usual", "strict", "none"]
# The margin from which voltage rules call a state normal.
USUAL_TARGET_PCT = 5.0


@dataclass(frozen=True, kw_only=True)
class ActionsSettings(CurveSettings):
    target_mw: Annotated[float, Meta(ge=-1e7, le=1e7)] | None = None
    allow: tuple[ActionKind, ...] = ACTION_KINDS
    exclude: Names = ()
    outage_limits: OutageLimitRule = "usual"
    new_shunt_mvar: Annotated[float, Meta(ge=0, le=10_000)] = 0.0
    max_shed_pct: Percent = 25.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.allow:
            raise SettingError("allow", f"Allow at least one kind of action (`{'`, `'.join(ACTION_KINDS)}`).")

    def target_for(self, sink_mw: float) -> float:
        """`sink_mw` is the load of which margins are shares."""
        return sink_mw * USUAL_TARGET_PCT / (100 - USUAL_TARGET_PCT) if self.target_mw is None else self.target_mw
