"""The command `size`."""

import math
import time
from contextlib import suppress
from enum import StrEnum
from functools import partial
from typing import Annotated, Any

from typer import BadParameter, Option

import fragpack
from fragpack.cli import options
from fragpack.cli.options import argument, option, time_limit_option
from fragpack.cli.outputs import Outputs
from fragpack.cli.saving import instance_beside, save_all, say_which_instance


class Counted(StrEnum):
    jobs = "jobs"
    gpus = "gpus"


def size(
    instance_path: options.InstancePath,
    catalogue_path: Annotated[
        str,
        argument(
            "CATALOGUE", "The kinds of machine on sale, with prices: JSON, YAML, CSV or a workbook."
        ),
    ],
    wait: Annotated[
        str | None,
        option("TIME", "Size for jobs that come and go, which may wait so long: 2h, or a number."),
    ] = None,
    share: Annotated[
        str | None,
        option("SHARE", "With --wait, the share that must start in time.  [default: 90%]"),
    ] = None,
    by: Annotated[
        Counted | None, Option(help="With --wait, what the share is of.  [default: jobs]")
    ] = None,
    method: Annotated[
        str | None, options.method_option(" With --wait.  [default: horizon]")
    ] = None,
    at_once: Annotated[
        bool, Option("--at-once", help="Place all jobs together, even if they come and go.")
    ] = False,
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
    time_limit: Annotated[
        float | None,
        time_limit_option("Time for the whole command.  [default: 10; with --wait, no limit]"),
    ] = None,
    gap_limit: Annotated[float, option("SHARE", "Stop at this gap: 0.01 is 1% of the cost.")] = 0.0,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    work_limit: options.WorkLimit = None,
    processes: options.ProcessCount = None,
    dask: options.Dask = None,
    jobs_path: options.JobsOption = None,
    units: options.Units = None,
    column: options.Columns = None,
    decimal: Annotated[
        str | None, option("MARK", "The catalogue's decimal mark, if that is unclear.")
    ] = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Find the cheapest machines to buy, so that every job is placed, or starts in time.

    The instance's machines are owned, and cost nothing; it need not have any. Says what is proved
    of the cost, which resource binds, and what the next best mix costs. With --wait, it replays
    the jobs on purchase after purchase; Ctrl-C keeps the best so far.
    """
    started = time.monotonic()
    from fragpack.report.terminal.console import live_progress
    from fragpack.report.terminal.planning import print_sizing, print_wait_sizing

    over_time = {"share": share, "by": by, "method": method, "processes": processes, "dask": dask}
    _require_one_question(
        wait, over_time, {"at-once": at_once, "gap-limit": gap_limit, "workers": workers}
    )
    shared: dict[str, Any] = {
        "growth": _share(growth, "--growth"),
        "rack_size": _rack_sizes(rack_size or []),
        "seed": seed,
        "work_limit": work_limit,
    }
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
    if time_limit is None:
        time_limit = options.DEFAULT_TIME_LIMIT if wait is None else math.inf
    shared["time_limit"] = options.time_left(time_limit, time.monotonic() - started + reserve)
    result: Any
    if wait is None:
        with live_progress() as show:
            own: dict[str, Any] = {"at_once": at_once, "workers": workers, "gap_limit": gap_limit}
            result = fragpack.size(instance, catalogue, on_progress=show, **own, **shared)
        save_all((result.plan, output), (result.instance, instance_file))
        tables = partial(print_sizing, result=result)
    else:
        shared |= {"share": _share(share, "--share")} if share is not None else {}
        shared |= {name: str(value) for name, value in (("by", by), ("method", method)) if value}
        result = _size_for_waits(dask, instance, catalogue, wait, processes=processes, **shared)
        save_all((result.instance, instance_file))
        tables = partial(print_wait_sizing, result=result)
    options.warn(result.warnings)
    title = options.title_of(jobs_path or instance_path)
    outputs.show(tables, json=result.model_dump, page=[result], title=title)
    if output is not None and wait is None:
        say_which_instance(output, instance_file)
    elif output is not None:
        saved = f"the instance with the bought machines is in {instance_file}"
        options.warn([f"no one plan holds jobs that leave, so {output} is not written; {saved}"])


def _require_one_question(
    wait: str | None, over_time: dict[str, Any], at_once: dict[str, Any]
) -> None:
    for name, value in (over_time if wait is None else at_once).items():
        if value:
            raise BadParameter(f"--{name} {'needs' if wait is None else 'does not go with'} --wait")


def _size_for_waits(dask: str | None, *given: Any, **named: Any) -> Any:
    from fragpack.report.terminal.console import replays_progress

    with options.dask_at(dask) as cluster, replays_progress() as show:

        def on_progress(replays: int, cost: float | None) -> None:
            show(replays, cost)
            if cluster:
                cluster.watch(0, 1)

        if cluster:
            named |= {"executor": cluster.executor, "cancel": cluster.lost}
        try:
            return fragpack.size_for_waits(*given, on_progress=on_progress, **named)
        finally:
            options.warn([cluster.fault] if cluster and cluster.fault else [])


def _share(text: str, option: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        cause = f"expected a share such as 0.5 or 50%, not {text!r}"
        raise BadParameter(cause, param_hint=option) from None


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
