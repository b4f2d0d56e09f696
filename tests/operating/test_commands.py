"""The operator's commands, as a user runs them."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fragpack
from fragpack.cli.app import app

UNTIDY = Path(__file__).parents[2] / "instances" / "untidy.json"
PAIRS = "headroom untidy.json --gpu-count 2 --machine-count 2"
DRAIN = "defrag untidy.json --method greedy --drain a1"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in a folder that holds `untidy.json` and its greedy `plan.json`."""
    shutil.copy(UNTIDY, tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    run("solve untidy.json --method greedy -o plan.json")
    return run


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("explain untidy.json plan.json train-0", "train-0 is unplaced: fragmented"),
        ("explain untidy.json plan.json embed-3", "b1 [1] (in the plan)"),
        ("explain untidy.json plan.json etl", "etl runs on b2"),
        ("inspect untidy.json", "13 of 20 GPUs are free"),
        ("inspect untidy.json plan.json --top 1", "and 4 more machines"),
        ("headroom untidy.json", "4 GPUs (A100)"),
        ("headroom untidy.json --gpu-count 1", "Room for 9 more jobs"),
        ("headroom untidy.json --gpu-type T4", "Room for 2 more jobs"),
        ("headroom untidy.json --gpu-count 2 --selector rack=a", "Room for 2 more jobs"),
        ("headroom untidy.json --like embed-3", "Room for 21 more jobs"),
        ("headroom untidy.json plan.json --like embed-3", "Room for 20 more jobs"),
        ("headroom untidy.json --like etl --gpu-units 25", "0.25 of a GPU, 10 cores"),
        ("headroom untidy.json --cpu-units 1 --resource nic=1", "Room for 0 more jobs"),
        (f"{PAIRS} --same-label rack", "Room for 1 more job;"),
        (f"{PAIRS} --segment rack=2", "in segments of 2 by rack"),
        ("explain untidy.json plan.json train", "Group train has 2 members: 2 unplaced"),
        ("apply untidy.json plan.json -o next.json", "12 running, 3 pending"),
        (f"{DRAIN} --drain b1", "serve-search (pinned)"),
        (DRAIN, "2 moves: 1 machine drained"),
        ("defrag untidy.json --method greedy --max-moves 0", "No moves: the budget is 0"),
        ("defrag untidy.json --method greedy --pin *", "No moves: no running job may move"),
    ],
)
def test_each_answer_comes_as_text_and_as_json(run, command, text):
    assert text in run(command).stdout
    assert json.loads(run(f"{command} --json").stdout)


def test_batches_chain(run):
    Path("more.yaml").write_text("- {id: late, gpu_units: 100}")
    run("apply untidy.json plan.json --now 60 --add more.yaml -o untidy.json")
    plan = json.loads(run("solve untidy.json --method greedy -o -").stdout)
    assert [row["job"] for row in plan["placements"]] == ["late"]
    assert plan["objective"]["waiting"] == 60 * (2 + 2 + 1)


def test_a_defrag_plan_goes_with_the_instance_saved_beside_it(run):
    hint = run(f"{DRAIN} -o moves.json").stderr
    run(hint[hint.index("fragpack check") :].removeprefix("fragpack"))
    run("explain moves.instance.json moves.json serve-chat")
    assert "saved beside the plan" in run("apply untidy.json moves.json", status=2).stderr
    after = json.loads(run("apply untidy.json moves.json --allow-moves").stdout)
    assert "a1" not in {job["machine"] for job in after["running"]}


def test_a_piped_plan_has_standard_output_to_itself(run):
    result = run(f"{DRAIN} -o -")
    assert len(json.loads(result.stdout)["moves"]) == 2
    assert "--save-instance" in result.stderr


