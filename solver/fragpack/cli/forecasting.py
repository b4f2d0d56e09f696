"""The `forecast` command."""

from typing import Annotated

import typer
from typer import Option

from fragpack.cli import options
from fragpack.cli.replaying import DEFAULT_BATCH_TIME_LIMIT


def register(app: typer.Typer) -> None:
    app.command()(forecast)


def forecast(
    instance_path: options.InstancePath,
    jobs_path: options.JobsPath = None,
    method: options.Method = "horizon",
    time_limit: Annotated[
        float,
        Option("--time-limit", "-t", metavar="SECONDS", help="Time for each decision of a search."),
    ] = DEFAULT_BATCH_TIME_LIMIT,
    seed: options.Seed = 0,
    work_limit: options.WorkLimit = None,
    top: Annotated[int, Option(metavar="N", min=0, help="How many jobs to list.")] = 20,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    report: options.Report = None,
) -> None:
    """Say when and where each waiting job starts, or why it never does.

    It holds if the method schedules the cluster, durations are right, and no other jobs come.
    """
    from fragpack.formats.native import load
    from fragpack.operating.forecast import run
    from fragpack.report.terminal.console import open_console, print_json
    from fragpack.report.terminal.forecast import print_forecast
    from fragpack.report.terminal.replays import progress_bar

    if as_json and as_csv:
        raise typer.BadParameter("give --json or --csv, not both")
    piped = options.takes_standard_output(report, as_json=as_json or as_csv)
    options.require_outputs(report=report, inputs=(instance_path, jobs_path))
    instance = load(instance_path, jobs_path)
    with progress_bar("jobs") as show:
        result = run.forecast(
            instance, method, time_limit, seed=seed, work_limit=work_limit, on_progress=show
        )
    options.warn(result.warnings)
    with options.then_report(report, result, title=options.title_of(jobs_path or instance_path)):
        if as_json:
            print_json(result.model_dump())
        elif as_csv:
            print(result.to_csv(), end="")
        else:
            print_forecast(open_console(stderr=piped), result, top)
