"""Between the jobs of an expanded instance, by their numbers, and the rows of a plan."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from fragpack.model import Job, Placement
from fragpack.model.variants import Variant, replica_ids, shape_of
from fragpack_heuristics.cuts import slots_and_starts


class JobNames:
    """A replica has no id until it is placed."""

    def __init__(self, jobs: Sequence[Job], others: Sequence[Job] = ()) -> None:
        """`others` are the instance's further jobs, whose ids are taken too."""
        self._jobs, self._others = jobs, others
        self._replicas: dict[int, str] = {}
        self._unused: dict[str, Iterator[str]] = {}

    def id_of(self, job: int) -> str:
        record = self._jobs[job]
        if not (isinstance(record, Variant) and (service := record.service)):
            return record.id
        if job not in self._replicas:
            unused = self._unused.setdefault(service, replica_ids(service, self._taken))
            self._name(job, next(unused))
        return self._replicas[job]

    def row(self, job: int, machine: str, positions: list[int]) -> dict[str, object]:
        """The fields of its placement."""
        record = self._jobs[job]
        row: dict[str, object] = {"job": record.id, "machine": machine, "slots": positions}
        if record.profile:
            row["slots"], row["starts"] = slots_and_starts(positions)
        if isinstance(record, Variant):
            row |= {"job": self.id_of(job), "shape": record.shape, "service": record.service}
        return row

    def job_of(self, row: Placement) -> int:
        """For a row of a legal plan."""
        if row.service and (row.job, row.shape or 0) not in self._index:
            alike = self._alike[row.service, row.shape or 0]
            self._name(next(job for job in alike if job not in self._replicas), row.job)
        return self._index[row.job, row.shape or 0]

    def _name(self, job: int, id: str) -> None:
        self._replicas[job] = id
        self._taken.add(id)
        self._index[id, shape_of(self._jobs[job])] = job

    @cached_property
    def _taken(self) -> set[str]:
        owners = (job.of.id for job in self._jobs if isinstance(job, Variant))
        return {job.id for job in (*self._jobs, *self._others)}.union(owners)

    @cached_property
    def _index(self) -> dict[tuple[str, int], int]:
        return {(job.id, shape_of(job)): at for at, job in reversed(list(enumerate(self._jobs)))}

    @cached_property
    def _alike(self) -> dict[tuple[str | None, int], Iterator[int]]:
        """Per service and shape, its replicas."""
        found = defaultdict(list)
        for at, job in enumerate(self._jobs):
            if isinstance(job, Variant):
                found[job.service, job.shape].append(at)
        return {key: iter(jobs) for key, jobs in found.items()}