def test_defrag_writes_a_report(run):
    run(f"{DRAIN} --report page.html")
    assert "serve-chat" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("explain untidy.json plan.json trian-0", "did you mean 'train-0'"),
        ("headroom untidy.json --like nobody", "unknown job 'nobody'"),
        ("headroom untidy.json --cpu-units -1", "must be at least 0"),
        ("headroom untidy.json --selector rack", "expected NAME=VALUE"),
        ("defrag untidy.json --drain nowhere", "unknown machine 'nowhere'"),
        ("defrag untidy.json --max-moves few", "expected whole numbers"),
        ("defrag untidy.json -o p.json --save-instance untidy.json", "also an input"),
        ("defrag untidy.json -o p.json --save-instance ./p.json", "also the other output"),
    ],
)
def test_bad_input(run, command, message):
    assert message in run(command, status=2).stderr


def test_inspect_says_what_is_free_but_cordoned(run):
    assert "ordoned" not in run("inspect untidy.json").stdout
    machine = {"cpu_units": 8, "memory_units": 8, "gpu_slots": [100, 100]}
    cluster = {
        "machines": [machine | {"id": "open"}, machine | {"id": "shut", "schedulable": False}],
        "running": [{"id": "old", "machine": "shut", "slots": [0], "gpu_units": 30}],
        "jobs": [],
    }
    Path("shut.json").write_text(json.dumps(cluster))
    assert "170 of the free units are on 1 cordoned machine" in run("inspect shut.json").stdout
    total = json.loads(run("inspect shut.json --json").stdout)["total"]
    assert (total["free"], total["cordoned"]) == (370, 170)


def test_a_report_of_defrag_says_which_instance_it_needs(run):
    run(f"{DRAIN} -o moves.json")
    assert "give the instance that it saved" in run("report untidy.json moves.json", 2).stderr


def test_headroom_doubts_a_label_that_no_machine_has(run):
    errors = run("headroom untidy.json --gpu-count 1 --selector rak=a").stderr
    assert "no machine has the label 'rak'; did you mean 'rack'?" in errors


def test_apply_refuses_a_path_or_running_jobs_as_its_jobs(run):
    instance, plan = fragpack.load("untidy.json"), fragpack.load_plan("plan.json")
    for jobs in ("untidy.json", instance):
        with pytest.raises(fragpack.InputError, match=r"expected a list of jobs|has running jobs"):
            fragpack.apply(instance, plan, jobs=jobs)


def test_each_command_shows_evictions_stages_and_quotas(run):
    spot = {"machine": "m", "slots": [0], "gpu_units": 100, "preemptible": True}
    fleet = fragpack.Instance(
        machines=[
            {"id": "m", "cpu_units": 1, "memory_units": 1, "gpu_slots": [100, 50], "price": 7}
        ],
        running=[{"id": "spot"} | spot],
        jobs=[{"id": "urgent", "gpu_units": 100, "rank": 1, "quotas": ["a"]}],
        quotas=[{"id": "a", "gpu_units": 110}],
    )
    fragpack.save(fleet, "fleet.json")
    for command, patterns in {
        "solve fleet.json -m greedy -o p.json": [
            "^1 of 1 GPU served, 1 evicted, 0.5 stranded; 1 of 1 machine in use, priced at 7",
            "after 1 eviction",
            r"spot +urgent",
            "1 of 1.1 GPUs",
            r"rank 0 evicted +100",
        ],
        "check fleet.json p.json": [r"rank 1 unserved +0", r"rank 0 evicted +100"],
        "compare fleet.json --methods greedy": ["Rank 0 evicted", "The best is greedy"],
        "compare fleet.json --methods greedy --csv": ["rank_1_unserved,rank_0_evicted"],
        "explain fleet.json p.json spot": ["spot is evicted", "room there for 'urgent'"],
        "explain fleet.json p.json urgent": ["Evicted to make room: spot"],
        "headroom fleet.json --gpu-units 10 --quota a": ["Room for 5 more jobs"],
        "headroom fleet.json p.json --gpu-units 10 --quota a": ["for 1 more", "without them 5"],
        "apply fleet.json p.json -o next.json": ["1 running, 1 pending"],
    }.items():
        output = run(command).stdout
        assert [pattern for pattern in patterns if not re.search(pattern, output)] == [], output
