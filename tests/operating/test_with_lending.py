"""Every command, on instances whose quotas lend and reclaim."""

import pytest

import fragpack
from random_instances import busy_lending_instance

pytestmark = pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
each_instance = pytest.mark.parametrize("seed", range(5))


@each_instance
def test_plans_pass_the_checker_and_can_be_explained_and_applied(seed):
    instance = busy_lending_instance(seed)
    for method in ("best-fit", "greedy", "lookahead", "horizon", "auto"):
        plan = fragpack.solve(instance, method, work_limit=0.02)
        assert fragpack.check(instance, plan)
    for row in plan.evictions[:3]:
        assert fragpack.explain(instance, plan, row.job).state == "evicted"
    running = {job.id for job in fragpack.apply(instance, plan).running}
    assert running.isdisjoint(row.job for row in plan.evictions)


@each_instance
@pytest.mark.parametrize("method", ["greedy", "horizon"])
def test_replays_keep_the_rules(seed, method):
    instance = busy_lending_instance(seed)
    filled = fragpack.replay(instance, method, batch_size=2)
    assert fragpack.check(filled.instance, filled.plan)
    timed = fragpack.replay(instance, method, mode="timed")
    assert fragpack.check_schedule(instance, timed.schedule) == []


@each_instance
def test_a_drain_keeps_the_rules_and_a_goal_evicts_nothing(seed):
    instance = busy_lending_instance(seed)
    drain = fragpack.defrag(instance, drain=[instance.machines[0].id], work_limit=0.02)
    assert fragpack.check(drain.instance, drain.plan)
    goal = fragpack.defrag(instance, admit=[instance.jobs[0].id], work_limit=0.02)
    assert fragpack.check(goal.instance, goal.plan) and not goal.plan.evictions
