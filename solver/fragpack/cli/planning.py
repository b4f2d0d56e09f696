"""The commands that plan ahead: `forecast` and `size`."""

import time
from contextlib import suppress
from typing import Annotated

from typer import BadParameter

import fragpack
from fragpack.cli import options
from fragpack.cli.options import argument, option, time_limit_option
from fragpack.cli.outputs import Outputs
from fragpack.cli.saving import instance_beside, save_all, say_which_instance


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


def size(
    instance_path: options.InstancePath,
    catalogue_path: Annotated[
        str,
        argument(
            "CATALOGUE", "The kinds of machine on sale, with prices: JSON, YAML, CSV or a workbook."
        ),
    ],
    growth: Annotated[
        str,
        option(
            "SHARE",
            "Also size for up to so much more of each kind of job, in five steps: 0.5 or 50%.",
            show_default=False,
        ),
    ] = "0",
    rack_size: Annotated[
        list[str] | None,
        option(
            "[LABEL=]N",
            "How many bought machines share a rack, or another label that gangs go by; "
            "repeatable.  [default: all of them]",
        ),
    ] = None,
    output: options.PlanOutput = None,
    save_instance: options.SavedInstance = None,
    time_limit: options.TimeLimit = options.DEFAULT_TIME_LIMIT,
    gap_limit: Annotated[float, option("SHARE", "Stop at this gap: 0.01 is 1% of the cost.")] = 0.0,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    work_limit: options.WorkLimit = None,
    jobs_path: options.JobsOption = None,
    units: options.Units = None,
    column: options.Columns = None,
    decimal: Annotated[
        str | None, option("MARK", "The catalogue's decimal mark, if that is unclear.")
    ] = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Find the cheapest machines to buy, so that every job is placed.

    The instance's machines are owned, and cost nothing; it need not have any. Says what is proved
    of the cost, which resource binds, and what the next best mix costs.
    """
    started = time.monotonic()
    from fragpack.report.terminal.console import live_progress
    from fragpack.report.terminal.planning import print_sizing

    share, rack_sizes = _share(growth), _rack_sizes(rack_size or [])
    inputs = (instance_path, jobs_path, catalogue_path)
    instance_file = save_instance or instance_beside(output, "size")
    outputs = Outputs(output, instance_file, inputs=inputs, report=report, as_json=as_json)
    loading_from = time.monotonic()
    instance = options.load_with_units(instance_path, jobs_path, units)
    catalogue = fragpack.read_catalogue(
        catalogue_path, instance, columns=options.header_meanings(column), decimal=decimal
    )
    # Saving and printing take about as long as loading did.
    reserve = time.monotonic() - loading_from
    with live_progress() as show:
        result = fragpack.size(
            instance,
            catalogue,
            growth=share,
            time_limit=options.time_left(time_limit, time.monotonic() - started + reserve),
            rack_size=rack_sizes,
            seed=seed,
            workers=workers,
            gap_limit=gap_limit,
            work_limit=work_limit,
            on_progress=show,
        )
    save_all((result.plan, output), (result.instance, instance_file))
    options.warn(result.warnings)
    outputs.show(
        lambda console: print_sizing(console, result),
        json=result.model_dump,
        page=[result],
        title=options.title_of(jobs_path or instance_path),
    )
    if output is not None:
        say_which_instance(output, instance_file)


def _share(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        cause = f"expected a share such as 0.5 or 50%, not {text!r}"
        raise BadParameter(cause, param_hint="--growth") from None


def _rack_sizes(texts: list[str]) -> int | dict[str, int] | None:
    """One size for every label, or a size for each."""
    pairs = [text.rpartition("=") for text in texts]
    with suppress(ValueError):
        sizes = {label: int(size) for label, _, size in pairs}
        if "" not in sizes:
            return sizes or None
        if len(texts) == 1:
            return sizes[""]
    cause = f"expected one whole number, or LABEL=N for each label, not {' '.join(texts)!r}"
    raise BadParameter(cause, param_hint="--rack-size")
