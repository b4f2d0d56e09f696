"""The `replay` command, and the options that `sweep` shares with it."""

from enum import StrEnum
from typing import Annotated

import typer
from typer import Option

from fragpack.cli import options
from fragpack.cli.outputs import Outputs
from fragpack.cli.saving import save_all


class Mode(StrEnum):
    fill = "fill"
    timed = "timed"


class ReplayTable(StrEnum):
    samples = "samples"
    sizes = "sizes"
    jobs = "jobs"


MODES = (
    "fill: jobs come in file order and stay, and one that is left out is dropped. "
    "timed: they come at their arrival, leave after their duration, and queue."
)
BatchSize = Annotated[int | None, Option(metavar="N", help="Jobs in a batch.  [default: 1]")]
BatchWindow = Annotated[
    float | None, Option(metavar="TIME", help="In place of a size, the time between batches.")
]
Shuffle = Annotated[bool, Option("--shuffle", help="Shuffle the jobs, by seed.")]
Load = Annotated[
    float | None,
    Option(metavar="SHARE", help="Pad or cut the jobs to this GPU demand; 1 is the capacity."),
]
LearnFrom = Annotated[
    float | None,
    Option(metavar="SHARE", help="Learn the workload types from this first share of the jobs."),
]
DefragEvery = Annotated[
    float | None, Option(metavar="TIME", help="In timed mode, defragment this often.")
]
DefragMoves = Annotated[
    int | None, Option(metavar="N", help="How many jobs each defragmentation may move.")
]
EstimateError = Annotated[
    float | None,
    Option(metavar="FACTOR", help="In timed mode, tell the method durations off by up to this."),
]


def replay(
    instance_path: options.InstancePath,
    jobs_path: options.JobsPath = None,
    output: options.PlanOutput = None,
    method: options.Method = "auto",
    time_limit: Annotated[
        float, Option("--time-limit", "-t", metavar="SECONDS", help="Time for each batch.")
    ] = options.DEFAULT_BATCH_TIME_LIMIT,
    mode: Annotated[Mode, Option(help=MODES)] = Mode.fill,
    batch_size: BatchSize = None,
    batch_window: BatchWindow = None,
    shuffle: Shuffle = False,
    load: Load = None,
    learn_from: LearnFrom = None,
    defrag_every: DefragEvery = None,
    defrag_moves: DefragMoves = None,
    estimate_error: EstimateError = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    work_limit: options.WorkLimit = None,
    future_load: options.FutureLoad = None,
    save_instance: Annotated[
        str | None,
        Option(
            metavar="INSTANCE",
            callback=options.native_name,
            help="Write the instance as shuffled and padded.",
        ),
    ] = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    table: Annotated[ReplayTable, Option(help="What --csv prints.")] = ReplayTable.samples,
    report: options.Report = None,
) -> None:
    """Feed the jobs to a method in batches, and see what gets served.

    No batch sees the later ones. In fill mode, -o writes all batches as one plan. Ctrl-C ends
    the replay and keeps the results so far.
    """
    from fragpack.formats import native
    from fragpack.report.terminal.progress import progress_bar
    from fragpack.report.terminal.replays import print_replay
    from fragpack.simulation.replay import run

    if output is not None and mode is Mode.timed:
        raise typer.BadParameter("no one plan holds jobs that leave; try --csv --table jobs")
    as_csv = as_csv or table is not ReplayTable.samples
    inputs = (instance_path, jobs_path)
    outputs = Outputs(
        output, save_instance, inputs=inputs, report=report, as_json=as_json, as_csv=as_csv
    )
    options.warn_of_unused_future_load(future_load, [method])
    instance = native.load(*inputs)
    with progress_bar("jobs") as show:
        result = run.replay(
            instance,
            method,
            time_limit,
            mode=mode.value,
            batch_size=batch_size,
            batch_window=batch_window,
            shuffle=shuffle,
            load=load,
            learn_from=learn_from,
            defrag_every=defrag_every,
            defrag_moves=defrag_moves,
            estimate_error=estimate_error,
            seed=seed,
            workers=workers,
            work_limit=work_limit,
            future_load=future_load,
            on_progress=show,
        )
    save_all((result.plan, output), (result.instance, save_instance))
    options.warn(result.warnings)
    if output is not None and load is not None and save_instance is None:
        options.warn(["the plan is for the jobs at that load; --save-instance writes those"])
    if result.stop_reason != "finished":
        options.warn([f"interrupted after {result.arrived:,} jobs; the results are of those"])
    outputs.show(
        lambda console: print_replay(console, result),
        json=result.model_dump,
        csv=lambda: result.to_csv(table.value),
        page=[result],
        title=options.title_of(jobs_path or instance_path),
    )
