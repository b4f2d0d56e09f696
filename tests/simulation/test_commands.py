import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fragpack
from fragpack.cli.app import app
from replay_instances import workload


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fragpack.save(workload(0), "w.json")

    def run(line, status=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def test_the_plan_is_for_the_instance_as_given_or_as_saved(run):
    assert "4 GPUs" in run("replay w.json -m greedy --shuffle --batch-size 7 -o p.json").stdout
    run("check w.json p.json")
    run("replay w.json -m greedy --shuffle --load 5 -o p.json --save-instance padded.json")
    run("check padded.json p.json")
    run("check w.json p.json", status=1)


def test_results_as_data(run):
    timed = "replay w.json -m best-fit --mode timed --batch-window 5"
    data = json.loads(run(f"{timed} --json").stdout)
    assert len(list(csv.DictReader(run(f"{timed} --csv").stdout.splitlines()))) == len(
        data["samples"]
    )
    jobs = list(csv.DictReader(run(f"{timed} --csv --table jobs").stdout.splitlines()))
    assert max(float(row["waiting"]) for row in jobs) == data["waiting"]["max"] > 0
    assert "Longest queue" in run(timed).stdout
    assert json.loads(run("replay w.json -m greedy -o -").stdout)["found_by"] == "greedy"


def test_a_sweep_writes_its_table_and_resumes(run):
    line = "sweep w.json --methods random --seeds 1-2,5 --weight activation=0,default --processes 1"
    first = run(f"{line} -o runs.csv --table runs")
    rows = list(csv.DictReader(Path("runs.csv").read_text().splitlines()))
    assert [row["seed"] for row in rows] == ["1", "2", "5"] * 2
    assert {row["weight_activation"] for row in rows} == {"0.0", "default"}
    assert "±" in first.stdout
    assert first.stderr.endswith("6 of 6 runs\n")
    assert json.loads(run(f"{line} --json").stdout)["resumed"] == 6


@pytest.mark.parametrize(
    "line", ["replay w.json -m greedy --mode timed", "sweep w.json --methods random --shuffle"]
)
def test_a_report_is_written(run, line):
    pytest.importorskip("matplotlib")
    run(f"{line} --report page.html")
    assert "<img" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("replay w.json --mode timed -o p.json", "no one plan"),
        ("replay w.json -o p.json --save-instance p.json", "the other output"),
        ("replay w.json --save-instance w.json", "also an input"),
        ("replay w.json --json --csv", "not both"),
        ("replay w.json --batch-size -1", "batch_size"),
        ("sweep w.json --seeds 5-1", "range such as 1-10"),
        ("sweep w.json --weight activation", "a name and values"),
        ("sweep w.json --weight activation=much", "expected a number"),
        ("sweep w.json --store w.json", "cannot write"),
        ("sweep w.json --processes 0", "at least 1"),
    ],
)
def test_bad_usage(run, line, message):
    assert message in run(line, status=2).stderr
