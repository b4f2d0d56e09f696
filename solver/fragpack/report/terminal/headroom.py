"""How many more jobs would fit, printed for people."""

from collections.abc import Sequence

from rich.console import Console

from fragpack.model import Job
from fragpack.model.jobs import as_names
from fragpack.operating.capacity import Headroom
from fragpack.report.formatting import percent
from fragpack.report.terminal.console import plain, table
from fragpack.wording import counted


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
    wants += [f"on each of {job.machine_count:,} machines"] * (job.machine_count > 1)
    wants += [f"within one {job.same_label}"] if job.same_label else []
    wants += [f"in segments of {job.segment.size:,} by {job.segment.label}"] if job.segment else []
    wants += [f"under quota {name}" for name in job.quotas]
    count = "any number of jobs" if answer.count is None else counted(answer.count, "more job")
    machines = counted(answer.machines, "machine")
    limited = job.machine_count > 1 or answer.without_quotas not in (None, answer.count)
    where = f"; there is room for its demand on {machines}" if limited else f", on {machines}"
    console.print(plain(f"Room for {count}{where}", "bold"))
    console.print(plain(f"Shape: {', '.join(wants)}"))
    room = answer.count if answer.without_quotas is None else answer.without_quotas
    if room != answer.count:
        console.print(f"Its quotas set that limit; without them {room:,} would fit.")
    if (by_gpu := answer.by_gpu_alone) is not None and by_gpu != room:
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
