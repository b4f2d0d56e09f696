"""The cluster map's data, as compact JSON for the page's script."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import takewhile
from string import digits
from typing import Any

from fragpack.checker.choices import ChoicesMade
from fragpack.model import Instance, Job, Machine, Plan, Unplaced
from fragpack.model.jobs import GpuSizes
from fragpack.model.phrases import Phrases
from fragpack.model.plan import Shortfall
from fragpack.model.quotas import QuotaTree
from fragpack.model.units import Dimension
from fragpack.model.variants import Variant, service_of, shape_of, submitted_id, throughput_of
from fragpack.operating.teams import teams_of
from fragpack.report.content.plans import reason_text
from fragpack.report.formatting import printable
from fragpack.report.html.job_tables import topology_labels
from fragpack.report.occupancy import STATE_NAMES, MachineUse, occupancy
from fragpack.wording import number

_STATES = {state: at for at, state in enumerate(STATE_NAMES)}
_NAMES_BEFORE = STATE_NAMES | {"moved": "to be moved", "evicted": "to be evicted"}
# About what fits under a machine. Names that start alike for this long are one family.
_LABEL_LENGTH = 8
_DIMENSIONS: tuple[Dimension, ...] = ("cpu", "memory", "gpu")


def map_data(
    instance: Instance,
    states: Mapping[str, Plan | None],
    shown: str,
    *,
    before: Instance | None = None,
    owned: int | None = None,
) -> dict[str, Any]:
    """One view for each state of the cluster. Views name jobs by their place in `jobs`.

    The state without a plan is that of `before`, if its cordons differ. Machines after the first
    `owned` are bought.
    """
    jobs, indices = _jobs_of_views(instance, states.values())
    machines = instance.machines
    short = short_names(printable(machine.id) for machine in machines)
    labels = sorted({name for machine in machines for name in machine.labels})
    topology = topology_labels(instance)
    has_rules = any(job.group for job in jobs) or instance.groups or instance.services
    phrases = Phrases(instance.units)
    return {
        "scales": {dimension: _scales(phrases, dimension) for dimension in _DIMENSIONS},
        "jobs": [
            [printable(job.id), job.cpu_units, job.memory_units, *_notes(job, phrases)]
            for job in jobs
        ],
        "tags": _tags(instance, jobs),
        "quotas": _quota_paths(instance, jobs),
        "owned": len(machines) if owned is None else owned,
        "machines": [_machine(machine, short, phrases) for machine in machines],
        "labels": [_column(name, [m.labels.get(name) for m in machines]) for name in labels],
        "grouped_by": labels.index(topology[0]) if topology and has_rules else None,
        "views": [
            {"name": printable(name)}
            | _view(instance if plan else before or instance, plan, states[shown], index)
            for (name, plan), index in zip(states.items(), indices, strict=True)
        ],
        "shown": list(states).index(shown),
    }


def _jobs_of_views(
    instance: Instance, plans: Collection[Plan | None]
) -> tuple[list[Job], list[dict[str, int]]]:
    """The jobs of all views, and for each view the places of its own in that list.

    Plans differ in their shapes and replicas, so one id may stand for unlike jobs.
    """
    if not instance.has_choices:
        jobs = [*instance.running, *instance.jobs]
        return jobs, [{job.id: at for at, job in enumerate(jobs)}] * len(plans)
    known: dict[Hashable, tuple[int, Job]] = {}

    def place(job: Job) -> int:
        return known.setdefault((job.id, submitted_id(job), shape_of(job)), (len(known), job))[0]

    batches = (ChoicesMade(instance, plan.placements if plan else ()).instance for plan in plans)
    indices = [{job.id: place(job) for job in (*each.running, *each.jobs)} for each in batches]
    return [job for _, job in known.values()], indices


def _scales(phrases: Phrases, dimension: Dimension) -> list[dict[str, Any]]:
    return [
        {"unit": unit, "size": numerator / denominator, "decimals": decimals}
        for unit, numerator, denominator, decimals in phrases.scales(dimension)
    ]


def _notes(job: Job, phrases: Phrases) -> list[str]:
    notes = [f"shape {job.shape}"] if isinstance(job, Variant) else []
    if throughput := throughput_of(job):
        notes.append(f"serves {number(throughput)}")
    if job.gpu_memory:
        notes.append(phrases.card_memory(job.gpu_memory))
    if job.min_gpu_memory:
        notes.append(phrases.least_card(job.min_gpu_memory))
    return notes


def _machine(machine: Machine, short: Mapping[str, str], phrases: Phrases) -> dict[str, Any]:
    name = printable(machine.id)
    extras = {"short": short[name]} if name in short else {}
    if machine.gpu_memory:
        extras["cards"] = f"cards of {phrases.card_sizes(machine.gpu_memory)[0]}"
    if machine.geometry:
        extras["cut"] = f"cut as {printable(machine.geometry)}"
    return {
        "id": name,
        "type": printable(machine.gpu_type or ("GPU" if machine.gpu_slots else "no GPU")),
        "sizes": machine.gpu_slots,
        "cpu": machine.cpu_units,
        "memory": machine.memory_units,
    } | extras


def _tags(instance: Instance, jobs: Sequence[Job]) -> list[dict[str, Any]]:
    """What jobs can be coloured by, each with its values in the order of the legend."""
    gpu_size = GpuSizes(instance.machines)

    def largest_first(name: str, cells: list[str | None]) -> dict[str, Any]:
        sizes: Counter[str | None] = Counter()
        for job, cell in zip(jobs, cells, strict=True):
            sizes[cell] += gpu_size(job)
        return _column(name, cells, (cell for cell, _ in sizes.most_common()))

    team_of, ranks = teams_of(instance), sorted({job.rank for job in jobs}, reverse=True)
    columns = [
        largest_first("team", list(map(team_of, jobs))),
        _column("rank", [str(job.rank) for job in jobs if len(ranks) > 1], map(str, ranks)),
        largest_first("gang", [job.group for job in jobs]),
    ]
    if any(job.profile for job in jobs):
        columns.append(largest_first("profile", [job.profile for job in jobs]))
    if instance.services:
        columns.append(largest_first("service", list(map(service_of, jobs))))
    return [column for column in columns if column["values"] and column["rows"]]


def _quota_paths(instance: Instance, jobs: Sequence[Job]) -> dict[str, Any]:
    """A column of all the quotas that each job counts against."""
    tree = QuotaTree(instance.quotas)
    places: dict[tuple[str, ...], int] = {}
    rows = [places.setdefault(tuple(tree.ids_of(job)), len(places)) for job in jobs]
    return {"values": [list(map(printable, ids)) for ids in places], "rows": rows}


def _column(
    name: str, cells: Sequence[str | None], order: Iterable[str | None] | None = None
) -> dict[str, Any]:
    """Each distinct value once, and for each row its place in that list, or -1."""
    values = [value for value in dict.fromkeys(order or cells) if value is not None]
    places: dict[str | None, int] = {value: at for at, value in enumerate(values)}
    rows = [places.get(cell, -1) for cell in cells]
    return {"name": printable(name), "values": list(map(printable, values)), "rows": rows}


def _view(
    instance: Instance, plan: Plan | None, shown_plan: Plan | None, index: Mapping[str, int]
) -> dict[str, Any]:
    """Without a plan, the cluster as it stands, marked with what `shown_plan` will do to it."""
    fates = {}
    if plan is None and shown_plan is not None:
        fates = {move.job: "moved" for move in shown_plan.moves}
        fates |= {eviction.job: "evicted" for eviction in shown_plan.evictions}
    return {
        "states": _NAMES_BEFORE if plan is None else STATE_NAMES,
        "machines": [_machine_view(row, fates, index) for row in occupancy(instance, plan)],
        "absent": [
            [state, printable(sentence), [index[job] for job in jobs]]
            for (state, sentence), jobs in _absent(instance, plan).items()
        ],
        "short": [
            [printable(row.service), printable(_with_cause("is short", row))]
            for row in (plan.shortfalls if plan else ())
        ],
    }


def _machine_view(
    row: MachineUse, fates: Mapping[str, str], index: Mapping[str, int]
) -> dict[str, Any]:
    card = row.machine.card
    view: dict[str, Any] = {
        "tenants": [
            [index[job.id], _STATES[fates.get(job.id, state)], job.units_on_card(card), slots]
            + ([starts, row.size_of(job)] if starts else [])
            for job, state, slots, starts in row.hosted_jobs
        ],
        "lost": [float(f"{fill.lost:.4g}") or 0 for fill in row.slots],
    }
    if not row.machine.schedulable:
        view["cordoned"] = True
    if row.lost_slices:
        view["slices"] = [[round(share, 2) or 0 for share in each] for each in row.lost_slices]
    return view


def _absent(instance: Instance, plan: Plan | None) -> dict[tuple[str, str], list[str]]:
    """The jobs that are on no machine, by their state and the sentence that explains it."""
    if plan is None:
        return {("waiting", "is still waiting in this view"): [job.id for job in instance.jobs]}
    absent = defaultdict(list)
    for row in plan.unplaced:
        absent["unplaced", _with_cause("is unplaced", row)].append(row.job)
    homes = {job.id: job.machine for job in instance.running}
    for eviction in plan.evictions:
        takers = ", ".join(eviction.makes_room_for)
        purpose = f", to make room for {takers}" if takers else ""
        absent["evicted", f"is evicted from {homes[eviction.job]}{purpose}"].append(eviction.job)
    return absent


def _with_cause(state: str, row: Unplaced | Shortfall) -> str:
    return f"{state} ({reason_text(row.reason)})" + (f": {row.detail}" if row.detail else "")


def short_names(names: Iterable[str]) -> dict[str, str]:
    """For long names, the part that differs from similar ones, such as "…0019". All differ."""
    long = [name for name in names if len(name) > _LABEL_LENGTH]
    labels = dict(zip(long, _without_shared_end(long), strict=True))
    by_start = defaultdict(list)
    for name, label in labels.items():
        by_start[label[:_LABEL_LENGTH]].append(name)
    families = {family: members for family, members in by_start.items() if len(members) > 1}
    for family, members in families.items():
        start = _shared_length([labels[name] for name in members])
        lead = f"{family}…" if len(families) > 1 else "…"
        if start > len(lead):
            rests = _without_shared_end([labels[name][start:] for name in members])
            labels |= {name: lead + rest for name, rest in zip(members, rests, strict=True)}
    return {name: label for name, label in labels.items() if label != name}


def _without_shared_end(names: Sequence[str]) -> Sequence[str]:
    end = _shared_length([name[::-1] for name in names]) if len(names) > 1 else 0
    return [f"{name[:-end]}…" for name in names] if end > 1 else names


def _shared_length(names: Sequence[str]) -> int:
    """How many first letters all have in common, without cutting into a number."""
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return len("".join(letters[0] for letters in alike).rstrip(digits))
