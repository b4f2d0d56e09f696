"""The `defrag` command."""

import time
from typing import Annotated

import typer

from fragpack.cli import options
from fragpack.cli.outputs import Outputs
from fragpack.cli.saving import instance_beside, save_all, say_which_instance


def defrag(
    instance_path: options.InstancePath,
    jobs_path: options.JobsPath = None,
    max_moves: Annotated[
        str | None,
        typer.Option(
            metavar="N,N",
            help="A move budget, or several to compare; the plan is that of the largest.  "
            "[default: the instance's max_moves, or no limit]",
        ),
    ] = None,
    pin: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Running jobs that must stay; repeatable."),
    ] = None,
    drain: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MACHINE",
            help="A machine, or a pattern of machines, to empty; repeatable. Without "
            "--max-moves, nothing moves but what that takes.",
        ),
    ] = None,
    admit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="JOB...",
            help="Pending jobs, groups or patterns to place, by the cheapest moves.",
        ),
    ] = None,
    free_machines: Annotated[
        int | None,
        typer.Option(metavar="N", help="Leave N fewer machines in use, by the cheapest moves."),
    ] = None,
    output: options.PlanOutput = None,
    save_instance: options.SavedInstance = None,
    method: Annotated[
        str, typer.Option("--method", "-m", metavar="METHOD", help="auto or cpsat.")
    ] = "auto",
    time_limit: options.TimeLimit = options.DEFAULT_TIME_LIMIT,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    work_limit: options.WorkLimit = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Move running jobs to admit others, or free or drain machines.

    Says what the moves buy against the best plan without any. Every running job may move, but
    those that --pin matches or that state "movable": false.
    """
    started = time.monotonic()
    from fragpack.formats.native import load
    from fragpack.operating import defrag as analysis
    from fragpack.report.terminal.defrag import print_defragmentation
    from fragpack.report.terminal.progress import live_progress

    budgets = None if max_moves is None else _budgets(max_moves)
    instance_file = save_instance or instance_beside(output, "defrag")
    inputs = (instance_path, jobs_path)
    outputs = Outputs(output, instance_file, inputs=inputs, report=report, as_json=as_json)
    instance = load(instance_path, jobs_path)
    with live_progress() as show:
        result = analysis.defrag(
            instance,
            budgets,
            pin=pin or (),
            drain=drain or (),
            admit=admit or (),
            free_machines=free_machines,
            method=method,
            # Saving and printing take about as long as starting and loading did.
            time_limit=max(time_limit - 2 * (time.monotonic() - started), min(time_limit, 0.0)),
            seed=seed,
            workers=workers,
            work_limit=work_limit,
            on_progress=show,
        )
    save_all((result.plan, output), (result.instance, instance_file))
    notes = [note for row in (result.without_moves, *result.outcomes) for note in row.plan.warnings]
    options.warn(notes + ["interrupted, so moves that pay may be missing"] * result.interrupted)
    outputs.show(
        lambda console: print_defragmentation(console, result),
        json=result.model_dump,
        page=[result],
        title=options.title_of(jobs_path or instance_path),
    )
    if output is not None and result.plan.moves:
        say_which_instance(output, instance_file)


def _budgets(text: str) -> list[int]:
    try:
        return [int(item) for item in options.comma_list(text)]
    except ValueError:
        cause = f"expected whole numbers with commas between, such as 5,20, not {text!r}"
        raise typer.BadParameter(cause, param_hint="--max-moves") from None
