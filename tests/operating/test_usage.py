"""How much of a cluster a plan uses, and how far each method is from the bound."""

import pytest

from fragpack.model import Instance, Plan
from fragpack.operating.compare import compare
from fragpack.operating.summary import summarize
from small_cases import busy, halves, job, machine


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


def test_every_method_is_measured_from_the_best_bound():
    # Greedy takes the first job, which leaves no room for the larger one.
    data = halves() | {"machines": [machine("n1", [100])], "jobs": [job("a", 20), job("b", 100)]}
    greedy, exact = compare(Instance(**data), ["greedy", "cpsat"], 30).rows
    assert (greedy.total, exact.total, exact.status) == (1080, 200, "optimal")
    assert greedy.lower_bound == exact.lower_bound == pytest.approx(200)
    assert greedy.gap == pytest.approx(880 / 1080)
