from pathlib import Path

from fragpack.formats.native import load, load_plan
from fragpack.formats.plan_table import plan_csv, plan_frame, plan_records
from fragpack.model import Instance, Plan

FROZEN = Path(__file__).parent / "format1"


def test_rows_come_in_the_order_to_carry_them_out():
    instance, plan = load(FROZEN / "instance.json"), load_plan(FROZEN / "plan.json")
    assert [line.rsplit(",", 4)[0] for line in plan_csv(instance, plan).splitlines()[1:]] == [
        "drifter,move,big-0,1,A100,40,1,1,2,old,0,,",
        "train-0,place,big-0,0 1,A100,50,2,8,64,,,,",
        "train-1,place,big-1,0 1,A100,50,2,8,64,,,,",
        "serve,unplaced,,,,90,1,0,0,,,excluded,no machine has the label rack=r9",
    ]
    assert plan_records(instance, plan)[1]["slots"] == [0, 1]
    assert list(plan_frame(instance, plan)["action"]) == ["move", "place", "place", "unplaced"]


def test_evictions_come_first_and_rows_tell_rank_gang_and_quotas():
    old = {"id": "old", "machine": "m", "slots": [1], "gpu_units": {"T4": 3, "A100": 9}}
    instance = Instance(
        machines=[
            {"id": "m", "cpu_units": 1, "memory_units": 1, "gpu_slots": [9, 9], "gpu_type": "T4"}
        ],
        jobs=[{"id": "new", "rank": 2, "group": "g", "quotas": ["a b", "c"]}],
        running=[old | {"preemptible": True, "rank": -1}],
        groups=[{"id": "g"}],
        quotas=[{"id": "a b"}, {"id": "c"}],
    )
    plan = Plan(
        placements=[{"job": "new", "machine": "m"}],
        evictions=[{"job": "old", "makes_room_for": ["new"]}],
    )
    header, *rows = plan_csv(instance, plan).splitlines()
    assert header.endswith("from_slots,reason,detail,rank,group,quotas,makes_room_for")
    assert rows == ["old,evict,,,,3,1,0,0,m,1,,,-1,,,new", "new,place,m,,T4,0,0,0,0,,,,,2,g,a b|c,"]


def test_an_empty_plan_keeps_its_columns():
    empty = Instance(machines=[], jobs=[]), Plan(placements=[])
    assert ",".join(plan_frame(*empty).columns) + "\n" == plan_csv(*empty)


def test_a_name_is_not_a_formula():
    plan = Plan(placements=[], unplaced=[{"job": "=1+1"}])
    assert "\n'=1+1,unplaced," in plan_csv(Instance(machines=[], jobs=[{"id": "=1+1"}]), plan)
