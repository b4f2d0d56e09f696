"""Every export refuses a plan that the checker refuses."""

from functools import partial

import pytest

from fragpack import InputError, Instance, Plan, export_kubernetes, export_slurm
from fragpack.formats.plan_table import plan_csv, plan_frame, plan_records

EXPORTS = {
    "patches": export_kubernetes,
    "bindings": partial(export_kubernetes, bindings=True),
    "script": partial(export_kubernetes, script=True),
    "slurm": export_slurm,
    "records": plan_records,
    "frame": plan_frame,
    "csv": plan_csv,
}
INSTANCE = Instance(
    machines=[{"id": "n", "cpu_units": 4, "memory_units": 4}],
    jobs=[{"id": "1", "cpu_units": 3}, {"id": "2", "cpu_units": 3}],
    running=[{"id": "3", "machine": "n"}],
)
LEFT_OUT = [{"job": "1"}, {"job": "2"}]


def on(machine, *jobs):
    return [{"job": job, "machine": machine} for job in jobs]


ILLEGAL = {
    "overfull": (Plan(placements=on("n", "1", "2")), "job '2'"),
    "unknown machine": (Plan(placements=on("x", "1", "2")), "unknown machine"),
    "unknown job": (Plan(placements=on("n", "9"), unplaced=LEFT_OUT), "not in the batch"),
    "forgotten job": (Plan(placements=on("n", "1")), "job '2' is listed 0 times"),
    "move": (Plan(placements=[], unplaced=LEFT_OUT, moves=on("n", "3")), "no movable"),
    "eviction": (Plan(placements=[], unplaced=LEFT_OUT, evictions=[{"job": "3"}]), "is evicted"),
}


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
@pytest.mark.parametrize(("plan", "cause"), ILLEGAL.values(), ids=ILLEGAL)
def test_an_illegal_plan_is_refused(export, plan, cause):
    with pytest.raises(InputError, match=f"the plan is not legal for this instance: .*{cause}"):
        export(INSTANCE, plan)
