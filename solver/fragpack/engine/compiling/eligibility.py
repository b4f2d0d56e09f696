"""Which machines each job may use. Machines are indexed by label, so no pair is tried in vain."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

import numpy as np

from fragpack.engine.compiling.tables import first_places, ints, numbered, starts
from fragpack.model import Job, Machine
from fragpack.model.jobs import as_names
from fragpack.model.room import excluding_rule
from fragpack_heuristics.arrays import Ints
from fragpack_heuristics.rules import Eligibility


def restriction_key(job: Job) -> Hashable:
    """Jobs with equal keys may use the same machines."""
    mapped = isinstance(job.gpu_units, dict)
    if not (job.selector or job.tolerations or job.gpu_type or job.withheld or mapped):
        return None
    return (
        as_names(job.gpu_type or None),
        tuple(sorted(job.gpu_units)) if isinstance(job.gpu_units, dict) else None,
        tuple([(label, as_names(allowed)) for label, allowed in job.selector.items()]),
        as_names(job.tolerations),
        job.withheld is None,
    )


def compile_eligibility(
    examples: Sequence[Job], machines: Sequence[Machine], gpu_kind: Ints
) -> tuple[Ints, Eligibility]:
    """Each machine's profile, and the profiles that are open to each of these jobs."""
    asked: dict[str, set[str]] = defaultdict(set)
    for job in examples:
        for label, allowed in job.selector.items():
            asked[label].update(as_names(allowed))

    def profile_key(
        machine: Machine, kind: int
    ) -> tuple[int, bool, tuple[str, ...], list[tuple[str, str]]]:
        labels = sorted(
            pair for pair in machine.labels.items() if pair[1] in asked.get(pair[0], ())
        )
        return kind, machine.schedulable, as_names(machine.taints), labels

    # In this order, the profiles of one GPU kind and one set of taints are a range.
    keys = [(*key[:3], tuple(key[3])) for key in map(profile_key, machines, gpu_kind.tolist())]
    number = {key: at for at, key in enumerate(sorted(set(keys)))}
    profile = ints(number[key] for key in keys)
    index = _ProfileIndex(
        [machines[at] for at in first_places(profile)], [key[3] for key in number]
    )
    edges = [_edges(index.open_to(job)) for job in examples]
    return profile, Eligibility(len(number), starts(edges), ints(chain.from_iterable(edges)))


class _ProfileIndex:
    def __init__(self, machines: list[Machine], labels: list[tuple[tuple[str, str], ...]]) -> None:
        self._machines = machines
        self._with_label: dict[tuple[str, str], list[int]] = defaultdict(list)
        for profile, pairs in enumerate(labels):
            for pair in pairs:
                self._with_label[pair].append(profile)
        plain, _ = numbered((m.gpu_type, m.schedulable, *sorted(m.taints)) for m in machines)
        self._plain = np.split(np.arange(len(machines)), np.flatnonzero(np.diff(plain)) + 1)

    def open_to(self, job: Job) -> Iterable[int]:
        """The profiles, ascending."""
        if job.withheld or not self._machines:
            return ()
        if not job.selector:
            runs = (run for run in self._plain if not excluding_rule(job, self._machines[run[0]]))
            return chain.from_iterable(run.tolist() for run in runs)
        matches = [
            [at for value in as_names(allowed) for at in self._with_label.get((label, value), ())]
            for label, allowed in job.selector.items()
        ]
        return [
            at
            for at in sorted(min(matches, key=len))
            if not excluding_rule(job, self._machines[at])
        ]


def _edges(profiles: Iterable[int]) -> list[int]:
    edges: list[int] = []
    for profile in profiles:
        if edges and edges[-1] == profile:
            edges[-1] += 1
        else:
            edges += (profile, profile + 1)
    return edges
