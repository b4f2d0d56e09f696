"""Jobs counted in GPUs. A whole GPU is the largest slot of its type."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fragpack.checker import Cluster
from fragpack.model import Instance, Job, Quota
from fragpack.model.geometry import BUILT_IN_GEOMETRIES
from fragpack.model.jobs import ByGpuType, gpu_key
from fragpack.model.variants import as_first_wanted, as_given, service_of, submitted_id
from fragpack.operating.naming import gang_ids


def gpu_capacity(instance: Instance) -> int:
    return sum(sum(machine.gpu_slots) for machine in instance.machines)


class GpuScale:
    """Counts a job the same wherever it runs, so that any two plans compare."""

    def __init__(self, instance: Instance) -> None:
        self.units: dict[str | None, int] = {}
        """The units of a whole GPU, by type."""
        for machine in instance.machines:
            if size := max(machine.gpu_slots, default=0):
                self.units[machine.gpu_type] = max(size, self.units.get(machine.gpu_type, 0))
        cards = (machine.card for machine in instance.machines if any(machine.gpu_slots))
        wholes = {card: card.slot or self.units[card.gpu_type] for card in cards}
        self._wholes = ByGpuType(wholes.items(), (card.gpu_type for card in wholes))
        self.smallest = min(wholes.values(), default=0)
        """The fewest units that any job takes for each GPU that it counts as."""
        self._cut_cards = [card for card in wholes if card.geometry]
        self._geometries = (BUILT_IN_GEOMETRIES | instance.geometries).values()
        self._known: dict[object, float] = {}
        self._exact: dict[float, Fraction] = {}

    def of(self, job: Job) -> float:
        """Its slots, each as a share of the roomiest GPU that it accepts, and at most 1."""
        if (gpus := self._known.get(key := gpu_key(job))) is None:
            shares = [
                Fraction(job.units_on_card(card), size)
                for card, size in self._wholes.named_by(job)
                if job.accepts_card(card)
            ] or self._nominal_shares(job.profile)
            exact = job.gpu_count * min([Fraction(1), *shares])
            gpus = self._known[key] = float(exact)
            self._exact[gpus] = exact
        return gpus

    def _nominal_shares(self, profile: str | None) -> list[Fraction]:
        """For a profile that no card suits: its share in each geometry that has it."""
        return [
            Fraction(each.profiles[profile].size, each.slices)
            for each in self._geometries
            if profile is not None and profile in each.profiles
        ]

    def fewest_units(self, job: Job) -> int:
        """It takes no fewer GPU units, wherever it runs."""
        units = job.gpu_units
        if job.profile:
            units = min(filter(None, map(job.units_on_card, self._cut_cards)), default=0)
        return job.gpu_count * (min(units.values()) if isinstance(units, dict) else units)

    def size_under(self, quota: Quota) -> int | None:
        """The units of a whole GPU, if that is the same on all the types that the quota covers."""
        sizes = {size for name, size in self.units.items() if quota.covers(name)}
        return sizes.pop() if len(sizes) == 1 else None

    def step(self, sums: Iterable[Iterable[float]]) -> Fraction:
        """The most GPUs of which each of these sums of results of `of` is a whole multiple."""
        exact = [sum((self._exact[count] for count in counts), Fraction()) for counts in sums]
        numerator = math.gcd(*(each.numerator for each in exact))
        return Fraction(numerator, math.lcm(*(each.denominator for each in exact)))

    def total(self, jobs: Iterable[Job]) -> float:
        """Over all machines: a job with shapes that is on none may still span several."""
        return round(math.fsum(self.of(job) * job.machine_count for job in jobs), 9)

    def stranded(self, cluster: Cluster, fragmentation: float) -> float:
        """The cluster's estimate, which is `fragmentation` units, in GPUs."""
        if len(set(self.units.values())) < 2:
            return fragmentation / max(self.units.values(), default=1)
        lost, machines = cluster.fragmentation(), cluster.instance.machines
        return math.fsum(lost[m.id] / self.units.get(m.gpu_type, 1) for m in machines)


_Key = TypeVar("_Key")


def count_submissions(numbers: NDArray[np.int64]) -> int:
    """How many jobs these rows stand for. The rows of one job share a number."""
    # `np.unique` hashes, which takes a third of a long replay's time.
    return int(np.count_nonzero(np.diff(np.sort(numbers)))) + 1 if len(numbers) else 0


class JobTable(NamedTuple):
    jobs: Sequence[Job]
    gpus: NDArray[np.float64]
    on_cluster: NDArray[np.bool_]
    submission: NDArray[np.int64]
    """A number that the members of a gang share."""

    @classmethod
    def of(cls, jobs: Sequence[Job], cluster: Cluster, scale: GpuScale) -> "JobTable":
        gpus = np.fromiter(map(scale.of, jobs), float)
        gangs = {name: -1 - at for at, name in enumerate(gang_ids(cluster.instance))}
        submission = np.arange(len(jobs))
        if gangs:
            submission[:] = [gangs.get(job.group or "", at) for at, job in enumerate(jobs)]
        return cls(
            jobs, gpus, np.array([job.id in cluster.spots for job in jobs], bool), submission
        )

    def as_submitted(self, scale: GpuScale) -> "JobTable":
        """Of a batch with its choices made: a job is one row, in its first shape, whatever it got.

        Replicas are left out, as the plan decides how many there are.
        """
        owners = {
            submitted_id(job): row for row, job in enumerate(self.jobs) if not service_of(job)
        }
        table = self.take(list(owners.values()))
        jobs = [as_first_wanted(job) for job in as_given(list(table.jobs))]
        gpus = np.array([scale.of(job) * job.machine_count for job in jobs], float)
        return table._replace(jobs=jobs, gpus=gpus)

    def take(self, rows: list[int]) -> "JobTable":
        at = np.array(rows, np.int64)
        return JobTable(
            [self.jobs[row] for row in rows],
            self.gpus[at],
            self.on_cluster[at],
            self.submission[at],
        )

    def split(self, keys_of: Callable[[Job], Iterable[_Key]]) -> defaultdict[_Key, "JobTable"]:
        """The jobs of each key. Any other key has none."""
        rows = defaultdict(list)
        for row, job in enumerate(self.jobs):
            for key in keys_of(job):
                rows[key].append(row)
        return defaultdict(lambda: self.take([]), {key: self.take(rows[key]) for key in rows})

    def gpus_of(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> float:
        return round(math.fsum(self.gpus[chosen].tolist()), 9)
