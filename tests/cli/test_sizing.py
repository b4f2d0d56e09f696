"""`fragpack size`."""

import json
from pathlib import Path

import pytest

from small_cases import HOSTILE, job, machine


@pytest.fixture
def size(run):
    jobs = [job("web", 100, count=9), job(HOSTILE, 300)]
    kinds = [machine("one", [100], price=0.4), machine("four", [100] * 4, price=1.05)]
    Path("jobs.json").write_text(json.dumps({"machines": [], "jobs": jobs}))
    Path("kinds.json").write_text(json.dumps({"machines": kinds}))
    return lambda flags, status=0: run(f"size jobs.json kinds.json --work-limit 3 {flags}", status)


def test_the_plan_is_legal_for_the_saved_instance(size, run):
    figures = json.loads(size("--json -o plan.json --save-instance fleet.json").stdout)
    assert figures["buy"] == {"one": 1, "four": 2}
    assert (figures["cost"], figures["lower_bound"]) == (2.5, 2.5)
    run("check fleet.json plan.json")


def test_the_answer_in_words(size):
    printed = size("--growth 100% --report page.html").stdout
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert lines[:3] == [
        "Buy 3 machines for 2.50",
        "9 of 10 jobs placed.",
        "No purchase that places as much costs less: that is proved.",
    ]
    assert "one 3.15 +26.0% 3 × four" in lines
    assert "+100% 20 20 (+100%) 2 5.00 +100.0% 5.00 2 × one, 4 × four" in lines
    assert HOSTILE.replace("\x1b", "\\x1b") in printed
    assert "</script><b>" not in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--growth lots", "such as 0.5 or 50%"),
        ("--rack-size rack", "LABEL=N"),
        ("--save-instance kinds.json", "it is also an input"),
    ],
)
def test_wrong_flags_are_refused(size, flags, message):
    assert message in size(flags, 2).stderr


@pytest.fixture
def size_history(run):
    jobs = [job(f"web{n}", 100, count=4, arrival=3600 * n, duration=600) for n in range(3)]
    history = {"machines": [], "jobs": jobs, "units": {"time": "second"}}
    Path("jobs.json").write_text(json.dumps(history))
    Path("kinds.json").write_text(json.dumps({"machines": [machine("one", [100], price=7)]}))
    return lambda flags, status=0: run(f"size jobs.json kinds.json {flags}", status)


def test_a_replay_of_the_saved_instance_gives_the_share(size_history, run):
    flags = "--wait 10m --share 70% --method easy --processes 1 --json -o plan.json"
    printed = size_history(flags)
    figures = json.loads(printed.stdout)
    assert (figures["buy"], figures["cost"], figures["method"]) == ({"one": 2}, 14, "easy")
    assert "plan.json is not written" in printed.stderr
    replay = run("replay plan.instance.json --mode timed --method easy --wait 600 --json")
    assert json.loads(replay.stdout)["in_time"]["jobs"] == figures["share"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "say how long they may wait"),
        ("--share 0.5", "--share needs --wait"),
        ("--wait 1h --at-once", "--at-once does not go with --wait"),
        ("--wait 1h --share 90", "share"),
    ],
)
def test_a_history_needs_one_clear_question(size_history, flags, message):
    assert message in size_history(flags, 2).stderr
