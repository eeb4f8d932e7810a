"""The criteria by which a simulation is judged, and their limits."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from engine.errors import InputError
from engine.workflow.settings import Settings

Criterion = Literal["synchronism", "voltage", "damping", "frequency"]
CRITERIA: dict[Criterion, str] = {
    "synchronism": "Synchronism",
    "voltage": "Voltage recovery",
    "damping": "Damping",
    "frequency": "Frequency nadir",
}
Seconds = Annotated[float, Meta(ge=0.01, le=60)]
Level = Annotated[float, Meta(ge=1, le=99)]


@dataclass(frozen=True, kw_only=True)
class Criteria(Settings):
    criteria: tuple[Criterion, ...] = tuple(CRITERIA)
    """Those that apply."""
    max_spread_deg: Annotated[float, Meta(ge=10, le=1080)] = 360.0
    """Between two rotor angles in one island."""
    recovery_pct: Level = 80.0
    recovery_s: Seconds = 20.0
    """Each load bus must regain that share of its starting voltage this soon after a fault begins."""
    sag_s: Seconds = 2.0
    """It may then fall below that share again for this long."""
    dip_pct: Level = 70.0
    dip_s: Seconds = 0.5
    """And below this share for this long."""
    min_damping_pct: Annotated[float, Meta(ge=0, le=30)] = 3.0
    nadir_hz: Annotated[float, Meta(ge=1, le=400)] | None = None
    """The lowest frequency allowed. Left empty, it is where load shedding usually starts."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dip_pct > self.recovery_pct:
            raise InputError(f"`dip_pct` ({self.dip_pct:g}) must not be above `recovery_pct` ({self.recovery_pct:g}).")

    def lowest_hz(self, nominal_hz: float) -> float:
        if self.nadir_hz is None:
            return 59.5 if nominal_hz == 60 else 0.98 * nominal_hz
        if self.nadir_hz >= nominal_hz:
            raise InputError(f"`nadir_hz` ({self.nadir_hz:g}) must be below the grid's frequency of {nominal_hz:g} Hz.")
        return self.nadir_hz


SYNCHRONISM = Criteria(criteria=("synchronism",))
