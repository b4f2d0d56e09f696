"""What the commands print."""

import pytest

import fragpack
from fragpack.model import Instance
from fragpack.operating.summary import summarize
from fragpack.report.terminal.planning import print_forecast
from fragpack.report.terminal.plans import print_plan
from fragpack.report.terminal.replays import print_replay
from report_cases import fleet
from shown_text import lines_of
from small_cases import job, machine

NEW_YEAR = 1_767_225_600


def queue(start, gap=600):
    """On one GPU, the second job waits for the first one's two hours."""
    jobs = [job(f"j{n}", 100, arrival=start + n * gap, duration=7200) for n in range(2)]
    return Instance(machines=[machine("m", [100])], jobs=jobs, now=start)


def test_jobs_that_are_too_big_each_have_their_own_cause():
    instance, plan = fleet()
    lines = lines_of(print_plan, instance, plan, summarize(instance, plan))
    assert lines[lines.index("3 jobs unplaced, too big:") + 1 :][:3] == [
        "wide: wants 4 GPUs",
        "hungry: wants 99 CPUs",
        "heavy: wants 999 of memory",
    ]


def test_causes_that_are_not_shown_are_counted():
    jobs = [job(f"j{n}", 100, cpu_units=100 + n, count=n + 1) for n in range(7)]
    instance = Instance(machines=[machine("m")], jobs=jobs)
    plan = fragpack.solve(instance, "greedy")
    lines = lines_of(print_plan, instance, plan, summarize(instance, plan))
    causes = lines[lines.index("28 jobs unplaced, too big:") + 1 :]
    assert causes[0].startswith("j6-0, j6-1, j6-2 and 4 more: ")
    assert causes[5] == "and 3 more, which the plan lists with their own causes"


@pytest.mark.parametrize(
    ("instance", "period", "wait"),
    [
        (queue(0), "time 0 to the last arrival, at time 600", "Wait (time units) mean 3,300,"),
        (queue(0, gap=0), "time 0 to the end, at time 14,400", "Wait (time units) mean 3,600,"),
        (
            queue(NEW_YEAR),
            "2026-01-01 00:00 UTC to the last arrival, at 2026-01-01 00:10 UTC",
            "Wait mean 55 min,",
        ),
    ],
)
def test_a_timed_replay_states_its_unit_and_its_period(instance, period, wait):
    lines = lines_of(print_replay, fragpack.replay(instance, "greedy", mode="timed"))
    assert lines[2] == f"GPU allocation 100.00% on average from {period}"
    assert lines[4].startswith(wait)


@pytest.mark.parametrize(
    ("start", "wait"),
    [
        (0, "Wait to come (time units) mean 3,600, longest 7,200"),
        (NEW_YEAR, "Wait to come mean 1 h, longest 2 h"),
    ],
)
def test_a_forecasts_waits_have_a_unit(start, wait):
    assert wait in lines_of(print_forecast, fragpack.forecast(queue(start, gap=0)), 5)
