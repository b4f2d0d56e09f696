"""The rules and costs of shapes and services."""

import pytest

from choice_cases import chosen, spot
from fragpack import Instance, Plan, check, solve
from rule_cases import mover, plan_from
from small_cases import job, machine


def with_rows(plan, *dropped, more=()):
    rows = [row.model_dump() for row in plan.placements if row.job not in dropped]
    return Plan(**plan.model_dump(exclude={"fallbacks"}) | {"placements": [*rows, *more]})


def test_a_shape_costs_once_for_a_job_and_once_for_each_replica():
    instance, plan = chosen()
    verdict = check(instance, plan)
    assert verdict.feasible and verdict.objective.preference == 5 + 2


@pytest.mark.parametrize(
    ("dropped", "row", "complaint"),
    [
        ("tune", spot("tune", "b1", [1], shape=2), "has no shape 2"),
        ("side", spot("side", "a3", [0], shape=1), "has no shapes"),
        ("train-1", spot("train-1", "a2", [0, 1], shape=0), "differ in shape"),
        ("train-1", None, "train-1"),
        ("chat-1", spot("chat-1", "b1", [0], service="chat", shape=0), "GPU type"),
        ("chat-1", spot("chat-1", "b1", [0], service="cat", shape=1), "unknown service"),
        ("chat-1", spot("old", "b1", [0], service="chat", shape=1), "id that is taken"),
    ],
)
def test_a_row_that_breaks_a_rule_of_choices_is_named(dropped, row, complaint):
    instance, plan = chosen()
    verdict = check(instance, with_rows(plan, dropped, more=[row] if row else []))
    assert any(complaint in violation for violation in verdict.violations), verdict.violations


def serving(demand, **fields):
    machines = [machine(id, labels={"zone": id}) for id in "ab"] + [machine("nowhere")]
    service = {"id": "s", "demand": demand, "shapes": [{"gpu_units": 100, "throughput": 10}]}
    return Instance(machines=machines, jobs=[], services=[service | fields])


def replicas_on(*places):
    rows = [spot(f"r{n}", id, [slot], service="s", shape=0) for n, (id, slot) in enumerate(places)]
    return Plan(placements=rows)


@pytest.mark.parametrize(
    ("survive", "places", "share"),
    [
        (None, [], 1),
        (None, [("a", 0)], 0.6),
        ("zone", [("a", 0), ("a", 1)], (0.2 + 1) / 2),
        ("zone", [("a", 0), ("a", 1), ("b", 0)], (0 + 0.6) / 2),
    ],
)
def test_the_share_that_is_not_met_costs_that_share(survive, places, share):
    verdict = check(serving(25, survive=survive, unserved_cost=1000), replicas_on(*places))
    assert verdict.feasible and verdict.objective.unserved == pytest.approx(1000 * share)


def test_no_replica_is_added_that_the_service_could_do_without():
    (violation, _) = check(serving(10), replicas_on(("a", 0), ("b", 0))).violations
    assert "could do without replica 'r0'" in violation


def test_to_survive_a_replica_needs_the_label():
    (violation,) = check(serving(10, survive="zone"), replicas_on(("nowhere", 0))).violations
    assert "has no 'zone'" in violation


@pytest.mark.parametrize("survive", [None, "zone"])
@pytest.mark.parametrize("demand", [10.001, 20])
def test_by_default_even_the_last_replica_is_worth_a_machine(demand, survive):
    machines = [machine(f"m{n}", [100], labels={"zone": str(n)}, price=500) for n in range(3)]
    instance = serving(demand, survive=survive).replace(machines=machines)
    plan = solve(instance)
    assert (len(plan.placements), plan.shortfalls) == (3 if survive else 2, [])


def test_by_default_a_shapes_cost_counts_but_never_keeps_a_job_out():
    shapes = [{"gpu_type": "X", "cost": 10**6}, {"gpu_type": "Y", "cost": 10**6 - 1}]
    machines = [machine(name, [100], gpu_type=name) for name in "XY"]
    instance = Instance(machines=machines, jobs=[job("a", 100, shapes=shapes)])
    assert [row.shape for row in solve(instance).placements] == [1]


def test_a_job_that_is_left_out_costs_what_its_first_shape_would():
    shapes = [{"gpu_count": 3, "machine_count": 2}, {"gpu_count": 9}]
    instance = Instance(machines=[machine("m")], jobs=[job("a", 100, shapes=shapes)])
    plan = solve(instance)
    assert ([row.job for row in plan.unplaced], plan.objective.unserved) == (["a"], 600)


def test_moves_may_not_raise_the_skew_even_where_no_value_gains_too_many():
    homes = {"r0": "a", "r1": "a", "r2": "a", "r3": "b", "r4": "c"}
    instance = Instance(
        machines=[machine(zone, labels={"zone": zone}) for zone in "abc"],
        running=[mover(id, zone, 0, 10, group="g") for id, zone in homes.items()],
        jobs=[],
        groups=[{"id": "g", "spread": {"label": "zone", "max_skew": 2}}],
    )
    (violation,) = check(instance, plan_from(instance, "r3 c 0")).violations
    assert "moves that raise its skew over 'zone' to 3" in violation
