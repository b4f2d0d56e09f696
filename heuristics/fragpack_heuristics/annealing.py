"""Simulated annealing over whole layouts, with every rule kept at every step."""

import math

from fragpack_heuristics import core
from fragpack_heuristics.parameters import AnnealingParameters
from fragpack_heuristics.problem import Layout, Problem


class Annealer:
    """A legal layout that changes at random, run by run. No stage of it ever gets worse."""

    def __init__(
        self, problem: Problem, start: Layout, seed: int, parameters: AnnealingParameters
    ) -> None:
        self.problem, self.parameters = problem, parameters
        self.state = core.State(problem, start)
        insertion = core.Insertion(core.Draws(self.state, core.Random(seed)))
        self._metropolis = core.Metropolis(insertion)
        self.operators = {
            kind(insertion): kind.share(problem, parameters)
            for kind in core.OPERATORS
            if problem.machine_count and len(problem.jobs) and kind.supports(problem)
        }
        """Each one's share of the steps."""
        self._scale = problem.cost_scale
        self._least_surcharge, self._most_surcharge = 1e-6 * self._scale, 1e3 * self._scale
        self._metropolis.move_surcharge = self._least_surcharge
        if problem.rations_moves:
            self._metropolis.move_surcharge = self._scale
            self._ration_moves(0.0)

    @property
    def total(self) -> float:
        return self._metropolis.total

    def run(self, steps: int, temperature: float, progress: float) -> None:
        """Try about that many changes. `progress` goes from 0 to 1 over the whole cooling."""
        whole = sum(self.operators.values())
        for operator, share in self.operators.items():
            own_steps = math.ceil(steps * share / whole)
            self._metropolis.run(operator, own_steps, temperature * self._scale)
        if self.problem.rations_moves:
            self._ration_moves(progress)

    def layout(self) -> Layout:
        return self.state.layout()

    def _ration_moves(self, progress: float) -> None:
        """A price on each move spends a tight budget on the moves that buy the most.

        Some moves are held back until late, for gains that take several at once.
        """
        parameters, metropolis, budget = self.parameters, self._metropolis, self.problem.max_moves
        held_back = min(parameters.spare_moves, 0.3 * budget)
        time_left = 1 - progress / parameters.last_surcharge_at
        metropolis.move_target = budget - held_back * max(time_left, 0.5)
        metropolis.move_band = max(held_back / 2, 1.0)
        rise, fall = parameters.surcharge_step, 1 / parameters.surcharge_step
        if progress >= parameters.frozen_from:
            factor = 0.0
        elif time_left < 0:
            factor = fall if self.state.moves < budget else 1.0
        else:
            factor = fall if self.state.moves <= metropolis.move_target else rise
        surcharge = max(factor * metropolis.move_surcharge, self._least_surcharge)
        metropolis.move_surcharge = min(surcharge, self._most_surcharge)
