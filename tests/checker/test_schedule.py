import pytest

import fragpack
from fragpack.model.schedule import Step
from replay_instances import cluster, job

INSTANCE = cluster(
    [
        job("a", arrival=10, duration=5, quotas="q"),
        job("b", arrival=0, duration=5),
        job("g", machine_count=2, arrival=0, duration=5),
    ],
    machines=3,
    now=5,
    running=[
        job("r", machine="m0", slots=[0], started=2, duration=18, preemptible=True, quotas="q"),
        job("pinned", 0, machine="m0", movable=False),
    ],
    quotas=[{"id": "q", "gpu_units": 100}],
)


def step(time, evictions=(), moves=None, **hosts):
    def rows(hosts):
        return [
            {"job": name.replace("_", "-"), "machine": host, "slots": [0][: name != "pinned"]}
            for name, host in hosts.items()
        ]

    return Step(time=time, placements=rows(hosts), moves=rows(moves or {}), evictions=evictions)


@pytest.mark.parametrize(
    "steps",
    [
        [step(5, b="m1"), step(10, g_0="m1", g_1="m2"), step(20, a="m0")],
        [step(10, ["r"], a="m0"), step(15, r="m1"), step(33, b="m1")],
        [step(6, moves={"r": "m1"}, b="m0"), step(20, a="m1")],
    ],
)
def test_legal_schedules(steps):
    assert fragpack.check_schedule(INSTANCE, steps) == []


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([step(4, b="m1")], "at 4, the clock has already reached 5"),
        ([step(9, b="m1"), step(8)], "the clock has already reached 9"),
        ([step(9, ["r"], a="m1")], "starts before it arrives"),
        ([step(19.9, b="m0")], "needs 100 GPU units on slot 0"),
        ([step(5, b="m1"), step(9.9, g_0="m1", g_1="m2")], "needs 100 GPU units on slot 0"),
        ([step(10, a="m1")], "holds 200 gpu_units, but allows 100"),
        ([step(5, g_0="m1")], "min_placed is 2"),
        ([step(5, b="m1"), step(50, b="m1")], "is not in the batch"),
        ([step(5, b="m1"), step(6, ["b"])], "is no preemptible running job"),
        ([step(20, ["r"])], "is no preemptible running job"),
        ([step(5, moves={"pinned": "m1"})], "is no movable running job"),
        ([step(10, ["r"]), step(15, r="m1"), step(32, b="m1")], "needs 100 GPU units"),
        ([step(5, b="m9")], "unknown machine"),
    ],
)
def test_each_fault_is_found(steps, fault):
    assert fault in fragpack.check_schedule(INSTANCE, steps)[0]


def test_a_start_after_now_is_refused():
    with pytest.raises(ValueError, match=r"'r' started at 6, which is after now \(5\)"):
        cluster([], now=5, running=[job("r", machine="m0", slots=[0], started=6)])
