"""The cluster map's data, as compact JSON for the page's script."""

from collections.abc import Mapping
from typing import Any

from fragpack.model import Instance, Job, Plan
from fragpack.report.formatting import printable
from fragpack.report.occupancy import Occupancy, occupancy
from fragpack.report.sentences import reason_text


def map_data(instance: Instance, states: Mapping[str, Plan | None], shown: str) -> dict[str, Any]:
    """One view for each state of the cluster. Views name jobs by their place in `jobs`."""
    jobs = (*instance.running, *instance.jobs)
    index = {job.id: at for at, job in enumerate(jobs)}
    plan = states[shown]
    return {
        "moving": [index[move.job] for move in plan.moves] if plan else [],
        "jobs": [[printable(job.id), job.cpu_units, job.memory_units] for job in jobs],
        "machines": [
            {
                "id": printable(machine.id),
                "type": printable(machine.gpu_type or ("GPU" if machine.gpu_slots else "no GPU")),
                "sizes": machine.gpu_slots,
                "cpu": machine.cpu_units,
                "memory": machine.memory_units,
                "cordoned": not machine.schedulable,
            }
            for machine in instance.machines
        ],
        "views": [
            {
                "name": printable(name),
                "before": plan is None,
                "machines": [_machine_view(row, index) for row in occupancy(instance, plan)],
                "unplaced": [
                    [index[row.job], printable(reason_text(row.reason))]
                    for row in (plan.unplaced if plan else ())
                ],
            }
            for name, plan in states.items()
        ],
        "shown": list(states).index(shown),
    }


def _machine_view(row: Occupancy, index: Mapping[str, int]) -> dict[str, Any]:
    def units(job: Job) -> int:
        return job.units_on(row.machine.gpu_type)

    return {
        "jobs": [[index[job.id], state, units(job), slots] for job, state, slots in row.tenants],
        "lost": [float(f"{fill.lost:.4g}") or 0 for fill in row.slots],
    }
