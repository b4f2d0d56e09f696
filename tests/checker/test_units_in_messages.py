"""The checker's and the model's messages speak in the instance's units."""

import pytest

from fragpack import Instance, Plan, check, check_schedule
from fragpack.model.schedule import Step
from fragpack.model.units import STANDARD

MACHINE = {"id": "m", "cpu_units": 8000, "memory_units": 65_535, "gpu_slots": [1000]}
ON_A_CARD = {"machine": "m", "slots": [0]}


def instance_with(job, **fields):
    machines = [MACHINE | {"gpu_memory": 24 * 1024}]
    return Instance(units=STANDARD, machines=machines, jobs=[{"id": "j"} | job], **fields)


@pytest.mark.parametrize(
    ("job", "fields", "fault"),
    [
        ({"cpu_units": 8500}, {}, "needs 8.5 cores, 8 cores are free"),
        ({"memory_units": 65_536}, {}, "needs 64 GiB of memory, 63.999 GiB are free"),
        ({"min_gpu_memory": 70 * 1024}, {}, "needs cards of 70 GiB, but the machine's have 24 GiB"),
        (
            {"gpu_memory": 12 * 1024},
            {"running": [{"id": "r", "gpu_units": 750} | ON_A_CARD]},
            "needs 0.5 GPUs for 12 GiB of card memory on slot 0, 0.25 GPUs are free",
        ),
        ({"arrival": 7500}, {"now": 60}, "arrives only at 2 h 5 min, which is after now (1 min)"),
        (
            {"cpu_units": 1500, "quotas": "t"},
            {"quotas": [{"id": "t", "cpu_units": 1000}]},
            "holds 1.5 cores, but allows 1 core",
        ),
    ],
)
def test_a_broken_rule(job, fields, fault):
    instance = instance_with({"gpu_units": 100} | job, **fields)
    [violation] = check(instance, Plan(placements=[{"job": "j"} | ON_A_CARD])).violations
    assert violation.endswith(fault)


def test_a_step_that_is_a_second_early():
    instance = instance_with({"gpu_units": 100, "arrival": 7201})
    step = Step(time=7200, placements=[{"job": "j"} | ON_A_CARD])
    assert check_schedule(instance, [step]) == [
        "at 2 h, job 'j' starts before it arrives, at 2 h 1 s"
    ]


def test_a_running_job_that_overfills_its_machine():
    with pytest.raises(ValueError, match="it needs 9 cores, 8 cores are free"):
        instance_with({}, running=[{"id": "r", "machine": "m", "cpu_units": 9000}])
