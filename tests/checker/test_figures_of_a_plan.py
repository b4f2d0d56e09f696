"""The checker's objective, worked out by hand, and the misstatements that it catches."""

import pytest

from fragpack import check, fragmentation
from fragpack.model import COMPONENTS, Instance, Objective, Weights
from rule_cases import mover, plan_from
from small_cases import job, machine

WEIGHTS = dict(zip(COMPONENTS, [1, 2, 3, 4, 5, 6, 7, 8, 9], strict=True))
INSTANCE = Instance(
    machines=[machine("x", activation_cost=7, price=2), machine("y", activation_cost=11, price=3)],
    running=[mover("r", "y", 0, 30, move_cost=1.5)],
    jobs=[
        job("in", 50, arrival=8, duration=5, deadline=14),
        job("out", 40, gpu_count=2, priority=2, duration=1, deadline=17),
    ],
    workload_types=[{"gpu_units": 60, "probability": 0.25}],
    weights=WEIGHTS,
    now=10,
    next_batch=20,
    patience=False,
)
PLAN = plan_from(INSTANCE, "r x 0, in x 0")
FIGURES = {
    "fragmentation": 0.25 * 20,
    "unserved": 2 * 80,
    "activation": 7,
    "waiting": (10 - 8) + 2 * (20 - 10),
    "lateness": (15 - 14) + 2 * (21 - 17),
    "migration": 1.5,
    "price": 2,
    "total": 5 + 2 * 160 + 3 * 7 + 4 * 22 + 5 * 9 + 6 * 1.5 + 8 * 2,
}
TOTAL = FIGURES["total"]


def verdict_on(**claims):
    return check(INSTANCE, PLAN.model_copy(update=claims))


def test_true_figures_pass():
    verdict = verdict_on(objective=Objective(**FIGURES), status="optimal", lower_bound=TOTAL)
    assert verdict
    assert verdict.objective.model_dump() == FIGURES | {"scatter": 0, "preference": 0}


@pytest.mark.parametrize("name", FIGURES)
@pytest.mark.parametrize("error", [-0.01, 0.01])
def test_a_wrong_figure_is_named(name, error):
    verdict = verdict_on(objective=Objective(**FIGURES | {name: FIGURES[name] + error}))
    assert verdict.feasible
    assert not verdict
    assert [text.split()[0] for text in verdict.misstatements] == [f"objective.{name}"]


@pytest.mark.parametrize(
    ("claims", "complaint"),
    [
        ({"lower_bound": TOTAL + 0.01}, "above the plan's own total"),
        ({"status": "optimal"}, "does not meet the total"),
        ({"status": "optimal", "lower_bound": TOTAL - 0.01}, "does not meet the total"),
    ],
)
def test_a_false_claim_about_the_bound_is_caught(claims, complaint):
    [misstatement] = verdict_on(**claims).misstatements
    assert complaint in misstatement


def test_a_plan_cannot_override_the_instances_weights():
    assert verdict_on(weights=Weights(unserved=0)).objective.total == TOTAL


@pytest.mark.parametrize(
    ("workload_type", "incompatible", "lost"),
    [
        ({"gpu_units": 20}, "skip", 0),
        ({"gpu_units": 21}, "skip", 20),
        ({"gpu_units": 101}, "skip", 180),
        ({"gpu_units": 60, "gpu_count": 2}, "skip", 20),
        ({"gpu_units": 61, "gpu_count": 2}, "skip", 180),
        ({"gpu_units": {"T": 61, "U": 1}}, "skip", 80),
        ({"cpu_units": 16, "memory_units": 64}, "skip", 0),
        ({"cpu_units": 17}, "skip", 180),
        ({"memory_units": 65}, "skip", 180),
        ({"gpu_units": 101, "gpu_type": "U"}, "skip", 0),
        ({"gpu_units": 1, "gpu_type": "U"}, "stranded", 180),
        ({"gpu_units": {"U": 1}}, "stranded", 180),
    ],
)
def test_what_one_workload_type_cannot_use(workload_type, incompatible, lost):
    instance = Instance(
        machines=[machine("x", [20, 60, 100], gpu_type="T")],
        jobs=[],
        workload_types=[workload_type | {"probability": 0.5}],
        incompatible_types=incompatible,
    )
    assert fragmentation(instance) == {"x": 0.5 * lost}
