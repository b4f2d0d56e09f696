"""Replays and sweeps on a terminal."""

from rich.console import Console

from fragpack.report.content.blocks import Line, Listing
from fragpack.report.content.choices import unmet_text
from fragpack.report.content.idleness import idle_listing, in_time_text, likeness_text
from fragpack.report.content.job_sizes import longest_wait_caveat, sizes_listing
from fragpack.report.content.plans import verdict
from fragpack.report.content.replays import (
    allocation_period,
    clock_in,
    clock_of,
    later_shapes,
    ranked_variants,
    sizes_of_variants,
    variant_name,
    variant_sizes_listing,
    variants_listing,
)
from fragpack.report.formatting import TIME_UNIT, percent
from fragpack.report.terminal.console import Cell, facts, print_blocks
from fragpack.simulation.replay.results import Replay
from fragpack.simulation.sweep.results import Sweep
from fragpack.wording import counted, number

_SHOWN_SAMPLES = 10


def print_replay(console: Console, result: Replay) -> None:
    timed, clock = result.settings.mode == "timed", clock_of(result)
    batches = f"{result.batches:,} {'batch' if result.batches == 1 else 'batches'}"
    rows: list[tuple[str, Cell]] = [
        ("Method", f"{result.method}, {batches} in {result.seconds:.1f} s")
    ]
    if has_jobs := result.arrived or not result.services:
        jobs = f"{result.placed:,} of {result.arrived:,} placed, {result.rejected:,} rejected"
        rows.append(("Jobs", jobs))
    if later := later_shapes(result):
        rows.append(("In a later shape", counted(later, "job")))
    if result.services:
        rows.append(("Services in the end", unmet_text(result.services)))
    rows.append(("GPU allocation", f"{percent(result.allocation, 2)} {allocation_period(result)}"))
    if timed and has_jobs:
        rows.append(("Longest queue", counted(result.longest_queue, "job")))
    if result.settings.defrag_every:
        rows.append(("Moves", result.moves))
    if result.evictions:
        rows.append(("Evictions", result.evictions))
    delays = {
        "Wait": result.waiting,
        "Gangs' wait": result.gang_waiting,
        "Lateness": result.lateness,
    }
    for title, percentiles in delays.items():
        if percentiles:
            figures = ", ".join(f"{name} {clock.span(length)}" for name, length in percentiles)
            rows.append((clock.titled(title), figures))
    if result.waiting_by_gpu is not None:
        rows.append((clock.titled("Mean wait by GPU"), clock.span(result.waiting_by_gpu)))
    sentences = {"In time": in_time_text, "Beside the history": likeness_text}
    rows += [(title, text) for title, of in sentences.items() if (text := of(result, clock))]
    console.print(facts(rows))
    if result.arrived:
        sizes = sizes_listing({result.method: result.sizes}, clock)
        print_blocks(console, sizes, idle_listing(result, clock), _samples_listing(result))


def _samples_listing(result: Replay) -> Listing:
    timed, clock, last = result.settings.mode == "timed", clock_of(result), len(result.samples) - 1
    shown = sorted({round(last * step / _SHOWN_SAMPLES) for step in range(_SHOWN_SAMPLES + 1)})
    rows = [
        [
            percent(sample.load) if sample.time is None else clock.stamp(sample.time),
            number(sample.arrived),
            percent(sample.allocation),
            clock.gpu_estimate(sample.fragmentation),
            number(sample.machines_in_use),
            number(sample.queued if timed else sample.rejected),
        ]
        for sample in (result.samples[at] for at in shown)
    ]
    first, final = ("Time", "Queued") if timed else ("Load", "Rejected")
    header = [first, "Arrived", "Allocation", "Fragmentation", "Machines in use", final]
    return Listing(
        header, rows, words=(), note=TIME_UNIT if timed and not clock.knows("time") else ""
    )


def print_sweep(console: Console, result: Sweep) -> None:
    for at, (instance, ranking) in enumerate(ranked_variants(result).items()):
        if at:
            console.print()
        best = verdict(list(map(variant_name, ranking.winners)), ranking.measure)
        caveat = longest_wait_caveat(sizes_of_variants(ranking.rows), clock_in(result, instance))
        print_blocks(
            console,
            Line(f"{instance}: {best}" if best else instance, "bold"),
            *([Line(caveat)] if caveat else []),
            variants_listing(result, ranking.rows, len(ranking.winners)),
        )
        if result.replay and result.replay.mode == "timed":
            print_blocks(console, variant_sizes_listing(result, ranking.rows))
