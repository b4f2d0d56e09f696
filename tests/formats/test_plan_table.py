from pathlib import Path

import pytest

from fragpack.formats.native import load, load_plan
from fragpack.formats.plan_table import plan_csv, plan_frame, plan_records
from fragpack.model import InputError, Instance, Plan

FROZEN = Path(__file__).parent / "format1"


def test_rows_come_in_the_order_to_carry_them_out():
    instance, plan = load(FROZEN / "instance.json"), load_plan(FROZEN / "plan.json")
    assert plan_csv(instance, plan).splitlines()[1:] == [
        "drifter,move,big-0,1,A100,40,1,1,2,old,0,,",
        "train-0,place,big-0,0 1,A100,50,2,8,64,,,,",
        "train-1,place,big-1,0 1,A100,50,2,8,64,,,,",
        "serve,unplaced,,,,90,1,0,0,,,excluded,no machine has the label rack=r9",
    ]
    assert plan_records(instance, plan)[1]["slots"] == [0, 1]
    assert list(plan_frame(instance, plan)["action"]) == ["move", "place", "place", "unplaced"]


def test_an_empty_plan_keeps_its_columns():
    empty = Instance(machines=[], jobs=[]), Plan(placements=[])
    assert ",".join(plan_frame(*empty).columns) + "\n" == plan_csv(*empty)


def test_a_name_is_not_a_formula():
    plan = Plan(placements=[], unplaced=[{"job": "=1+1"}])
    assert "\n'=1+1,unplaced," in plan_csv(Instance(machines=[], jobs=[{"id": "=1+1"}]), plan)


def test_a_plan_for_another_instance():
    with pytest.raises(InputError, match="the job 'x', which the instance does not"):
        plan_records(Instance(machines=[], jobs=[]), Plan(placements=[], unplaced=[{"job": "x"}]))
