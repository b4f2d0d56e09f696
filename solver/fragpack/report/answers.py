"""Explanations, inspections and headroom, printed for people."""

from collections.abc import Sequence

from rich.console import Console

from fragpack.model import COMPONENTS, Job
from fragpack.model.jobs import as_names
from fragpack.operating.capacity import Headroom
from fragpack.operating.explanation import RULES, Explanation, Spot
from fragpack.operating.inspection import CAUSES, Inspection, Loss
from fragpack.report.console import Cell, plain, table
from fragpack.report.text import counted, number, percent

_MAX_NAMED = 3
_STATES = {"placed": "is placed on", "running": "runs on", "moved": "moves to"}


def spot_text(machine: str, slots: Sequence[int]) -> str:
    """Such as "n1 [0, 1]"."""
    return f"{machine} {list(slots)}" if slots else machine


def print_explanation(console: Console, explanation: Explanation) -> None:
    if chosen := explanation.chosen:
        where = spot_text(chosen.machine, chosen.slots)
        console.print(plain(f"{explanation.job} {_STATES[explanation.state]} {where}", "bold"))
    else:
        console.print(plain(f"{explanation.job} is unplaced: {explanation.reason}", "bold"))
        console.print(plain(f"  {explanation.detail}"))
    rows = [(RULES[rule], count) for rule, count in explanation.excluded.items()]
    rows.append(("none: it has room", explanation.feasible))
    console.print()
    console.print(table(("First rule that excludes it", "Machines"), rows))
    if explanation.spots or chosen:
        console.print()
        _print_spots(console, explanation)


def _print_spots(console: Console, explanation: Explanation) -> None:
    spots, chosen = explanation.spots, explanation.chosen
    rows = [(_spot_label(spot, chosen), spot) for spot in spots]
    if chosen and not any(_same(spot, chosen) for spot in spots):
        rows.append((_spot_label(chosen, chosen), chosen))
    weights = explanation.weights.model_dump()
    shown = [c for c in COMPONENTS if any(weights[c] * getattr(s.score, c) for _, s in rows)]
    cells = [
        (label, *(weights[c] * getattr(spot.score, c) for c in shown), spot.score.total)
        for label, spot in rows
    ]
    console.print(table(("Best spots", *map(str.capitalize, shown), "Score"), cells))
    console.print()
    console.print("Each figure is the weighted change against being without the job; low is good.")


def _spot_label(spot: Spot, chosen: Spot | None) -> str:
    notes = ["in the plan"] if chosen and _same(spot, chosen) else []
    notes += [f"{spot.alike:,} more alike"] if spot.alike else []
    return spot_text(spot.machine, spot.slots) + (f" ({', '.join(notes)})" if notes else "")


def _same(spot: Spot, other: Spot) -> bool:
    return (spot.machine, set(spot.slots)) == (other.machine, set(other.slots))


def print_inspection(console: Console, inspection: Inspection, top: int) -> None:
    total = inspection.total
    if not total.machines:
        console.print("The cluster has no GPUs.")
        return
    free = f"{total.free:,} of {total.capacity:,} GPU units are free"
    if not total.lost:
        console.print(plain(f"{free}, and the workload types lose none of them.", "bold"))
    else:
        lost = f"{number(total.lost)} of them ({percent(total.lost / total.free)})"
        console.print(plain(f"{free}; the next job is expected to find {lost} unusable.", "bold"))
    if closed := [loss.name for loss in inspection.machines if loss.cordoned]:
        names = ", ".join(closed[:_MAX_NAMED] + ["..."] * (len(closed) > _MAX_NAMED))
        where = f"{counted(len(closed), 'cordoned machine')} ({names})"
        console.print(
            plain(f"{total.cordoned:,} of the free units are on {where}: no job can go there.")
        )
    causes = [cause for cause in CAUSES if total.causes[cause]]
    titles = ("Free", "Lost", *(CAUSES[c][0].upper() + CAUSES[c][1:] for c in causes))

    def figures(loss: Loss) -> list[Cell]:
        # Tenths of a unit are noise, unless a whole GPU is only a few units.
        digits = 0 if total.capacity >= 100 * total.machines else 2
        amounts = [loss.lost, *(loss.causes[cause] for cause in causes)]
        return [loss.free, *(round(amount, digits) for amount in amounts)]

    by_type = inspection.gpu_types + ([total] if len(inspection.gpu_types) > 1 else [])
    rows = [(loss.name or "(none)", loss.machines, *figures(loss)) for loss in by_type]
    console.print()
    console.print(table(("GPU type", "Machines", *titles), rows))
    losing = [loss for loss in inspection.machines if loss.lost]
    if losing and top:
        console.print()
        console.print(table(("Machine", *titles), [(m.name, *figures(m)) for m in losing[:top]]))
        if len(losing) > top:
            console.print(f"and {counted(len(losing) - top, 'more machine')}; see --top or --json")


def print_headroom(console: Console, answers: Sequence[Headroom]) -> None:
    if not answers:
        console.print("There are no workload types; give a shape, such as --gpu-count 1.")
        return
    if answers[0].probability is None:
        _print_one_shape(console, answers[0])
        return
    header = ("GPU", "CPU", "Memory", "Share", "More fit", "By GPU alone", "On machines")
    rows = [
        (
            _gpu_text(row.shape),
            row.shape.cpu_units,
            row.shape.memory_units,
            percent(row.probability),
            "no limit" if row.count is None else row.count,
            row.by_gpu_alone,
            row.machines,
        )
        for row in answers
    ]
    console.print(table(header, rows))
    console.print()
    console.print("Each count is for that type alone, so the counts do not add up.")


def _print_one_shape(console: Console, answer: Headroom) -> None:
    job = answer.shape
    wants = [f"GPU {_gpu_text(job)}", f"CPU {job.cpu_units:,}", f"memory {job.memory_units:,}"]
    wants += [f"{name} {amount:,}" for name, amount in job.resources.items()]
    count = "any number of jobs" if answer.count is None else counted(answer.count, "more job")
    console.print(plain(f"Room for {count}, on {counted(answer.machines, 'machine')}", "bold"))
    console.print(plain(f"Shape: {', '.join(wants)}"))
    if (by_gpu := answer.by_gpu_alone) is not None and by_gpu != answer.count:
        console.print(f"The free GPU alone would take {by_gpu:,}.")
    if answer.excluded:
        excluded = counted(answer.excluded, "machine")
        console.print(f"GPU type, selector, taints or cordons exclude {excluded}.")
    if len(answer.by_gpu_type) > 1:
        rows = [(name or "(none)", count) for name, count in answer.by_gpu_type.items()]
        console.print()
        console.print(table(("GPU type", "More fit"), rows))


def _gpu_text(job: Job) -> str:
    if not job.gpu_count:
        return "none"
    units = job.gpu_units
    if isinstance(units, dict):
        size = " or ".join(f"{amount:,} of {name}" for name, amount in units.items())
    else:
        size = f"{units:,}"
    types = " or ".join(as_names(job.gpu_type))
    return f"{job.gpu_count} × {size}" + (f" ({types})" if types else "")
