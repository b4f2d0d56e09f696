"""The figures behind every table and page."""

import pytest

import fragpack
from fragpack.model import InputError, InputWarning, Instance, Plan, Weights
from fragpack.operating.compare import compare
from fragpack.operating.summary import summarize
from fragpack.report.formatting import number, percent
from fragpack.report.occupancy import Fill, occupancy
from fragpack.report.review import review
from random_instances import tiny_instance
from small_cases import HOSTILE, busy, halves, job, machine


def test_a_summary_counts_the_cluster_before_and_after():
    summary = summarize(*busy())
    assert (summary.placed, summary.unplaced, summary.moves, summary.gpus) == (2, 1, 1, 4)
    assert (summary.before.gpu_allocation, summary.after.gpu_allocation) == (0.25, 0.425)
    assert (summary.before.whole_gpus_free, summary.after.whole_gpus_free) == (2, 1)
    assert (summary.objective_before.unserved, summary.objective.unserved) == (370, 300)
    assert summary.objective.total == 65 + 3000 + 5


def test_what_is_cordoned_is_not_free():
    instance = Instance(machines=[machine("a"), machine("b", schedulable=False)], jobs=[])
    usage = summarize(instance, Plan(placements=[])).after
    assert (usage.machines_free, usage.whole_gpus_free, usage.machines_used) == (1, 2, 0)


def test_each_unit_of_a_slot_has_one_state():
    first, second = occupancy(*busy())
    assert first.slots == [Fill(60, 40, 0, 0, 0, 0), Fill(0, 0, 30, 35, 0, 35)]
    assert second.slots == [Fill(0, 0, 40, 30, 0, 30), Fill(0, 0, 0, 100, 0, 0)]
    assert (first.cpu_share, second.memory_share) == (6 / 16, 8 / 64)


@pytest.mark.parametrize("seed", range(40))
def test_a_maps_lost_units_are_the_checkers_estimate(seed):
    instance = tiny_instance(seed, moves=True)
    plan = fragpack.solve(instance, "random", seed=seed)
    lost = {row.machine.id: sum(s.lost for s in row.slots) for row in occupancy(instance, plan)}
    assert lost == pytest.approx(fragpack.fragmentation(instance, plan))


def test_every_method_is_measured_from_the_best_bound():
    # Greedy takes the first job, which leaves no room for the larger one.
    data = halves() | {"machines": [machine("n1", [100])], "jobs": [job("a", 20), job("b", 100)]}
    greedy, exact = compare(Instance(**data), ["greedy", "cpsat"], 30).rows
    assert (greedy.total, exact.total, exact.status) == (1080, 200, "optimal")
    assert greedy.lower_bound == exact.lower_bound == pytest.approx(200)
    assert greedy.gap == pytest.approx(880 / 1080)


def test_a_review_sets_greedy_beside_the_plan():
    instance, plan = busy()
    result = review("", instance, {"mine": plan})
    assert (result.best, result.reference) == ("mine", "greedy")
    assert list(result.states) == ["before", "greedy", "mine"]
    assert result.summary.gap == pytest.approx(0.1)


def test_a_review_does_not_repeat_greedy():
    instance = Instance(**halves())
    result = review("", instance, {"mine": fragpack.solve(instance, "greedy")})
    assert (list(result.plans), result.reference) == (["mine"], None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lower_bound": 9999}, "above the plan's own total"),
        ({"weights": Weights(unserved=99)}, "other weights"),
    ],
)
def test_a_bound_that_does_not_hold_here_is_dropped(change, message):
    instance, plan = busy()
    with pytest.warns(InputWarning, match=message):
        result = review("", instance, {"mine": plan.model_copy(update=change)})
    assert (result.summary.lower_bound, result.summary.objective.total) == (None, 3070)


def test_a_bound_that_greedy_beats_is_no_bound():
    idle = Plan(placements=[], unplaced=[{"job": id} for id in ("a", "b", "whale")])
    boast = idle.model_copy(update={"lower_bound": 4000, "status": "optimal"})
    summary = review("", Instance(**halves()), {"mine": boast}).summary
    assert (summary.lower_bound, summary.gap, summary.status) == (None, None, "feasible")


def test_a_review_needs_a_plan():
    with pytest.raises(InputError, match="at least one plan"):
        review("", Instance(**halves()), {})


def test_a_plan_in_a_notebook_is_short_and_escaped():
    _, plan = busy()
    shown = plan._repr_html_()
    assert "2 of 3 jobs placed" in shown
    assert HOSTILE not in shown
    assert "&lt;/script&gt;&lt;b&gt;" in shown
    long = Plan(placements=[{"job": f"job-{n}", "machine": "m"} for n in range(5000)])
    assert long._repr_html_().count("job-") == 20


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "-"),
        (-0.0, "0"),
        (0.001234, "0.00123"),
        (12.345, "12.35"),
        (999.99, "1,000"),
        (1234567.8, "1,234,568"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def test_a_share_is_not_rounded_to_none_or_to_all():
    shares = (0, 0.00001, 0.5, 0.99999, 1)
    assert list(map(percent, shares)) == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]
