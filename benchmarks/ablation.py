"""What each part of `auto` is worth: the same search, with that part left out."""

from fragpack.engine.solving.board import Board

from benchmarks import running
from benchmarks.suite import CASES, build
from fragpack.engine.compiling import compile_instance
from fragpack.engine.solving.methods import construct
from fragpack.engine.solving.portfolio import PARTS, Portfolio
from fragpack.model.options import Options
from fragpack.model.plan import relative_gap


def main() -> None:
    parser = running.trace_parser(__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=CASES, default=["tiny", "small", "typed", "unlike"]
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.set_defaults(time_limit=20)
    args = parser.parse_args()
    running.prepare()
    choices = {"All parts": PARTS} | {f"No {part}": set(PARTS) - {part} for part in PARTS}
    choices["Only neighbourhoods"] = {"cpsat-neighbourhood"}
    running.print_header("Total (gap)", *args.cases)
    problems = [compile_instance(build(args.trace, case, args.seed)) for case in args.cases]
    for title, parts in choices.items():
        cells = []
        for problem in problems:
            board = Board(problem, Options(time_limit=args.time_limit))
            construct(board)
            Portfolio(board, parts).run()
            gap = relative_gap(board.total, board.bound)
            cells.append(f"{board.total:,.0f} ({'no bound' if gap is None else f'{gap:.1%}'})")
        running.print_row([title, *cells])


if __name__ == "__main__":
    main()
