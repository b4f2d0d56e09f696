"""Simulated annealing over whole layouts, with every rule kept at every step."""

import math

from fragpack_heuristics import core
from fragpack_heuristics.parameters import SearchParameters
from fragpack_heuristics.problem import Layout, Problem


class Annealer:
    """A legal layout that changes at random, run by run. No stage of it ever gets worse."""

    def __init__(
        self, problem: Problem, start: Layout, seed: int, parameters: SearchParameters | None = None
    ) -> None:
        self.problem, self.parameters = problem, parameters or SearchParameters()
        self.state = core.State(problem, start)
        insertion = core.Insertion(core.Draws(self.state, core.Random(seed)))
        self._metropolis = core.Metropolis(insertion)
        self.operators = {kind(insertion): share for kind, share in self._shares().items() if share}
        """Each one's share of the steps."""
        self._scale = problem.cost_scale
        self._least_surcharge = 1e-6 * self._scale
        self._rationed = problem.max_moves < len(problem.movable)
        self._metropolis.move_surcharge = self._least_surcharge
        if self._rationed:
            self._metropolis.move_surcharge = self._scale
            self._ration_moves(0.0)

    def _shares(self) -> dict[type[core.MoveOperator], float]:
        problem, parameters = self.problem, self.parameters
        if not problem.machine_count or not len(problem.shape):
            return {}
        # Exchanges alone do well on an open batch, but cannot get past a rule.
        ruled = len(problem.running) or problem.stage_count or len(problem.limits)
        share = parameters.far_share_under_rules if ruled else parameters.far_share
        gangs = (~problem.loose_jobs).mean()
        return {
            core.Exchange: 1.0,
            core.EjectionChain: 2 * share,
            core.PlaceGang: math.sqrt(gangs) * parameters.far_share_under_rules,
            core.ReturnHome: share * bool(len(problem.running)),
            core.EmptyMachine: share * problem.activation.any(),
            core.MergeMachines: parameters.far_share * problem.activation.any(),
        }

    @property
    def total(self) -> float:
        return self._metropolis.total

    def run(self, steps: int, temperature: float, progress: float) -> None:
        """Try about that many changes. `progress` goes from 0 to 1 over the whole cooling."""
        whole = sum(self.operators.values())
        for operator, share in self.operators.items():
            self._metropolis.run(
                operator, math.ceil(steps * share / whole), temperature * self._scale
            )
        if self._rationed:
            self._ration_moves(progress)

    def _ration_moves(self, progress: float) -> None:
        """A price on each move spends a tight budget on the moves that buy the most.

        Some moves are held back until late, for gains that take several at once.
        """
        parameters, metropolis, budget = self.parameters, self._metropolis, self.problem.max_moves
        reserve = min(parameters.spare_moves, 0.3 * budget)
        left = 1 - progress / parameters.last_surcharge_at
        metropolis.move_target, metropolis.move_band = (
            budget - reserve * max(left, 0.5),
            max(reserve / 2, 1.0),
        )
        step = parameters.surcharge_step
        if left < 0:
            step **= -1 if self.state.moves < budget else 0
        elif self.state.moves <= metropolis.move_target:
            step **= -1
        surcharge = metropolis.move_surcharge * (step if progress < 0.97 else 0.0)
        metropolis.move_surcharge = min(max(surcharge, self._least_surcharge), 1e3 * self._scale)

    def layout(self) -> Layout:
        return self.state.layout()
