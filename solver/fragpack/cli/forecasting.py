"""The `forecast` command."""

from typing import Annotated

from typer import Option

from fragpack.cli import options
from fragpack.cli.outputs import Outputs


def forecast(
    instance_path: options.InstancePath,
    jobs_path: options.JobsPath = None,
    method: options.Method = "horizon",
    time_limit: Annotated[
        float,
        Option("--time-limit", "-t", metavar="SECONDS", help="Time for each decision of a search."),
    ] = options.DEFAULT_BATCH_TIME_LIMIT,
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
    from fragpack.report.terminal.forecast import print_forecast
    from fragpack.report.terminal.progress import progress_bar

    inputs = (instance_path, jobs_path)
    outputs = Outputs(inputs=inputs, report=report, as_json=as_json, as_csv=as_csv)
    instance = load(instance_path, jobs_path)
    with progress_bar("jobs") as show:
        result = run.forecast(
            instance, method, time_limit, seed=seed, work_limit=work_limit, on_progress=show
        )
    options.warn(result.warnings)
    outputs.show(
        lambda console: print_forecast(console, result, top),
        json=result.model_dump,
        csv=result.to_csv,
        page=[result],
        title=options.title_of(jobs_path or instance_path),
    )
