"""Replays and sweeps on a terminal."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from fragpack.report.formatting import counted, number, percent
from fragpack.report.terminal.console import Cell, facts, open_console, plain, table
from fragpack.simulation.replay.results import Percentiles, Replay, Sample
from fragpack.simulation.sweep.results import Spread, Sweep

SHOWN_SAMPLES = 10

_SHARES = ("allocation", "gap")
_SOLVE_FIGURES = ("total", "gap", "allocation", "unplaced", "machines_in_use", "seconds")
_FILL_FIGURES = ("allocation", "rejected", "fragmentation", "machines_in_use", "seconds")
_TIMED_FIGURES = (
    "allocation",
    "rejected",
    "waiting_mean",
    "waiting_p99",
    "lateness_p99",
    "seconds",
)


@contextmanager
def progress_bar(noun: str, *, log: bool = False) -> Iterator[Callable[[int, int], None]]:
    """A progress callback: a bar on a terminal, and elsewhere with `log` a line for each step."""
    if not sys.stderr.isatty():
        logged = set()

        def write(done: int, total: int) -> None:
            if log and done not in logged:
                logged.add(done)
                print(f"{done:,} of {total:,} {noun}", file=sys.stderr, flush=True)

        yield write
        return
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn(noun), TimeElapsedColumn())
    with Progress(*columns, console=open_console(stderr=True), transient=True) as bar:
        task = bar.add_task(noun, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def print_replay(console: Console, result: Replay) -> None:
    timed = result.settings.mode == "timed"
    batches = f"{result.batches:,} {'batch' if result.batches == 1 else 'batches'}"
    rows: list[tuple[str, Cell]] = [
        ("Method", f"{result.method}, {batches} in {result.seconds:.1f} s"),
        ("Jobs", f"{result.placed:,} of {result.arrived:,} placed, {result.rejected:,} rejected"),
        ("GPU allocation", percent(result.allocation, 2) + (" on average" if timed else "")),
    ]
    if timed:
        rows.append(("Longest queue", counted(result.longest_queue, "job")))
    if result.settings.defrag_every:
        rows.append(("Moves", result.moves))
    if result.evictions:
        rows.append(("Evictions", result.evictions))
    spreads = {
        "Waiting": result.waiting,
        "Waiting of gangs": result.gang_waiting,
        "Lateness": result.lateness,
    }
    rows += [(name, _percentiles(spread)) for name, spread in spreads.items() if spread]
    if result.waiting_by_gpu is not None:
        rows.append(("Mean wait by GPU", result.waiting_by_gpu))
    console.print(facts(rows))
    if result.arrived:
        console.print()
        _print_sizes(console, result)
        console.print()
        _print_samples(console, result.samples, timed=timed)


def _percentiles(times: Percentiles) -> str:
    return ", ".join(f"{name} {number(value)}" for name, value in times)


def _print_sizes(console: Console, result: Replay) -> None:
    header = ["size", "jobs", "rejected", "share"]
    waits = ("mean", "p90", "max") if result.waiting else ()
    rows: list[list[Cell]] = [
        [
            row.size,
            row.jobs,
            row.rejected,
            percent(row.rejected / row.jobs),
            *(getattr(row.waiting, name, None) for name in waits),
        ]
        for row in result.sizes
    ]
    console.print(table([*header, *(f"{name} wait" for name in waits)], rows))


def _print_samples(console: Console, samples: Sequence[Sample], *, timed: bool) -> None:
    last = len(samples) - 1
    shown = sorted({round(last * step / SHOWN_SAMPLES) for step in range(SHOWN_SAMPLES + 1)})
    first, final = ("time", "queued") if timed else ("load", "rejected")
    rows = [
        [
            sample.time if timed else percent(sample.load),
            sample.arrived,
            percent(sample.allocation),
            sample.fragmentation,
            sample.machines_in_use,
            sample.queued if timed else sample.rejected,
        ]
        for sample in (samples[at] for at in shown)
    ]
    header = [first, "arrived", "allocation", "fragmentation", "machines in use", final]
    console.print(table(header, rows, left=()))


def print_sweep(console: Console, result: Sweep) -> None:
    summary = result.summary
    if result.replay is None:
        stages = dict.fromkeys(name for row in summary for name in row.stage_figures)
        wanted: Sequence[str] = (*stages, *_SOLVE_FIGURES)
    else:
        wanted = _FILL_FIGURES if result.replay.mode == "fill" else _TIMED_FIGURES
    names = [name for name in wanted if any(name in row.figures for row in summary)]
    labels = ["instance", "method", *["weights"] * any(row.weights for row in summary)]
    rows = [
        [
            *(row.instance, row.method, row.weights_text)[: len(labels)],
            f"{row.runs} ({row.failed} failed)" if row.failed else row.runs,
            *(_spread(name, row.figures.get(name)) for name in names),
        ]
        for row in summary
    ]
    header = [*labels, "runs", *(name.replace("_", " ") for name in names)]
    console.print(table(header, rows, left=range(len(labels))))
    if any(row.runs > 1 for row in summary):
        console.print(plain("Mean ± standard deviation over the seeds.", "dim"))


def _spread(name: str, spread: Spread | None) -> str | None:
    if spread is None:
        return None
    if name in _SHARES:
        return percent(spread.mean, 2) + (f" ± {100 * spread.std:.2f}" if spread.std else "")
    return number(spread.mean) + (f" ± {number(round(spread.std, 2))}" if spread.std else "")


def sweep_warnings(result: Sweep) -> list[str]:
    """Each failure, each distinct warning of a run, and how to go on after an interruption."""
    notes = []
    for run in result.runs:
        if run.error is not None:
            name = ", ".join(filter(None, (run.instance, run.method, run.weights_text)))
            notes.append(f"{name}, seed {run.seed} failed: {run.error}")
        notes += [f"{run.instance}, {run.method}: {warning}" for warning in run.warnings]
    if result.stop_reason != "finished":
        ended = f"{len(result.runs):,} of {counted(result.planned, 'run')}"
        notes.append(f"the table has only {ended}; give the same command again for the rest")
    return list(dict.fromkeys(notes))
