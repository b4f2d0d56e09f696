"""A level's costs in integers, and the way back from the solver's bounds to bounds on the level.

Every cost is a non-negative weight on a non-negative variable, and weights are only ever rounded
down. So a bound on the integer sum holds for the true one, and a cap on it cuts off no layout.
"""

from fractions import Fraction

from fragpack.engine.exact.terms import Costs, Model, Terms
from fragpack.engine.incumbent import CLOSED_STAGE_GAP

_MAX_SUM = 2**56
# Lifts a product that floating point left just under a whole number.
_NUDGE = 1 + 1e-13


class ScaledObjective:
    """`known` is a value that some layout has. Of equal values, fewer `ties` are better."""

    def __init__(
        self, model: Model, costs: Costs, known: float, closed_gap: float, ties: Terms
    ) -> None:
        self._tie_room = model.peak(ties) + 1
        """All the ties together weigh less than one step of the scaled costs."""
        # A weight that alone outdoes the known value need not be any larger.
        ceiling = 2 * known or 1.0
        costs = [(v, min(float(w), ceiling)) for v, w in costs if w > 0 and model.largest(v)]
        reach = sum(model.largest(variable) * weight for variable, weight in costs)
        self._scale = _scale_for({weight for _, weight in costs}, closed_gap)
        if reach:
            self._scale = min(self._scale, _MAX_SUM / (reach * self._tie_room))
        self.steps: Terms = [(variable, self.in_steps(weight)) for variable, weight in costs]
        self.terms = [(variable, self._tie_room * steps) for variable, steps in self.steps] + ties
        """What the solver minimises."""

    def at_least(self, bound: float) -> float:
        """The bound on the level that a bound on the integer objective proves."""
        return max(0, round(bound)) // self._tie_room / self._scale

    def in_steps(self, weight: float) -> int:
        return int(weight * self._scale * _NUDGE)


def keep_stage(model: Model, costs: Costs, value: float) -> None:
    """Allow only the layouts that are no worse at an earlier stage."""
    stage = ScaledObjective(model, costs, value, CLOSED_STAGE_GAP, [])
    model.at_most(stage.steps, stage.in_steps(value * (1 + 1e-12)))


def _scale_for(weights: set[float], closed_gap: float) -> float:
    """One that makes all weights whole, or else enough to keep rounding within the closed gap."""
    least, fine, scale = min(weights, default=1.0), 4 / closed_gap, 1
    for weight in sorted(weights):
        ratio = weight / least
        scale *= Fraction(ratio * scale).limit_denominator(10**6).denominator
        if scale > fine or int(ratio * scale * _NUDGE) * _NUDGE < ratio * scale:
            return fine / least
    return scale / least
