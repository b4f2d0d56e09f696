import pickle

import pytest
from pydantic import ValidationError

from fragpack.model import Instance, Job, Machine

MACHINE = {"id": "m", "cpu_units": 8, "memory_units": 8, "gpu_slots": [100, 100], "gpu_type": "T4"}
JOB = {"id": "j"}


def instance(**fields):
    return Instance.model_validate({"machines": [MACHINE], "jobs": []} | fields)


def running(**fields):
    return {"running": [{"id": "r", "machine": "m", "gpu_units": 60, "slots": [0]} | fields]}


def test_a_machine_may_be_given_by_what_is_free():
    free = {"id": "m", "cpu_free": 1, "memory_free": 2, "gpu_slots": [{"free_gpu_units": 3}, 4]}
    assert Machine(**free) == Machine(id="m", cpu_units=1, memory_units=2, gpu_slots=[3, 4])


def test_copies_are_numbered_once():
    counted = instance(jobs=[{"id": "a", "count": 2}, {"id": "b", "count": 0}, {"id": 7}])
    assert [job.id for job in counted.jobs] == ["a-0", "a-1", "7"]
    assert counted.replace(now=1).jobs == counted.jobs


@pytest.mark.parametrize(
    ("fields", "count", "size"),
    [
        ({}, 0, 0),
        ({"gpu_units": 5}, 1, 5),
        ({"gpu_units": 0, "gpu_count": 1}, 0, 0),
        ({"gpu_units": {"a": 2, "b": 3}, "gpu_count": 2}, 2, 6),
    ],
)
def test_gpu_count_follows_gpu_units(fields, count, size):
    job = Job(id="j", **fields)
    assert (job.gpu_count, job.gpu_size) == (count, size)


@pytest.mark.parametrize("amount", [1000, 1000.0, "1000", "1e3"])
def test_whole_amounts_in_any_spelling(amount):
    assert Job(id="j", cpu_units=amount).cpu_units == 1000


@pytest.mark.parametrize(
    "amount", [-1, 0.5, "0.50", True, None, float("nan"), "inf", 2**53 + 1, 1e300]
)
def test_bad_amounts(amount):
    with pytest.raises(ValidationError, match="cpu_units"):
        Job(id="j", cpu_units=amount)


def test_probabilities_may_be_rounded_or_sum_to_less():
    assert len(instance(workload_types=[{"probability": 0.167}] * 6).workload_types) == 6
    assert instance(workload_types=[{"probability": 0.2}]).workload_types[0].probability == 0.2


FAULTS = [
    ({"machines": [MACHINE | {"cpu_free": 1}]}, "give 'cpu_units' or 'cpu_free', not both"),
    ({"machines": [MACHINE | {"gpu_slots": [{"free": 1}]}]}, "the one key 'free_gpu_units'"),
    ({"machines": [MACHINE | {"gpu_slots": [1] * 129}]}, "at most 128"),
    ({"machines": [MACHINE | {"count": 10**12}]}, "the limit is 100,000"),
    ({"machines": [{}] * 100_001}, "the limit is 100,000"),
    ({"jobs": [JOB | {"gpu_count": 2}]}, "gpu_count needs gpu_units"),
    ({"jobs": [JOB | {"gpu_units": 1, "gpu_count": 0}]}, "gpu_count is 0"),
    ({"jobs": [JOB | {"deadline": float("inf")}]}, "deadline"),
    ({"jobs": [JOB | {"count": 2}, {"id": "j-1"}]}, "jobs: duplicate id 'j-1'"),
    ({"jobs": [{"id": "r"}]} | running(), "running[0].id: duplicate id 'r'"),
    ({"jobs": [JOB | {"group": "gnag"}], "groups": [{"id": "gang"}]}, "did you mean 'gang'"),
    ({"jobs": [JOB | {"group": "g"}], "groups": [{"id": "g", "min_placed": 2}]}, "the 1 jobs"),
    ({"workload_types": [{"probability": 0.6}] * 2}, "sum to 1.2"),
    ({"now": 5, "next_batch": 4}, "4 is before now"),
    (running(machine="mm"), "unknown machine 'mm'; did you mean 'm'"),
    (running(slots=[]), "needs 1 distinct slots"),
    (running(slots=[2]), "the machine has 2"),
    (running(gpu_units={"A100": 1}), "no gpu_units for its machine's type"),
    (running(count=2), "job 'r-1' overfills machine 'm': it needs 60 GPU units on slot 0, 40 are"),
    (running(resources={"nic": 1}), "needs 1 of 'nic', 0 are free"),
]


@pytest.mark.parametrize(("fields", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_faults(fields, message):
    with pytest.raises(ValidationError) as error:
        instance(**fields)
    assert message in str(error.value)


def test_instances_cross_processes():
    original = instance(**running())
    assert pickle.loads(pickle.dumps(original)) == original
