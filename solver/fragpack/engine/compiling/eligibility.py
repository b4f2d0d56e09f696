"""Which machines each job may use. Machines are indexed by label, so no pair is tried in vain."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain
from typing import NamedTuple

from fragpack.model import Job, Machine
from fragpack.model.jobs import ByGpuType, as_names
from fragpack.model.room import end_from, excluding_rule
from fragpack_heuristics.arrays import Ints, first_places, ints, numbered, starts
from fragpack_heuristics.rules import Eligibility

_Selector = tuple[tuple[str, tuple[str, ...]], ...]


class _Profile(NamedTuple):
    """In this order, the profiles that differ only in their labels are a range."""

    gpu_kind: int
    schedulable: bool
    taints: tuple[str, ...]
    closures: tuple[tuple[float, str], ...]
    """The start and the name of each that is not over."""
    mig_profiles: tuple[str, ...]
    labels: tuple[tuple[str, str], ...]
    """Those that some selector asks for."""


def compile_eligibility(
    jobs: Sequence[Job], machines: Sequence[Machine], gpu_kind: Ints, now: float
) -> tuple[Ints, Ints, Eligibility]:
    """Each job's restriction, each machine's profile, and which of those allow which."""
    has_cuts = any(machine.geometry for machine in machines)
    plain_keys = [_plain_key(job, has_cuts) for job in jobs]
    if closing := sorted({start for machine in machines for start, _ in _closures(machine, now)}):
        reached = [bisect_left(closing, end_from(job, now)) for job in jobs]
        plain_keys = list(zip(plain_keys, reached, strict=True))
    selectors = [_selector(job) if job.selector else () for job in jobs]
    restriction, keys = numbered(list(zip(plain_keys, selectors, strict=True)))
    asked: dict[str, set[str]] = defaultdict(set)
    for _, selector in keys:
        for label, values in selector:
            asked[label].update(values)

    def profile_of(machine: Machine, kind: int) -> _Profile:
        labels = [pair for pair in machine.labels.items() if pair[1] in asked.get(pair[0], ())]
        return _Profile(
            kind,
            machine.schedulable,
            as_names(machine.taints),
            _closures(machine, now),
            machine.offered_profiles,
            tuple(sorted(labels)),
        )

    of_machine = list(map(profile_of, machines, gpu_kind.tolist()))
    number = {each: at for at, each in enumerate(sorted(set(of_machine)))}
    profile = ints(number[each] for each in of_machine)
    examples_of_profiles = [machines[at] for at in first_places(profile).tolist()]
    index = _ProfileIndex(list(number), examples_of_profiles, now)
    examples = first_places(restriction).tolist()
    edges = [index.edges(jobs[at], *key) for at, key in zip(examples, keys, strict=True)]
    eligibility = Eligibility(len(number), starts(edges), ints(chain.from_iterable(edges)))
    return restriction, profile, eligibility


def _closures(machine: Machine, now: float) -> tuple[tuple[float, str], ...]:
    return tuple([(each.span[0], each.name) for each in machine.closures if each.span[1] > now])


def _plain_key(job: Job, has_cuts: bool) -> Hashable:
    """Jobs with equal keys may use the same machines, but for their selectors."""
    mapped = tuple(job.gpu_units) if isinstance(job.gpu_units, dict) else None
    memory = job.card_memory_needed if job.gpu_memory or job.min_gpu_memory else 0
    cut = job.profile or (has_cuts and job.gpu_count > 0)
    if not (job.tolerations or job.gpu_type or job.withheld or mapped or memory or cut):
        return None
    types, tolerations = as_names(job.gpu_type or None), as_names(job.tolerations)
    return types, mapped, memory, cut, tolerations, job.withheld is None


def _selector(job: Job) -> _Selector:
    return tuple([(label, as_names(allowed)) for label, allowed in job.selector.items()])


class _ProfileIndex:
    def __init__(self, profiles: list[_Profile], examples: list[Machine], now: float) -> None:
        self._now = now
        self._with_label: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for at, profile in enumerate(profiles):
            for label, value in profile.labels:
                self._with_label[label][value].append(at)
        range_of, _ = numbered(profile[:-1] for profile in profiles)
        self._range_of, self._labels = range_of.tolist(), [dict(each.labels) for each in profiles]
        self._range_starts = [*first_places(range_of).tolist(), len(profiles)]
        examples = [examples[at] for at in self._range_starts[:-1]]
        self._ranges = ByGpuType(enumerate(examples), (each.gpu_type for each in examples))
        self._open_ranges: dict[Hashable, set[int]] = {}

    def edges(self, job: Job, plain_key: Hashable, selector: _Selector) -> list[int]:
        """The job's row of `Eligibility.edges`."""
        if (allowed := self._open_ranges.get(plain_key)) is None:
            plain = job.model_copy(update={"selector": {}})
            named = () if job.withheld else self._ranges.named_by(job)
            allowed = {at for at, each in named if not excluding_rule(plain, each, self._now)}
            self._open_ranges[plain_key] = allowed
        bounds = self._range_starts
        if selector:
            ranges = [
                (at, at + 1) for at in self._matching(selector) if self._range_of[at] in allowed
            ]
        else:
            ranges = [(bounds[at], bounds[at + 1]) for at in sorted(allowed)]
        edges: list[int] = []
        for first, end in ranges:
            if edges and edges[-1] == first:
                edges[-1] = end
            else:
                edges += (first, end)
        return edges

    def _matching(self, selector: _Selector) -> list[int]:
        """The profiles of the label that has fewest, less those that another label rules out."""
        (label, values), *others = sorted(selector, key=self._count) if selector[1:] else selector
        with_value = self._with_label[label]
        found = sorted([at for value in values for at in with_value.get(value, ())])
        for label, values in others:
            allowed = set(values)
            found = [at for at in found if self._labels[at].get(label) in allowed]
        return found

    def _count(self, term: tuple[str, tuple[str, ...]]) -> int:
        return sum(len(self._with_label[term[0]].get(value, ())) for value in term[1])
