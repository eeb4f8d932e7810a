"""How one quantity of a solved state answers to every injection and setpoint, from one transposed solve."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from engine.arrays import Complexes, Floats
from engine.grid.network import SLACK
from engine.powerflow import lu
from engine.powerflow.equations import VOLTS, evaluate, fill_jacobian, new_workspace
from engine.powerflow.newton import Point
from engine.powerflow.scenario import Scenario


class Response(NamedTuple):
    """The quantity's derivatives, in per unit and in the equations' order."""

    by_injection: Complexes
    """By each bus's P, and as the imaginary part by its Q."""
    by_setpoint: Floats
    """By the setpoint of the plants that watch each bus."""
    by_loading: float

    def scaled(self, factor: float) -> "Response":
        return Response(self.by_injection * factor, self.by_setpoint * factor, self.by_loading * factor)


class Adjoint:
    """The power-flow equations, linearised at a point. The loading stays, and so do the plants' limits."""

    def __init__(self, scenario: Scenario, point: Point) -> None:
        equations = self._equations = scenario.equations
        work = self._work = new_workspace(equations)
        self._point = point
        evaluate(equations, work, point.z)
        fill_jacobian(equations, work, point.z, point.limit)
        self._factors = lu.transposed(work.blocks, len(equations.kind))
        lu.factor(equations.pattern, self._factors)

    def of_voltage(self, bus: int) -> Response:
        weights = np.zeros(len(self._equations.kind), complex)
        weights[bus] = self._point.z[VOLTS][bus]
        return self.of_state(weights)

    def of_output(self, weights: Complexes) -> Response:
        """Of what the buses inject beyond their schedules: P by the real weights, and Q by the imaginary ones."""
        response = self.of_state(self._output_by_state(weights))
        return response._replace(by_injection=response.by_injection - weights)

    def of_state(self, weights: Complexes, pick_up: float = 0.0) -> Response:
        """Of the sum of Re(weight * dV / V) over the buses, plus a multiple of the fleet's pick-up."""
        equations = self._equations
        work = self._work
        has_p = equations.kind < SLACK
        slack = equations.balanced
        at_slack = np.arange(len(has_p)) == slack
        by_slack = self._output_by_state(at_slack.astype(complex)) if slack >= 0 else np.zeros_like(weights)
        columns = np.column_stack([-weights.imag, weights.real, -by_slack.imag, by_slack.real])
        lu.solve(equations.pattern, self._factors, columns)
        p, q, slack_p, slack_q = columns.T
        p = p * has_p
        if slack >= 0:
            # The slack's P is one more equation, and the pick-up one more unknown.
            shares = work.by_pick_up[:, 0]
            slack_p = slack_p * has_p - at_slack
            multiplier = (pick_up + shares @ p) / (shares @ slack_p)
            p = p - multiplier * slack_p
            q = q - multiplier * slack_q
        plants = equations.plants
        regulating = self._point.limit[plants.bus] == 0
        by_setpoint = np.bincount(plants.watched, q[plants.bus] * regulating, len(p)).astype(float)
        by_injection = p + 1j * q * work.weights[:, 1]
        return Response(by_injection, by_setpoint, float(np.vdot(by_injection, work.by_k).real))

    def _output_by_state(self, weights: Complexes) -> Complexes:
        equations = self._equations
        work = self._work
        pattern = equations.pattern
        size = len(weights)
        transposed = sp.csc_array((equations.y_mutual, pattern.column, pattern.row_start), (size, size))
        weighted = weights * work.voltage.conj()
        through_network = work.voltage * (transposed @ weighted + equations.y_own * weighted)
        by_state: Complexes = weights.conj() * work.power + through_network - (weights.conj() * work.by_volts).real
        return by_state
