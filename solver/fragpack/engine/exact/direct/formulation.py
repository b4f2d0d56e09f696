"""The whole model: variables, constraints, objective and hint, put together."""

from collections.abc import Callable, Iterator

from ortools.sat.python import cp_model

from fragpack.engine.exact.cp_sat import SolverError, run
from fragpack.engine.exact.direct.constraints import Constraints
from fragpack.engine.exact.direct.hints import Hints
from fragpack.engine.exact.direct.objective import Objective
from fragpack.engine.exact.direct.solution import read_layout
from fragpack.engine.exact.direct.variables import Variables
from fragpack.engine.solving.board import CLOSED_GAP, Board
from fragpack_heuristics.problem import Layout, Problem, total

# Probing and further rounds take seconds on a hundred machines; expanded reservoirs are quadratic.
LIGHT_PRESOLVE: dict[str, object] = {
    "cp_model_probing_level": 0,
    "max_presolve_iterations": 1,
    "expand_reservoir_constraints": False,
}


class Formulation:
    """The model of a problem, hinted with a legal layout."""

    def __init__(self, problem: Problem, *, ordered: bool = False) -> None:
        """Unless `ordered`, moves need no order: a relaxation, and a much easier one."""
        self.problem, self.model = problem, cp_model.CpModel()
        self.variables = Variables(self.model, problem, ordered=ordered)
        self.objective = Objective(self.variables)

    def solve(
        self,
        board: Board,
        start: Layout,
        deadline: float,
        workers: int,
        on_layout: Callable[[Layout], object],
        on_bound: Callable[[float], object] = lambda _: None,
        **parameters: object,
    ) -> bool:
        """Build and solve until `deadline` on the board's clock; return whether that finished.

        The callbacks get ever better layouts of this problem, and bounds on its total.
        """
        if not self.build(start, lambda: board.should_stop() or board.now() >= deadline):
            return False
        layout: Layout | None = None

        def report_layout(solution: cp_model.CpSolverSolutionCallback) -> None:
            nonlocal layout
            if (layout := read_layout(self.variables, solution.value)) is not None:
                on_layout(layout)

        def report_bound(bound: float, *, final: bool = False) -> None:
            proved = self.objective.total_at_least(bound)
            # A closed gap ends the search, perhaps before an equal layout with fewer moves.
            if self.variables.moved and not final:
                proved -= 2 * CLOSED_GAP * max(1.0, proved)
            if proved >= self.problem.constant:
                on_bound(proved)

        parameters = LIGHT_PRESOLVE | parameters
        solver, status = run(
            self.model,
            board,
            deadline - board.now(),
            workers,
            report_layout,
            report_bound,
            **parameters,
        )
        if status == cp_model.INFEASIBLE:
            raise SolverError("the model is infeasible, though leaving all as it is, is legal")
        if status != cp_model.UNKNOWN:
            report_bound(solver.best_objective_bound, final=layout is not None)
        return status == cp_model.OPTIMAL

    def build(self, start: Layout, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Return whether the model was finished before `should_stop` said so."""
        return not any(should_stop() for _ in self._build_in_steps(start))

    def _build_in_steps(self, start: Layout) -> Iterator[None]:
        variables, objective, groups = self.variables, self.objective, self.problem.groups
        constraints, hints = Constraints(variables), Hints(variables, start)
        for _ in range(self.problem.machine_count):
            machine = variables.add_machine()
            constraints.add_for_machine(machine)
            objective.add_for_machine(machine)
            hints.add_for_machine(machine)
            yield
        for estimate in objective.estimates:
            hints.add_for_estimate(estimate)
            yield
        for index, group in variables.groups.items():
            constraints.add_for_group(groups[index], group)
            hints.add_for_group(groups[index], group)
            yield
        constraints.add_for_cluster()
        hints.add_for_cluster()
        yield
        objective.minimise(total(self.problem, start))
        yield
