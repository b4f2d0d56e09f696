"""Shapes and services: the plain jobs that a plan makes of them, and what a service is short of."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fragpack.model import Instance, Job, Machine, Placement, Service
from fragpack.model.instance import without_variants
from fragpack.model.variants import (
    Variant,
    ids_in_use,
    in_shape,
    members_of,
    owners_by_id,
)

# A smaller share of a service's demand is rounding.
NO_SHARE = 1e-12


class ChoicesMade:
    """`instance` has each job in the shape that the rows name, and the replicas that they add.

    A job that is left out stays one job, in its first shape.
    """

    def __init__(self, given: Instance, rows: Sequence[Placement]) -> None:
        self.instance = given = without_variants(given)
        self.faults: list[str] = []
        shaped = owners_by_id(given.jobs)
        self._named: dict[str, set[int]] = defaultdict(set)
        for row in rows:
            if row.job in shaped and not row.service:
                self._named[shaped[row.job].id].add(row.shape or 0)
            elif row.shape and not row.service:
                self.faults.append(f"job {row.job!r} has no shapes, but is in shape {row.shape}")
        replicas = [row for row in rows if row.service]
        if shaped or replicas:
            self._groups = list(given.groups)
            jobs = [each for job in given.jobs for each in self._as_placed(job)]
            jobs += self._replicas(given, replicas)
            self.instance = given.model_copy(update={"jobs": jobs, "groups": self._groups})

    def _as_placed(self, job: Job) -> Sequence[Job]:
        if not job.shapes:
            return [job]
        if job.id not in self._named:
            return [in_shape(job, 0)]
        if len(shapes := self._named[job.id]) > 1:
            self.faults.append(f"the members of job {job.id!r} differ in shape")
        groups, members = members_of(self._in_shape(job, min(shapes), "job"))
        self._groups += groups
        return members

    def _replicas(self, given: Instance, rows: Sequence[Placement]) -> Iterator[Job]:
        services = {service.id: service for service in given.services}
        taken = ids_in_use([*given.jobs, *given.running]) | services.keys() if rows else set()
        examples: dict[tuple[str, int], Variant] = {}
        for row in rows:
            if (service := services.get(row.service or "")) is None:
                self.faults.append(f"replica {row.job!r} is of unknown service {row.service!r}")
            elif row.job in taken:
                self.faults.append(f"replica {row.job!r} has an id that is taken")
            else:
                taken.add(row.job)
                if (key := (service.id, row.shape or 0)) not in examples:
                    examples[key] = self._in_shape(service, key[1], "service")
                yield examples[key].model_copy(update={"id": row.job})

    def _in_shape(self, owner: Job | Service, shape: int, noun: str) -> Variant:
        if not 0 <= shape < (count := len(owner.shapes or ())):
            self.faults.append(f"{noun} {owner.id!r} has no shape {shape}: it has {count}, from 0")
        return in_shape(owner, shape if 0 <= shape < count else 0)


class Replica(NamedTuple):
    job: Job
    throughput: float
    machine: Machine


class Supply:
    """What a service's replicas serve, in all and by the values of its `survive` label."""

    def __init__(self, service: Service, replicas: Sequence[Replica]) -> None:
        self.service, self.replicas = service, replicas
        parts = defaultdict(list)
        for replica in replicas:
            parts[self.value_of(replica)].append(replica.throughput)
        self.by_value = {value: math.fsum(each) for value, each in parts.items()}
        self.throughput = math.fsum(self.by_value.values())
        self._best_supplied = sorted(self.by_value, key=self.by_value.__getitem__)[-2:]

    def value_of(self, replica: Replica) -> str | None:
        """Machines without the label count as one value."""
        return replica.machine.labels.get(self.service.survive or "")

    def after_worst_loss(self, without: Replica | None = None) -> float:
        """What is left once the best-supplied value has failed; all of it without `survive`."""
        gone = {self.value_of(without): without.throughput} if without else {}
        lost = (self.by_value[value] - gone.get(value, 0.0) for value in self._best_supplied)
        left = self.throughput - sum(gone.values())
        return left - max(lost, default=0.0) if self.service.survive else left

    def unmet(self, without: Replica | None = None) -> float:
        """The share of the demand that is not met: the mean of now, and after the worst loss."""
        now = self.throughput - (without.throughput if without else 0.0)
        shares = (1 - each / self.service.demand for each in (now, self.after_worst_loss(without)))
        return sum(share for share in shares if share > NO_SHARE) / 2

    def faults(self, placed: set[str], moved: set[str]) -> Iterator[str]:
        label, unmet = self.service.survive, self.unmet()
        for replica in self.replicas:
            name = replica.job.id
            if label and (name in placed or name in moved) and not self.value_of(replica):
                yield f"has replica {name!r} on {replica.machine.id!r}, which has no {label!r}"
            if name in placed and self.unmet(without=replica) <= unmet + NO_SHARE / 2:
                yield f"could do without replica {name!r}"
