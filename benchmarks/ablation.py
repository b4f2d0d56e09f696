"""What each part of `auto` is worth: the same search, with that part left out."""

from pathlib import Path

from benchmarks import fleet, running
from benchmarks.suite import CASES, build
from fragpack.engine.compiling import compile_instance
from fragpack.engine.incumbent import Incumbent
from fragpack.engine.run import Run
from fragpack.engine.solving.methods import construct, improve
from fragpack.model.options import Options
from fragpack_heuristics.parameters import PortfolioParameters, SearchParameters
from fragpack_heuristics.presolve import without_fixed_costs
from fragpack_heuristics.problem import Problem

PARTS = ("annealing", "bound", "cpsat", "patterns", "tightening")
DEFAULT_CASES = ["typed", "unlike", "racks"]


def problem_of(trace: Path, case: str, seed: int) -> Problem:
    """Of the fleets only `racks` is offered, since the others are judged by stages first."""
    instance = (
        build(trace, case, seed) if case in CASES else fleet.draw_fleet(fleet.CASES[case], seed)
    )
    return without_fixed_costs(compile_instance(instance))


def main() -> None:
    parser = running.trace_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=[*CASES, "racks"], default=DEFAULT_CASES)
    parser.add_argument("--seed", type=int, default=1)
    parser.set_defaults(time_limit=10)
    args = parser.parse_args()
    choices = {"All parts": frozenset()} | {f"No `{part}`": frozenset([part]) for part in PARTS}
    running.print_header("Total (gap)", *args.cases)
    problems = [problem_of(args.trace, case, args.seed) for case in args.cases]
    for title, left_out in choices.items():
        cells = []
        for problem in problems:
            parameters = SearchParameters(portfolio=PortfolioParameters(left_out=left_out))
            run = Run(Options(time_limit=args.time_limit), parameters=parameters)
            incumbent = Incumbent(problem, run)
            construct(incumbent)
            improve(incumbent)
            end = incumbent.progress()
            cells.append(
                f"{end.total:,.0f} ({'no bound' if end.gap is None else f'{end.gap:.2%}'})"
            )
        running.print_row([title, *cells])


if __name__ == "__main__":
    main()
