"""The command `forecast`."""

from typing import Annotated

import fragpack
from fragpack.cli import options
from fragpack.cli.options import option, time_limit_option
from fragpack.cli.outputs import Outputs


def forecast(
    instance_path: options.InstancePath,
    jobs_path: options.JobsPath = None,
    method: Annotated[
        str | None,
        options.method_option("  [default: slurm for an import from Slurm, else horizon]"),
    ] = None,
    time_limit: Annotated[
        float, time_limit_option("Time for each decision of a search.")
    ] = options.DEFAULT_BATCH_TIME_LIMIT,
    seed: options.Seed = 0,
    work_limit: options.WorkLimit = None,
    top: Annotated[int, option("N", "How many jobs to list.", min=0)] = 20,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    report: options.Report = None,
) -> None:
    """Say when and where each waiting job starts, or why that is unknown or never.

    It holds if the method schedules the cluster, durations are right, and no other jobs come.
    """
    from fragpack.report.terminal.console import progress_bar
    from fragpack.report.terminal.planning import print_forecast

    inputs = (instance_path, jobs_path)
    outputs = Outputs(inputs=inputs, report=report, as_json=as_json, as_csv=as_csv)
    instance = fragpack.load(instance_path, jobs_path)
    with progress_bar("jobs") as show:
        result = fragpack.forecast(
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
