import csv
import io
import json
import re
from pathlib import Path

import pytest

import fragpack
from small_cases import HOSTILE, halves, job


def write(name, data):
    Path(name).write_text(json.dumps(data))


def split_halves():
    cluster = halves()
    write("jobs.json", {"jobs": cluster.pop("jobs")})
    write("cluster_config.json", cluster)


def test_solve_writes_a_plan_and_sums_it_up(run):
    result = run("solve halves.json --method greedy -o out/plan.json")
    assert fragpack.check(fragpack.load("halves.json"), fragpack.load_plan("out/plan.json"))
    assert result.stderr == ""
    assert "Placed 2 of 3 jobs; 1 unplaced" in result.stdout
    assert re.search(r"1 job unplaced, too big:\n  whale: ", result.stdout)
    assert re.search(r"GPU allocation +0.0% +50.0%", result.stdout)
    assert re.search(r"unserved +10 +400 +300 +3,000", result.stdout)
    assert re.search(r"n1 +█{10} ·{10}", result.stdout)
    assert "Total 3,000" in result.stdout


def test_a_plan_on_standard_output_sends_the_summary_to_standard_error(run):
    result = run("solve - -m greedy -o -", input=json.dumps(halves()))
    assert len(json.loads(result.stdout)["placements"]) == 2
    assert "Placed 2 of 3 jobs" in result.stderr


def test_json_is_the_summary(run):
    summary = json.loads(run("solve halves.json -m cpsat --json").stdout)
    assert (summary["placed"], summary["unplaced"], summary["status"]) == (2, 1, "optimal")
    assert summary["after"]["whole_gpus_free"] == 1
    assert summary["lower_bound"] == pytest.approx(3000)


@pytest.mark.parametrize(
    ("given", "option"),
    [
        ({"method": "random"}, {"seed": 3}),
        ({"method": "lookahead", "work_limit": 0.1}, {"future_load": 0.01}),
        ({"work_limit": 0.3}, {"gap_limit": 0.99}),
        ({"method": "random"}, {"start": "start.json"}),
    ],
)
def test_an_option_does_what_it_does_in_python(run, given, option):
    fragpack.save(instance := fragpack.generate(20, load=0.7, running=0.2, seed=1), "made.json")
    fragpack.save(start := fragpack.solve(instance, "greedy"), "start.json")
    flags = [f"--{name.replace('_', '-')} {value}" for name, value in (given | option).items()]
    run(f"solve made.json -o plan.json {' '.join(flags)}")
    plans = (
        fragpack.load_plan("plan.json"),
        fragpack.solve(instance, **given | ({"start": start} if "start" in option else option)),
        fragpack.solve(instance, **given),
    )
    command, with_option, without = ((plan.placements, plan.stop_reason) for plan in plans)
    assert command == with_option != without


def test_the_time_limit_and_the_workers_reach_the_search(run):
    fragpack.save(fragpack.generate(20, running=0.2), "made.json")
    assert json.loads(run("solve made.json -t 0 --json").stdout)["stop_reason"] == "time_limit"
    assert "workers: should be" in run("solve made.json --workers 0", 2).stderr


def test_a_plans_warnings_are_printed(run, monkeypatch):
    always = property(lambda plan: ["cpsat failed"])
    monkeypatch.setattr(fragpack.Plan, "warnings", always, raising=False)
    assert run("solve halves.json -m greedy").stderr == "warning: cpsat failed\n"


