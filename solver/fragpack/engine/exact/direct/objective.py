"""The objective in integers, and the way back from its bounds to bounds on the total.

Every cost is a non-negative weight on a non-negative variable, and weights are only ever rounded
down. So a bound on the integer objective holds for the total, and is exact at a total of zero.
"""

import math
from fractions import Fraction

from ortools.sat.python.cp_model import IntVar

from fragpack.engine.exact.direct.fragmentation import Fragmentation
from fragpack.engine.exact.direct.variables import (
    MachineVariables,
    Variables,
    largest,
    summed,
    weighted,
)
from fragpack.engine.solving.board import CLOSED_GAP

_MAX_OBJECTIVE = 2**56
# Lifts a product that floating point left just under a whole number.
_NUDGE = 1 + 1e-12


class Objective:
    """Penalties, activation, fragmentation and moves; of equal totals, the one with fewer moves."""

    def __init__(self, variables: Variables) -> None:
        self._variables, self._problem = variables, variables.problem
        self.estimates: list[Fragmentation] = []
        self._costs: list[tuple[IntVar, float]] = []
        self._scale = 1.0
        self._tie_room = self._problem.max_moves + 1
        """All moves together weigh less than one step of the scaled total."""
        for at, left_out in variables.left_out.items():
            self._costs.append((left_out, self._problem.penalty[variables.lots[at].shape]))
        for at, moved in variables.moved.items():
            self._costs.append((moved, self._problem.move_cost[variables.lots[at].jobs[0]]))

    def add_for_machine(self, machine: MachineVariables) -> None:
        problem, index = self._problem, machine.index
        self._costs.append((machine.active, problem.activation[index]))
        if problem.slots[index].any() and problem.estimator.at_stake[problem.gpu_kind[index]]:
            self.estimates.append(Fragmentation(self._variables, machine))
            self._costs += self.estimates[-1].linearise()

    def minimise(self, known_total: float) -> None:
        """Set the objective. A weight that alone outdoes `known_total` need not be any larger."""
        ceiling = math.ceil(2 * (known_total - self._problem.constant)) + 1
        costs = [(v, min(float(weight), ceiling)) for v, weight in self._costs if weight > 0]
        reach = sum(largest(variable) * weight for variable, weight in costs) * self._tie_room
        self._scale = min(_scale_for({w for _, w in costs}), _MAX_OBJECTIVE / max(reach, 1))
        steps = weighted([(v, int(weight * self._scale * _NUDGE)) for v, weight in costs])
        moves = summed(self._variables.moved.values())
        self._variables.model.minimize(self._tie_room * steps + moves)

    def total_at_least(self, bound: float) -> float:
        """The bound on the total that a bound on the integer objective proves."""
        steps = max(0, round(bound)) // self._tie_room
        return self._problem.constant + steps / self._scale


def _scale_for(weights: set[float]) -> float:
    """The weights' common denominator, or else enough to keep rounding within the closed gap."""
    fine = 4 / CLOSED_GAP / min(weights, default=1)
    scale = 1
    for weight in sorted(weights):
        scale *= Fraction(weight * scale).limit_denominator(10**6).denominator
        if scale > fine or int(weight * scale * _NUDGE) * _NUDGE < weight * scale:
            return fine
    return scale
