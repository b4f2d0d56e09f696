"""The commands that try methods and weights on a workload: `replay` and `sweep`."""

from enum import StrEnum
from itertools import product
from typing import Annotated, Any

from typer import BadParameter, Option

import fragpack
from fragpack.cli import options
from fragpack.cli.options import argument, option, output_option, time_limit_option
from fragpack.cli.outputs import Outputs
from fragpack.cli.saving import save_all, uninterrupted

MAX_SEEDS = 100_000


class Mode(StrEnum):
    fill = "fill"
    timed = "timed"


class ReplayTable(StrEnum):
    samples = "samples"
    sizes = "sizes"
    jobs = "jobs"


MODE_HELP = (
    "fill: jobs come in file order and stay, and one that is left out is dropped. "
    "timed: they come at their arrival, leave after their duration, and queue."
)
BatchSize = Annotated[int | None, option("N", "Jobs in a batch.  [default: 1]")]
BatchWindow = Annotated[
    float | None, option("TIME", "In place of a size, the time between batches.")
]
Shuffle = Annotated[bool, Option("--shuffle", help="Shuffle the jobs, by seed.")]
Load = Annotated[
    float | None, option("SHARE", "Pad or cut the jobs to this GPU demand; 1 is the capacity.")
]
LearnFrom = Annotated[
    float | None, option("SHARE", "Learn the workload types from this first share of the jobs.")
]
DefragEvery = Annotated[float | None, option("TIME", "In timed mode, defragment this often.")]
DefragMoves = Annotated[int | None, option("N", "How many jobs each defragmentation may move.")]
EstimateError = Annotated[
    float | None, option("FACTOR", "In timed mode, tell the method durations off by up to this.")
]