def test_names_are_neither_markup_nor_cut_short(run):
    name = HOSTILE + "x" * 300
    write("odd.json", halves() | {"jobs": [job(name, 50)]})
    printed = run("solve odd.json -m greedy").stdout
    assert name.replace("\x1b", "\\x1b") in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    "data",
    [
        {"machines": [], "jobs": []},
        {"machines": [], "jobs": [{"id": "a"}]},
        halves() | {"jobs": []},
        {"machines": [{"id": "m", "cpu_units": 0, "memory_units": 0}], "jobs": [{"id": "a"}]},
        halves() | {"machines": [{"id": "m", "cpu_free": 1, "memory_free": 1, "gpu_slots": [0]}]},
    ],
)
def test_empty_and_gpu_less_instances_are_summed_up_and_drawn(run, data):
    write("edge.json", data)
    assert "Placed" in run("solve edge.json -m greedy --report edge.html").stdout
    unplaced = fragpack.solve(fragpack.load("edge.json"), "greedy").unplaced
    assert ("Jobs unplaced" in Path("edge.html").read_text()) == bool(unplaced)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve missing.json", "missing.json: cannot read"),
        ("solve halves.json -m gredy", "did you mean 'greedy'"),
        ("solve halves.json -t -1", "time_limit"),
        ("solve halves.json -t nan", "time_limit"),
        ("solve halves.json -o .", "cannot write"),
        ("solve halves.json -o ./halves.json", "it is also an input"),
        ("solve halves.json -o x --report x", "it is also the other output"),
        ("solve halves.json -o - --json", "standard output cannot take both"),
        ("solve halves.json -o /dev/fd/1 --json", "standard output cannot take both"),
        ("solve halves.json -o - --report /dev/stdout", "it is also the other output"),
        ("solve halves.json --start halves.json", "where a plan was expected"),
        ("check halves.json a b c", "at most one file of jobs"),
        ("compare halves.json --methods greedy,nope", "unknown method 'nope'"),
        ("compare halves.json --methods ,", "name at least one"),
        ("compare halves.json --json --csv", "not both"),
    ],
)
def test_bad_usage_is_explained(run, command, message):
    result = run(command, status=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert json.loads(Path("halves.json").read_text()) == halves()


@pytest.mark.parametrize(
    "files",
    ["cluster_config.json jobs.json plan.json", "cluster_config.json plan.json --jobs jobs.json"],
)
def test_check_takes_a_split_instance(run, files):
    split_halves()
    run("solve cluster_config.json jobs.json -m greedy -o plan.json")
    assert "The plan is legal" in run(f"check {files}").stdout


def test_check_fails_on_a_broken_rule(run):
    spots = [{"job": id, "machine": "n1", "slots": [0]} for id in ("a", "b", "whale")]
    write("plan.json", {"placements": spots})
    assert "'whale' on 'n1' needs 300 GPU units" in run("check halves.json plan.json", 1).stdout
    verdict = json.loads(run("check halves.json plan.json --json", 1).stdout)
    assert (verdict["ok"], verdict["feasible"], len(verdict["violations"])) == (False, False, 1)


def test_check_fails_on_a_false_figure(run):
    plan = json.loads(run("solve halves.json -m greedy -o -").stdout)
    plan["objective"]["total"] = 1
    result = run("check halves.json -", 1, input=json.dumps(plan))
    assert "objective.total is 1, but comes to 3000" in result.stdout


def test_compare_gives_the_same_rows_in_each_form(run):
    Path("other").mkdir()
    write("other/halves.json", halves() | {"jobs": [job("a", 50)]})
    command = "compare halves.json other/halves.json --methods greedy,cpsat"
    rows = json.loads(run(f"{command} --json").stdout)
    assert [(row["instance"], row["method"], row["total"]) for row in rows] == [
        ("halves.json", "greedy", 3000),
        ("halves.json", "cpsat", 3000),
        ("other/halves.json", "greedy", 50),
        ("other/halves.json", "cpsat", 50),
    ]
    table = list(csv.DictReader(io.StringIO(run(f"{command} --csv").stdout)))
    assert [float(row["total"]) for row in table] == [row["total"] for row in rows]
    printed = run(f"{command} --report both.html").stdout
    assert "halves.json: 3 jobs, best bound 3,000" in printed
    assert re.search(r"greedy +2 +1 +0 +1 +3,000 +0.00%", printed)
    assert Path("both.html").read_text().count('class="map"') == 2


def test_report_draws_saved_plans(run):
    split_halves()
    run("solve halves.json -m greedy -o monday.json")
    run("solve halves.json -m random -o tuesday.json")
    run("report cluster_config.json monday.json tuesday.json --jobs jobs.json --title Week")
    page = Path("report.html").read_text()
    assert all(word in page for word in ("<h1>Week</h1>", "monday", "tuesday"))


def test_report_refuses_the_plan_of_another_instance(run):
    write("plan.json", {"placements": []})
    assert "plan: not a legal plan" in run("report halves.json plan.json", 2).stderr
    assert not Path("report.html").exists()


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("solve halves.json -o out.csv", "fragpack export"),
        ("replay halves.json --save-instance out.csv", ".json or .yaml"),
        ("generate -o out.XLSX", ".json or .yaml"),
        ("export halves.json plan.json -o out.xlsx", ".csv"),
        ("sweep halves.json -o out.xlsx", ".csv"),
    ],
)
def test_no_file_is_written_under_the_name_of_another_format(run, command, remedy):
    assert remedy in run(command, 2).stderr
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize("command", ["solve", "replay"])
def test_a_future_load_that_nothing_uses_gets_a_warning(run, command):
    assert "has no effect" in run(f"{command} halves.json -m greedy --future-load 0.3").stderr
