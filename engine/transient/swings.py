"""What a simulation gives."""

import math
from dataclasses import dataclass, field

import numpy as np

from engine.arrays import Floats, Ints
from engine.transient.separation import CutOff

STABLE = "stable"
UNSTABLE = "unstable"
FAILED = "failed"
# A finding has passed, has failed, or is not judged.
PASSED = "passed"
NOT_JUDGED = "not judged"
# `fault` is just after the fault is applied and `clear` just after it is removed. The rest are cycles later.
INSTANTS = ("pre", "fault", "clear", "clear+3", "clear+6", "clear+9")


@dataclass(frozen=True)
class Curves:
    """A row for each time and a column for each machine. A switching has a row for before it and one for after."""

    time_s: Floats
    angle_deg: Floats
    speed_pu: Floats
    p_mw: Floats
    vm_pu: Floats
    island: Ints
    """Each machine's at the end. One that has been shut down keeps the number of the island it left."""
    cut_off: CutOff | None

    def centres_deg(self, inertia_mws: Floats) -> Floats:
        """For each machine, the angle of its island's centre of inertia."""
        centres = np.zeros_like(self.angle_deg)
        to_the_end = ~np.isnan(self.angle_deg[-1])
        for island in np.unique(self.island[to_the_end]):
            members = self.island == island
            counted = members & to_the_end
            centres[:, members] = np.average(self.angle_deg[:, counted], axis=1, weights=inertia_mws[counted])[:, None]
        return centres


@dataclass(frozen=True)
class Finding:
    """How a run stands against one criterion, at the place where it does worst."""

    criterion: str
    verdict: str
    text: str
    place: str = ""
    time_s: float = math.nan
    value: float = math.nan
    limit: float = math.nan
    unit: str = ""
    margin_pct: float = math.nan
    """The share of the allowance that is left: at most 100, and below zero for a failure."""


@dataclass(frozen=True)
class Swing:
    """The arrays have a row for each of `INSTANTS` and a column for each machine.

    A machine that is not running has no angle or speed (NaN) and gives 0 MW. One that is cut off alone stops running.
    """

    outcome: str
    """`UNSTABLE` if any criterion fails, and `FAILED` if the calculation broke down. See also `doubt`."""
    spread_deg: float
    """The largest difference between two rotor angles that stay in one island, up to where the run ended."""
    end_s: float
    step_s: float
    furthest: int
    """The machine that had then moved furthest from the centre of inertia, in the island with the wider spread."""
    angle_deg: Floats
    speed_pu: Floats
    p_mw: Floats
    """Across the air gap."""
    mechanical_mw: Floats
    curves: Curves | None = None
    problem: str = ""
    """Why it failed."""
    findings: tuple[Finding, ...] = ()
    """One for each criterion that applies."""
    channels: dict[str, Floats] = field(default_factory=dict)
    """`time_s`, and each that was asked for. A switching has a row for before it and one for after."""
    lost_generation_mw: float = 0.0
    lost_load_mw: float = 0.0
    """What the events switch off or leave dead, as it was at the start."""
    sampled_deg: Floats | None = None
    """The rotor angles, with a row for each moment that was asked for. They are NaN after the run has ended."""

    @property
    def worst(self) -> Finding | None:
        """The finding with the least margin. Where synchronism is lost, no other is judged."""
        judged = (finding for finding in self.findings if finding.verdict != NOT_JUDGED)
        return min(judged, key=lambda finding: finding.margin_pct, default=None)

    @property
    def doubt(self) -> Finding | None:
        """The first criterion that could not be judged. A stable run has met them all only if there is none."""
        return next((finding for finding in self.findings if finding.verdict == NOT_JUDGED), None)

    @property
    def severity(self) -> tuple[int, float]:
        """Sorts the worst first: losses of synchronism by their time, other failures, breakdowns, and the rest."""
        worst = self.worst
        if worst is None or self.outcome == FAILED:
            return (2, self.end_s) if self.outcome == FAILED else (3, math.inf)
        if worst.verdict == FAILED:
            return (0, worst.time_s) if worst.criterion == "synchronism" else (1, worst.margin_pct)
        return 3, worst.margin_pct