def replay(
    instance_path: options.InstancePath,
    jobs_path: options.JobsPath = None,
    output: options.PlanOutput = None,
    method: options.Method = "auto",
    time_limit: Annotated[
        float, time_limit_option("Time for each batch.")
    ] = options.DEFAULT_BATCH_TIME_LIMIT,
    mode: Annotated[Mode, Option(help=MODE_HELP)] = Mode.fill,
    batch_size: BatchSize = None,
    batch_window: BatchWindow = None,
    shuffle: Shuffle = False,
    load: Load = None,
    learn_from: LearnFrom = None,
    defrag_every: DefragEvery = None,
    defrag_moves: DefragMoves = None,
    estimate_error: EstimateError = None,
    wait: Annotated[
        str | None, option("TIME", "In timed mode, say what share starts within this: 2h.")
    ] = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    work_limit: options.WorkLimit = None,
    future_load: options.FutureLoad = None,
    save_instance: Annotated[
        str | None,
        option(
            "INSTANCE", "Write the instance as shuffled and padded.", callback=options.native_name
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
    from fragpack.report.terminal.console import progress_bar
    from fragpack.report.terminal.replays import print_replay

    if output is not None and mode is Mode.timed:
        raise BadParameter("no one plan holds jobs that leave; try --csv --table jobs")
    as_csv = as_csv or table is not ReplayTable.samples
    inputs = (instance_path, jobs_path)
    outputs = Outputs(
        output, save_instance, inputs=inputs, report=report, as_json=as_json, as_csv=as_csv
    )
    instance = fragpack.load(*inputs)
    with progress_bar("jobs") as show:
        result = fragpack.replay(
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
            wait=wait,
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


class SweepTable(StrEnum):
    summary = "summary"
    runs = "runs"


def sweep(
    paths: Annotated[list[str], argument("INSTANCE...", "As JSON or YAML.")],
    methods: options.Methods = "greedy,auto",
    seeds: Annotated[str, option("N,N-N", "Seeds and ranges, such as 1-10.")] = "0",
    weight: Annotated[
        list[str] | None,
        option(
            "NAME=W,W",
            "Values to try for one weight, such as activation=0,1,default. "
            "Repeat it to try all combinations.",
        ),
    ] = None,
    time_limit: Annotated[
        float | None,
        time_limit_option("Time for each solve, or each batch of a replay.  [default: 10, or 1]"),
    ] = None,
    replay: Annotated[
        bool, Option("--replay", help="Replay in place of solving. Replay's options imply it.")
    ] = False,
    mode: Annotated[Mode | None, Option(help=MODE_HELP)] = None,
    batch_size: BatchSize = None,
    batch_window: BatchWindow = None,
    shuffle: Shuffle = False,
    load: Load = None,
    learn_from: LearnFrom = None,
    defrag_every: DefragEvery = None,
    defrag_moves: DefragMoves = None,
    estimate_error: EstimateError = None,
    workers: Annotated[int, option("N", "Threads that each run searches on.")] = 1,
    work_limit: options.WorkLimit = None,
    future_load: options.FutureLoad = None,
    processes: options.ProcessCount = None,
    dask: options.Dask = None,
    store: Annotated[
        str, option("FOLDER", "Where finished runs are kept, to resume from.")
    ] = ".fragpack-runs",
    jobs_path: options.JobsOption = None,
    output: Annotated[
        str | None,
        output_option(
            "FILE", "Write the table: CSV, or JSON by its name.", callback=options.table_name
        ),
    ] = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    table: Annotated[
        SweepTable, Option(help="What CSV holds: means and spread, or each run.")
    ] = SweepTable.summary,
    report: options.Report = None,
) -> None:
    """Run methods x instances x seeds x weights into one table.

    A run that fails is recorded, and the others go on. After an interruption, give the same
    command again: finished runs are not redone.
    """
    from fragpack.formats.files import write_atomically
    from fragpack.report.content.replays import sweep_warnings
    from fragpack.report.terminal.console import progress_bar
    from fragpack.report.terminal.replays import print_sweep

    settings = {
        "mode": mode.value if mode else None,
        "batch_size": batch_size,
        "batch_window": batch_window,
        "shuffle": shuffle or None,
        "load": load,
        "learn_from": learn_from,
        "defrag_every": defrag_every,
        "defrag_moves": defrag_moves,
        "estimate_error": estimate_error,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    seed_list, weight_sets = _seeds(seeds), _weight_sets(weight or [])
    as_csv = as_csv or (table is SweepTable.runs and output is None)
    inputs = (*paths, jobs_path)
    outputs = Outputs(output, inputs=inputs, report=report, as_json=as_json, as_csv=as_csv)
    named = {name: fragpack.load(path, jobs_path) for name, path in options.by_title(paths).items()}
    with options.dask_at(dask) as cluster, progress_bar("runs", log=True) as show:

        def on_progress(ended: int, total: int) -> None:
            show(ended, total)
            if cluster:
                cluster.watch(ended, total)

        result = fragpack.sweep(
            named,
            options.comma_list(methods),
            time_limit,
            seeds=seed_list,
            weights=weight_sets,
            replay=given if given or replay else None,
            workers=workers,
            work_limit=work_limit,
            future_load=future_load,
            store=store,
            executor=cluster.executor if cluster else None,
            processes=processes,
            on_progress=on_progress,
            cancel=cluster.lost if cluster else None,
        )
    if output is not None:
        is_json = output.lower().endswith(".json")
        text = result.model_dump_json(indent=2) + "\n" if is_json else result.to_csv(table.value)
        with uninterrupted():
            write_atomically(output, text)
    options.warn(sweep_warnings(result))
    finished = result.stop_reason == "finished"
    outputs.show(
        lambda console: print_sweep(console, result),
        json=result.model_dump,
        csv=lambda: result.to_csv(table.value),
        page=[result] if finished else [],
    )
    done = sum(not each.error for each in result.runs)
    if cluster and cluster.fault and done < result.planned:
        raise fragpack.InputError(
            f"{cluster.fault}; {done:,} of {result.planned:,} runs are kept in {store}, "
            "and the same command does the rest"
        )
    if not finished:
        raise KeyboardInterrupt  # A script must not take part of a table for the whole.


def _seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for item in options.comma_list(text):
        first, dash, last = item.partition("-")
        last = last if dash else first
        are_numbers = first.isdecimal() and last.isdecimal()
        if not are_numbers or not 0 <= int(last) - int(first) < MAX_SEEDS:
            cause = f"expected a number or a range such as 1-10, not {item!r}"
            raise BadParameter(cause, param_hint="--seeds")
        seeds += range(int(first), int(last) + 1)
    return seeds


def _weight_sets(texts: list[str]) -> list[dict[str, Any]]:
    """Every combination of the values. The library checks the names and the numbers."""
    values: dict[str, list[str | None]] = {}
    for text in texts:
        name, _, listed = text.partition("=")
        if not (items := options.comma_list(listed)):
            cause = f"expected a name and values, such as activation=0,1, not {text!r}"
            raise BadParameter(cause, param_hint="--weight")
        tried = values.setdefault(name.strip(), [])
        tried += [None if item == "default" else item for item in items]
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]
