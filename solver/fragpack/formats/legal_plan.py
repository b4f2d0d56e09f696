"""A plan that the checker has passed. Every export starts from one."""

from typing import NamedTuple

from fragpack.checker import Cluster
from fragpack.model import Instance, Job, Machine, Placement, Plan
from fragpack.model.errors import require_type


class Destination(NamedTuple):
    """A job that is placed or moved, and where it goes."""

    job: Job
    machine: Machine
    slots: list[int]
    starts: list[int] | None


class LegalPlan:
    """A legal plan, with the instance's records in place of ids. Any other raises `InputError`.

    A job with shapes, each of its members and a new replica are a `Variant` in the chosen shape.
    """

    def __init__(self, instance: Instance, plan: Plan) -> None:
        require_type("plan", plan, Plan)
        cluster = Cluster(instance, plan)
        cluster.require_legal()
        instance = cluster.instance
        self.machines = {machine.id: machine for machine in instance.machines}
        self.running = {job.id: job for job in instance.running}
        self.jobs: dict[str, Job] = {job.id: job for job in (*instance.jobs, *instance.running)}
        self.evictions = [self.running[eviction.job] for eviction in plan.evictions]
        self.moves = [self._destination(move) for move in plan.moves]
        self.placements = [self._destination(placement) for placement in plan.placements]

    def _destination(self, spot: Placement) -> Destination:
        return Destination(
            self.jobs[spot.job], self.machines[spot.machine], spot.slots, spot.starts
        )
