import csv
import json

import pytest
from typer.testing import CliRunner

import fragpack
from fragpack.cli.app import app
from fragpack.model.options import TIMED_METHODS
from random_instances import fleet_instance
from replay_instances import cluster, job, with_times


def backlog(now=0):
    return cluster(
        [
            job("wide", gpu_count=3, duration=7200, priority=10),
            job("quick", duration=600, quotas="q"),
            job("capped", duration=700, quotas="q"),
            job("late", 0, arrival=now + 50, duration=5),
            job("huge", gpu_count=4),
        ],
        slots=[100] * 3,
        running=[job("old", machine="m0", slots=[0], started=now - 400, duration=4000)],
        quotas=[{"id": "q", "gpu_units": 100}],
        now=now,
    )


def test_it_says_when_where_and_after_what():
    rows = {row.job: row for row in fragpack.forecast(backlog()).jobs}
    assert {name: (row.start, row.end, row.reason) for name, row in rows.items()} == {
        "wide": (3600, 10_800, "room"),
        "quick": (0, 600, ""),
        "capped": (600, 1300, "room"),
        "late": (50, 55, "arrival"),
        "huge": (None, None, "too_big"),
    }
    assert rows["wide"].detail == "waits for old, capped, quick to end on m0"
    assert (rows["wide"].machine, rows["wide"].slots) == ("m0", [0, 1, 2])


def test_a_wait_for_quota_is_named():
    running = [job("mate", machine="m0", slots=[0], duration=9, quotas="q")]
    waiting = job("j", duration=1, quotas="q", selector={"rack": "b"})
    instance = cluster([waiting], 2, running=running, quotas=[{"id": "q", "gpu_units": 100}])
    instance.machines[1].labels["rack"] = "b"
    (row,) = fragpack.forecast(instance).jobs
    assert (row.start, row.reason, row.waits_for) == (9, "quota", ["mate"])


def test_a_job_behind_one_with_no_known_end_is_told_so():
    result = fragpack.forecast(
        cluster([job("j", duration=1)], running=[job("r", machine="m0", slots=[0])])
    )
    assert result.jobs[0].start is None
    assert result.jobs[0].detail.startswith("waits for an end that is unknown")
    assert result.warnings == ["jobs whose end is unknown are taken to keep their room: 1 of 2"]


def test_a_limit_that_has_no_effect_gets_a_warning():
    instance = cluster([job("a", duration=5)])
    assert fragpack.forecast(instance).warnings == []
    assert "has no effect" in fragpack.forecast(instance, time_limit=30).warnings[0]
    assert fragpack.forecast(instance, "auto", time_limit=30).warnings == []


def test_it_starts_nothing_in_the_past():
    assert fragpack.forecast(cluster([job("j", arrival=1, duration=1)], now=9)).jobs[0].start == 9


@pytest.mark.parametrize("method", ["greedy", *TIMED_METHODS])
def test_a_replay_starts_every_job_when_the_forecast_said(method):
    waited = 0
    for seed in range(10):
        instance = with_times(fleet_instance(seed, machine_count=8), seed, latest_arrival=0)
        said, ran = (
            fragpack.forecast(instance, method),
            fragpack.replay(instance, method, mode="timed"),
        )
        # A job has a row for each time that it is evicted.
        rows = (*said.jobs, *{row.job: row for row in said.evicted}.values())
        assert {(r.job, r.start, r.machine) for r in rows} == {
            (r.job, r.start, r.machine) for r in ran.jobs
        }
        assert all(row.detail for row in rows if row.start != 0)
        waited += sum(bool(row.start) for row in rows)
    assert waited > 20


def test_apply_states_when_jobs_started_and_drops_those_that_ended():
    running = [job("old", 10, machine="m0", slots=[0], duration=30)]
    jobs = [
        job("brief", 10, arrival=2, duration=10),
        job("long", 10, duration=11),
        job("stays", 10),
    ]
    instance = cluster(jobs, running=running, now=5)
    plan = fragpack.solve(instance, "greedy")
    kept = fragpack.apply(instance, plan, now=15)
    assert [j.started for j in kept.running] == [5] * 4
    later = fragpack.apply(instance, plan, now=15, drop_finished=True, jobs=[jobs[0]])
    assert ([j.id for j in later.running], len(later.jobs)) == (["old", "long", "stays"], 1)


def test_the_rest_of_a_gang_can_start_once_its_other_members_have_finished():
    running = [job(name, 10, machine="m0", slots=[0], duration=1, group="g") for name in "ab"]
    groups = [{"id": "g", "min_placed": 2}]
    instance = cluster([job("c", group="g")], running=running, groups=groups)
    plan = fragpack.solve(instance, "greedy")
    with pytest.warns(fragpack.InputWarning, match="min_placed is now 1"):
        later = fragpack.apply(instance, plan, now=1, drop_finished=True)
    assert fragpack.solve(later, "greedy").placements[0].job == "c"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fragpack.save(backlog(now=1_800_000_000), "b.json")

    def run(line):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_the_command_draws_the_timeline(run):
    (line,) = [line for line in run("forecast b.json").splitlines() if line.startswith("wide")]
    assert line.split()[1:8] == ["now", "2027-01-15", "09:00", "UTC", "1", "h", "·" * 16 + "█" * 16]


def test_the_command_prints_data(run):
    jobs = json.loads(run("forecast b.json --json --method easy"))["jobs"]
    assert [(row["job"], row["start"]) for row in jobs[::4]] == [
        ("wide", 1_800_003_600),
        ("huge", None),
    ]
    assert next(csv.DictReader(run("forecast b.json --csv").splitlines()))["slots"] == "0 1 2"


def test_explain_says_what_a_job_is_waiting_for(run):
    run("solve b.json -m horizon -o plan.json")
    said = "it waits for old, capped, quick to end on m0, and can run at 2027-01-15 09:00 UTC"
    assert said in run("explain b.json plan.json wide")
    assert "Forecast" not in run("explain b.json plan.json quick")


def test_the_page_and_the_plots_draw_each_job(run, tmp_path):
    run("forecast b.json --report page.html")
    assert "waits for old, capped, quick to end on m0" in (tmp_path / "page.html").read_text()
    plots = fragpack.plot(fragpack.forecast(backlog()))
    (axes,) = plots["timeline"].axes
    names = [name.get_text() for name in axes.get_yticklabels()]
    assert dict(zip(names, (bar.get_x() for bar in axes.containers[1]), strict=True)) == {
        "quick": 0,
        "late": 50,
        "capped": 600,
        "wide": 3600,
    }
    assert plots["load"].axes[0].lines[0].get_ydata()[0] == 4


def test_apply_drops_finished_jobs_on_request(run):
    run("solve b.json -m horizon -o plan.json")
    after = json.loads(run("apply b.json plan.json --now 1800000600 --drop-finished"))
    assert [row["id"] for row in after["running"]] == ["old"]
