"""Follows a P-V curve to its nose.

Long steps let any number of units switch inside the corrector. Once a step lands beyond the nose, the bracket
is narrowed until at most a couple of switches lie in it. Those are solved for exactly, in order, and the nose is
either the switch after which the load must fall (limit-induced) or the fold between two switches (saddle-node).
"""

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.compiled import kernel
from engine.powerflow.equations import PICK_UP, Equations, K, Workspace, new_workspace
from engine.powerflow.guides import Guide, follow
from engine.powerflow.newton import (
    UNSOLVED,
    Effort,
    Point,
    Stacked,
    axis,
    combine,
    correct,
    point_of,
    restack,
    scaled,
    stack,
    unstack,
)
from engine.powerflow.noses import (
    count_switches,
    reach_fold,
    reach_switch,
    released_by_sag,
    switch_distances,
    turns_at_switch,
)
from engine.powerflow.steps import (
    BEFORE,
    BEYOND,
    FIRST_STEP,
    LIMIT_INDUCED,
    NOWHERE,
    SHORT_STEP,
    STALLED,
    SWITCHING,
    UNBOUNDED,
    length_of,
    place_of,
    progress_normal,
    same_side,
    straight_step,
)

_PROBE = Effort(8, 1e3, 0)
# A curve may stall where a unit reaches its MW rating. Across such a corner the mismatch grows before it falls.
_PAST_CORNER = Effort(20, 1e3, 3)
_SHORTEST_STEP = 1e-7
_MAX_STEPS = 600
_HIGHEST_LOADING = 1e6
# A fold is only a kink in the curve if a solution lies nearby at this multiple of its loading.
_PAST_NOSE = 1.001


@kernel
def _try_step(
    equations: Equations, work: Workspace, here: Point, beyond: Point, step: float, careful: bool
) -> tuple[Point, int]:
    """One trial from `here`. `beyond` is a point round the nose, or `here` again if none is known."""
    bracketed = beyond.z is not here.z
    switches = count_switches(here, beyond)
    if bracketed and switches == 0:
        return reach_fold(equations, work, here, beyond)
    heading = scaled(step / length_of(here.z, here.tangent), here.tangent)
    if bracketed or careful:
        ahead = switch_distances(equations, here, heading)
        plant = int(np.int64(0))  # A literal would have `reach_switch` compiled twice.
        count = 0
        for other in range(len(ahead)):
            count += ahead[other, 0] <= 1
            plant = other if ahead[other, 0] < ahead[plant, 0] else plant
        bus = equations.plants.bus[plant]
        distance = ahead[plant, 0]
        state = int(ahead[plant, 1])
        few = count <= 2 or (bracketed and switches <= 2) or step < SHORT_STEP
        if count > 0 and few and (not bracketed or here.limit[bus] != beyond.limit[bus] or distance < 0.25):
            there, place = reach_switch(
                equations, work, here, combine(here.z, distance, heading), plant, state, 4 * step
            )
            if place != NOWHERE:
                return there, place
    if bracketed:
        heading = combine(beyond.z, -1.0, here.z)
    guess = combine(here.z, 0.5 if bracketed else 1.0, heading)
    there = correct(equations, work, guess, here.limit, progress_normal(heading), SWITCHING)
    if there.folds == UNSOLVED and careful and equations.balanced >= 0:
        # Where a unit reaches its rating the voltages can turn sharply, but the pick-up keeps rising.
        there = correct(equations, work, guess, here.limit, axis(guess, len(guess) + PICK_UP), SWITCHING)
    return there, place_of(here, there, step if bracketed else 4 * step)


@kernel
def _probe(equations: Equations, work: Workspace, nose: Point, folds: int, effort: Effort) -> Point:
    """A solution just past the nose and near it, if there is one."""
    released, count = released_by_sag(equations, nose)
    for attempt in range(2 if count else 1):
        guess = nose.z.copy()
        guess[K] *= _PAST_NOSE
        found = correct(
            equations, work, guess, released if attempt else nose.limit, axis(guess, len(guess) - 1), effort
        )
        if found.folds == folds and length_of(guess, combine(found.z, -1.0, guess)) < 1:
            return found
    return nose


