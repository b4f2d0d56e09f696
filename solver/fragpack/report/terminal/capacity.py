"""A cluster's free GPU, printed for people: where it is lost, and how many more jobs fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console

from fragpack.engine.explanations.slices import cause_texts
from fragpack.model import Job
from fragpack.model.jobs import as_names
from fragpack.model.phrases import Phrases
from fragpack.model.units import Units
from fragpack.operating.inspection import CAUSES, Inspection, Loss
from fragpack.report.content.slices import slices_listing
from fragpack.report.formatting import percent
from fragpack.report.terminal.console import Cell, plain, print_blocks, table
from fragpack.wording import counted, listed

if TYPE_CHECKING:  # It imports the engine, which would slow the start of `inspect`.
    from fragpack.operating.capacity import Headroom


def print_inspection(console: Console, inspection: Inspection, top: int) -> None:
    total = inspection.total
    if not total.machines:
        console.print("The cluster has no GPUs.")
        return
    phrases = Phrases(inspection.units)
    # Tenths of a unit are noise, unless a whole GPU is only a few units.
    digits = 0 if total.capacity >= 100 * total.machines else 2

    def figure(units: float) -> str:
        return phrases.amount("gpu", units).figure

    free = f"{phrases.part_of('gpu', total.free, total.capacity)} are free"
    if not total.lost:
        console.print(plain(f"{free}, and the workload types lose none of them.", "bold"))
    else:
        unusable = figure(round(total.lost, digits) or total.lost)
        lost = f"{unusable} of them ({percent(total.lost / total.free)})"
        console.print(plain(f"{free}; the next job is expected to find {lost} unusable.", "bold"))
    if closed := [loss.name for loss in inspection.machines if loss.cordoned]:
        where = f"{counted(len(closed), 'cordoned machine')} ({listed(closed)})"
        part = f"{figure(total.cordoned)} of the free {'GPUs' if phrases.knows('gpu') else 'units'}"
        console.print(plain(f"{part} are on {where}: no job can go there."))
    causes = [cause for cause in CAUSES if total.causes[cause]]
    # `capitalize` would turn "GPU" into "Gpu".
    titles = ["Free GPUs" if phrases.knows("gpu") else "Free", "Lost"]
    titles += [CAUSES[cause][0].upper() + CAUSES[cause][1:] for cause in causes]

    def figures(loss: Loss) -> list[Cell]:
        amounts = [loss.free, loss.lost, *(loss.causes[cause] for cause in causes)]
        return [figure(round(amount, digits)) for amount in amounts]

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
    print_blocks(console, slices_listing(inspection.slices))


def print_headroom(
    console: Console, answers: Sequence["Headroom"], units: Units, noun: str = "job"
) -> None:
    phrases = Phrases(units)
    if not answers:
        console.print("There are no workload types; give a shape, such as --gpu-count 1.")
        return
    if answers[0].probability is None:
        for at, answer in enumerate(answers):
            if at:
                console.print()
            _print_one_shape(console, answer, phrases, noun)
        if len(answers) > 1:
            console.print()
            console.print("Each count is for that shape alone, so the counts do not add up.")
    else:
        _print_workload_types(console, answers, phrases)
    if old := answers[0].reserved_for:
        kept = f"This includes room that the plan keeps for {listed(old)}"
        console.print(plain(f"{kept}; a job of no higher rank may use it only if it ends in time."))


def _print_workload_types(
    console: Console, answers: Sequence["Headroom"], phrases: Phrases
) -> None:
    header = ("GPU", "CPU", "Memory", "Share", "More fit", "By GPU alone", "On machines")
    rows = [
        (
            _gpu_text(row.shape, phrases) if row.shape.gpu_count else "none",
            str(phrases.amount("cpu", row.shape.cpu_units)),
            str(phrases.amount("memory", row.shape.memory_units)),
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
    # Types may share a profile, and differ in what else they ask for.
    surveys = {row.slices.model_dump_json(): row.slices for row in answers if row.slices}
    blocked = [each for each in surveys.values() if each.misaligned or each.not_offered]
    print_blocks(console, slices_listing(blocked))


def _print_one_shape(console: Console, answer: "Headroom", phrases: Phrases, noun: str) -> None:
    job = answer.shape
    wants = _demand_texts(job, phrases)
    wants += [f"{name} {amount:,}" for name, amount in job.resources.items()]
    if job.machine_count > 1:
        wants.append(f"on each of {job.machine_count:,} machines")
    if job.same_label:
        wants.append(f"within one {job.same_label}")
    if job.segment:
        wants.append(f"in segments of {job.segment.size:,} by {job.segment.label}")
    wants += [f"under quota {name}" for name in job.quotas]
    count = (
        f"any number of {noun}s" if answer.count is None else counted(answer.count, f"more {noun}")
    )
    machines = counted(answer.machines, "machine")
    limited = job.machine_count > 1 or answer.without_quotas not in (None, answer.count)
    where = f"; there is room for its demand on {machines}" if limited else f", on {machines}"
    console.print(plain(f"Room for {count}{where}", "bold"))
    title = "Shape" if answer.shape_number is None else f"Shape {answer.shape_number}"
    console.print(plain(f"{title}: {', '.join(wants)}"))
    room = answer.count if answer.without_quotas is None else answer.without_quotas
    if room != answer.count:
        console.print(f"Its quotas set that limit; without them {room:,} would fit.")
    if (by_gpu := answer.by_gpu_alone) is not None and by_gpu != room:
        console.print(f"The free GPU alone would take {by_gpu:,}.")
    for text in cause_texts(answer.slices) if answer.slices else ():
        console.print(plain(f"{text}."))
    if answer.excluded_by_cuts:
        closed = counted(answer.excluded_by_cuts, "machine")
        lacking = f"The profile is not offered on {closed}."
        console.print(lacking if job.profile else f"Cards are cut on {closed}: try --profile.")
    if others := answer.excluded - answer.excluded_by_cuts:
        excluded = counted(others, "machine")
        cards = "card memory, " if job.card_memory_needed else ""
        console.print(f"GPU type, {cards}selector, taints or cordons exclude {excluded}.")
    if len(answer.by_gpu_type) > 1:
        rows = [(name or "(none)", count) for name, count in answer.by_gpu_type.items()]
        console.print()
        console.print(table(("GPU type", "More fit"), rows))


def _demand_texts(job: Job, phrases: Phrases) -> list[str]:
    """A bare figure comes after what it is of, as in "CPU 16"."""
    gpu = _gpu_text(job, phrases)
    texts = [f"GPU {gpu}" if job.gpu_units and not phrases.knows("gpu") else gpu]
    cpu, memory = phrases.amount("cpu", job.cpu_units), phrases.amount("memory", job.memory_units)
    if job.cpu_units:
        texts.append(str(cpu) if cpu.unit else f"CPU {cpu}")
    if job.memory_units:
        texts.append(f"{memory} of memory" if memory.unit else f"memory {memory}")
    return texts


def _gpu_text(job: Job, phrases: Phrases) -> str:
    text = phrases.gpu_demand(job)
    if job.gpu_units and not phrases.knows("gpu"):
        memory = f" with {phrases.card_memory(job.gpu_memory)}" if job.gpu_memory else ""
        text = f"{job.gpu_count} × {phrases.gpu_shares(job)}{memory}"
    cards = [" or ".join(as_names(job.gpu_type))] if job.gpu_type else []
    if job.min_gpu_memory:
        cards.append(phrases.least_card(job.min_gpu_memory))
    return text + (f" ({', '.join(cards)})" if cards else "")
