import pytest

import fragpack
from fragpack.model import InputError, InputWarning, Instance, Plan, Weights
from fragpack.report.review import review
from report_cases import baselines
from small_cases import busy, halves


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


def test_a_reference_that_nobody_asked_for_never_wins():
    [comparison] = baselines()
    plans = comparison.plans["instance"]
    both = review("", comparison.instances["instance"], plans)
    assert (both.best, both.winners, both.is_beaten) == ("first-fit", ["first-fit"], True)
    alone = review("", both.instance, {"mine": plans["best-fit"]})
    assert (alone.best, alone.winners, alone.is_beaten) == ("mine", [], True)