@kernel
def trace_stacked(equations: Equations, start: Point, guide: Guide, stop: Bools) -> tuple[Stacked, int]:
    work = new_workspace(equations)
    points = [start]
    beyond, step, careful = follow(equations, work, points, guide)
    here = points[-1]
    leap = step
    for _ in range(_MAX_STEPS):
        if stop[0]:
            break
        bracketed = beyond.z is not here.z
        step = step if bracketed else straight_step(equations, here, step)
        there, place = _try_step(equations, work, here, beyond, step, careful)
        leap = leap if bracketed else step
        if place == BEFORE:
            points.append(there)
            here = there
            beyond = beyond if bracketed else there
            step = step if careful else min(2 * step, 1.0)
            careful = False
        elif place == BEYOND:
            beyond = there
        elif place == NOWHERE and step > _SHORTEST_STEP:
            # Shorter than the step that found the bracket too, or the same bracket would be found again.
            beyond = here
            step = min(step / 2, leap / 2)
            careful = True
        else:
            if place == NOWHERE and turns_at_switch(here, there):
                place = LIMIT_INDUCED
            if place != NOWHERE:
                points.append(there)
            effort = _PAST_CORNER if place == NOWHERE else _PROBE
            here = beyond = _probe(equations, work, points[-1], here.folds, effort)
            if here.z is points[-1].z:
                return stack(points), STALLED if place == NOWHERE else place
            points.append(here)
            step = FIRST_STEP / 8
            careful = False
        if beyond.z is not here.z:
            step = length_of(here.z, combine(beyond.z, -1.0, here.z))
        if here.z[K] > _HIGHEST_LOADING:
            return stack(points), UNBOUNDED
    return stack(points), STALLED


def trace(equations: Equations, start: Point, guide: Guide, stop: Bools) -> tuple[list[Point], int]:
    """The solved points from the start to the nose, and how the curve ends."""
    stacked, end = trace_stacked(equations, start, guide, stop)
    return unstack(stacked), end


def walk(equations: Equations, start: Point, loadings: Floats, stop: Bools) -> list[Point]:
    """The solution at each loading in turn, on the start's branch. The list ends early where none is found."""
    return walk_from(equations, restack([start]), np.zeros(len(loadings), np.int64), loadings, stop)


def walk_from(equations: Equations, starts: Stacked, rows: Ints, loadings: Floats, stop: Bools) -> list[Point]:
    """Several such walks. A run of loadings with the same row starts from that one, or from the first if it is -1."""
    return unstack(_walk(equations, starts, rows, loadings, stop))[1:]


@kernel
def _walk(equations: Equations, starts: Stacked, rows: Ints, loadings: Floats, stop: Bools) -> Stacked:
    work = new_workspace(equations)
    here = point_of(starts, len(starts[0]) - 1)
    normal = axis(here.z, len(here.z) - 1)
    points = [here]
    for index, k in enumerate(loadings):
        if index == 0 or rows[index] != rows[index - 1]:
            here = point_of(starts, max(rows[index], 0))
        elif here.z[K] != loadings[index - 1]:
            continue
        share = 1.0
        for _ in range(60):
            if stop[0] or here.z[K] == k:
                break
            dk = k - here.z[K]
            share = min(share, 1 / (abs(dk) * length_of(here.z, here.tangent)))
            guess = combine(here.z, share * dk, here.tangent)
            guess[K] = k if share == 1 else guess[K]
            there = correct(equations, work, guess, here.limit, normal, SWITCHING)
            if same_side(here, there):
                here = there
                share = 1.0
            else:
                share /= 3
        if here.z[K] == k:
            points.append(here)
    return stack(points)
