"""Trying a move operator's proposals at one temperature."""

import cython

from fragpack_heuristics.parameters import LOOKS_PER_STEP

if not cython.compiled:
    from fragpack_heuristics.core.insertion import Insertion
    from fragpack_heuristics.core.move_order import moves_in_order
    from fragpack_heuristics.core.native import INFINITY, Bool, Float, Int, Void
    from fragpack_heuristics.core.operators import MoveOperator
    from fragpack_heuristics.core.state import State

WORK_PER_STEP = cython.declare(Int, LOOKS_PER_STEP)


@cython.final
@cython.cclass
class Metropolis:
    """A change is kept if it is legal and betters a stage, or by Metropolis' rule on the total."""

    total = cython.declare(Float, visibility="readonly")
    """Summed change by change."""
    move_surcharge = cython.declare(Float, visibility="public")
    """Added to each move's cost in judging a change, but not to the total.

    It doubles with every `move_band` moves over `move_target`, and halves with as many under.
    """
    move_target = cython.declare(Float, visibility="public")
    move_band = cython.declare(Float, visibility="public")
    state: State
    insertion: Insertion

    def __init__(self, insertion: Insertion) -> None:
        self.state, self.insertion = insertion.state, insertion
        self.total, self.move_surcharge = self.state.cost().total, 0.0
        self.move_target, self.move_band = 0.0, INFINITY

    def run(self, operator: MoveOperator, steps: Int, temperature: Float) -> None:
        self.insertion.work = 0
        with cython.nogil:
            while self.insertion.work < steps * WORK_PER_STEP:
                self._try(operator, self.insertion.random.tolerated_loss(temperature))

    @cython.cfunc
    @cython.nogil
    def _try(self, operator: MoveOperator, tolerated: Float) -> Void:
        moves: Int = self.state.moves
        operator.tried += 1
        keep: Bool = operator.propose(tolerated, self._surcharge_at(moves))
        if keep and self.state.trial_need_count:
            self.state.lift_spare_replicas(self.insertion.random.below(1 << 20))
        self.insertion.work += WORK_PER_STEP + 10 * max(self.state.trial_job_count - 4, 0)
        keep = keep and self.state.moves <= self.state.max_moves
        if keep:
            surcharge: Float = self._surcharge_at(0.5 * (self.state.moves + moves))
            keep = self.state.no_worse(tolerated - (self.state.moves - moves) * surcharge)
        if keep and self._find_turns() and self.state.legal():
            operator.accepted += 1
            self.total += self.state.delta()
            self.state.commit()
        else:
            self.state.undo()

    @cython.cfunc
    @cython.nogil
    def _surcharge_at(self, moves: Float) -> Float:
        if self.move_band == INFINITY:
            return self.move_surcharge
        return self.move_surcharge * 2.0 ** max((moves - self.move_target) / self.move_band, -2.0)

    @cython.cfunc
    @cython.nogil
    def _find_turns(self) -> Bool:
        """New moves come last, the ejected before who ejected them. Failing that, all do."""
        count: Int = self.state.trial_job_count
        for attempt in range(3 if self.state.moves else 0):
            for at in range(count):
                place = at if attempt == 1 else count - 1 - at
                job = self.state.trial_jobs[place]
                if self.state.away[job] and (attempt or not self.state.old_away[place]):
                    self.state.take_last_turn(job)
            self.insertion.work += 10 * self.state.trial_machine_count
            if moves_in_order(self.state):
                return True
        return not self.state.moves
