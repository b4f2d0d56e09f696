"""Shapes, services and spread in summaries, on the terminal, on the page and in a notebook."""

import io
import json
import re

import pytest
from rich.console import Console
from typer.testing import CliRunner

import fragpack
from choice_cases import chosen, only_a_service
from fragpack.cli.app import app
from fragpack.model import Instance, Plan
from fragpack.model.units import STANDARD
from fragpack.operating.summary import summarize
from fragpack.report.html.job_tables import JobTables
from fragpack.report.html.map_data import map_data
from fragpack.report.review import review
from fragpack.report.terminal.planning import print_forecast, print_sizing
from fragpack.report.terminal.plans import print_comparison, print_plan, print_verdict
from fragpack.report.terminal.replays import print_replay
from random_instances import choice_instance
from shown_text import lines_of, words_of
from small_cases import HOSTILE, busy, job, machine


def printed(instance, plan):
    return lines_of(print_plan, instance, plan, summarize(instance, plan))


def after(lines, line, count):
    return lines[lines.index(line) + 1 :][:count]


def test_a_job_is_one_job_with_the_gpus_of_its_first_shape_and_a_replica_is_none():
    summary = summarize(*chosen())
    assert (summary.jobs, summary.placed, summary.unplaced) == (4, 3, 1)
    assert (summary.tally.gpus_asked, summary.tally.gpus_served) == (3 + 0.5 + 12 + 0.5, 4)
    [team] = summary.by_quota
    assert (team.submissions, team.gpus_served, team.used) == (1, 3, {"gpu_units": 650})


def test_a_summary_has_each_jobs_shape_and_each_services_supply():
    summary = json.loads(summarize(*chosen()).model_dump_json())
    assert [tuple(row.values()) for row in summary["shapes"]] == [
        ("train", 1, "2 × 2 A100", 5, "too_big", "wants 3 GPUs"),
        ("tune", 0, "0.5 L4", 0, "", ""),
    ]
    chat = summary["services"][0]
    assert [tuple(row.values()) for row in chat.pop("by_shape_and_zone")] == [
        (None, "0.5 A100", "a", 1, 30),
        (0, "1 A100", "a", 1, 100),
        (1, "1 L4", "b", 1, 100),
    ]
    assert chat == {
        **{"service": "chat", "rank": 0, "demand": 200, "throughput": 230, "unmet": 0.25},
        **{"survive": "zone", "zone_label": "zone", "after_worst_loss": 100},
        **{"replicas": 3, "new_replicas": 2, "price": 6 + 2, "preference": 2},
        **{"reason": "cluster_full", "detail": "wants 1 GPU"},
    }


def test_without_choices_no_output_speaks_of_them():
    instance, plan = busy()
    row = fragpack.compare(instance, "greedy").rows[0]
    shown = [*printed(instance, plan), plan._repr_html_(), *row.flat()]
    shown += [*summarize(instance, plan).model_dump()]
    assert not re.search("shape|service|replica|preference", " ".join(shown), re.IGNORECASE)


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([{"gpu_units": 1000, "gpu_count": 2}], "2 GPUs"),
        ([{"gpu_units": 125}], "0.125 GPU"),
        ([{"gpu_units": 500, "gpu_count": 2}], "2 slots of 0.5 GPU"),
        ([{"gpu_memory": 20}], "0.25 GPU"),
        ([{"cpu_units": 2000}], "2 cores"),
        ([{}], "no GPU"),
        ([{"gpu_units": 1000, "memory_units": n} for n in (2048, 9999)], "1 GPU, 2 GiB of memory"),
        (
            [{"gpu_units": 1000, "selector": {"pool": p}} for p in ("spot", "own")],
            "1 GPU, pool spot",
        ),
        ([{"gpu_units": 1000, "resources": {"nic": n}} for n in (2, 4)], "1 GPU, 2 nic"),
    ],
)
def test_a_shapes_words_tell_it_from_the_jobs_other_shapes(shapes, words):
    sizes = {"cpu_units": 4000, "memory_units": 4096, "gpu_memory": 80, "resources": {"nic": 2}}
    host = machine("m", [1000, 1000], labels={"pool": "spot"}, **sizes)
    instance = Instance(machines=[host], jobs=[{"id": "j", "shapes": shapes}], units=STANDARD)
    [row] = summarize(instance, fragpack.solve(instance, "greedy")).shapes
    assert row.runs_as == words


def test_the_terminal_shows_shapes_services_and_their_causes():
    lines = printed(*chosen())
    assert lines[0].startswith("0 of 2 services met; 4 of 16 GPUs served, ")
    assert lines[1:3] == [
        "Placed 3 of 4 jobs and 2 new replicas; 1 unplaced",
        "1 job in a later shape; GPUs served count the first",
    ]
    assert {"chat 3 200 230 100 8 2", "chat running 0.5 A100 1 30 a (1)"} <= set(lines)
    assert {"chat 1 1 L4 1 100 b (1)", "train 1 2 × 2 A100", "tune 0 0.5 L4"} <= set(lines)
    assert after(lines, "Service chat is short, cluster full:", 2) == [
        "serves 230 of 200, and 100 after the loss of one zone",
        "wants 1 GPU",
    ]
    assert after(lines, "1 job not in the first shape, too big:", 1) == ["train: wants 3 GPUs"]
    assert after(lines, "1 job unplaced, too big:", 3) == [
        "whale:",
        "in shape 0: wants 4 GPUs",
        "in shapes 1, 2: wants 3 GPUs",
    ]
    assert any(line.startswith("preference ") for line in lines)
    assert "\x1b" not in "".join(lines)


def test_a_shapes_cause_stays_set_in_on_a_narrow_terminal():
    instance, plan = chosen()
    text = io.StringIO()
    print_plan(Console(file=text, width=28), instance, plan, summarize(instance, plan))
    assert "\n    in shapes 1, 2: wants 3\n      GPUs\n" in text.getvalue()


def test_a_plan_that_gives_no_reasons_is_still_seen_to_fall_short():
    instance, plan = chosen()
    bare = plan.model_copy(update={"fallbacks": [], "shortfalls": []})
    assert "1 job not in the first shape, no reason given:" in printed(instance, bare)
    checked = lines_of(print_verdict, instance, bare, fragpack.check(instance, bare))
    assert "Service chat is short, no reason given:" in checked


def test_a_shortfall_is_never_rounded_away():
    instance = only_a_service()
    instance = instance.replace(services=[dict(instance.services[0]) | {"demand": 120.0001}])
    assert "serves 120 of 120.0001" in printed(instance, fragpack.solve(instance, "greedy"))


def test_services_alone_count_no_jobs(report_of):
    instance = only_a_service()
    plan = fragpack.solve(instance, "first-fit")
    lines = printed(instance, plan)
    assert lines[:2] == [
        "1 of 1 service met; 0 GPUs stranded; 1 of 1 machine in use",
        "Placed 2 new replicas",
    ]
    assert "chat 0 1 GPU 2 120 west (2)" in lines
    assert not any(line.startswith("preference ") for line in lines)
    assert "plan: 2 new replicas, total" in plan._repr_html_()
    assert review("", instance, {"mine": plan}).reference == "greedy"
    page = words_of(report_of(lambda: (instance, plan)))
    assert "Services met 1 of 1, by 2 replicas" in page
    compared = lines_of(print_comparison, fragpack.compare(instance, "greedy"))
    assert compared[0] == "instance: 1 service, no bound proved"
    assert compared[1].startswith("Method Services met Replicas Stranded")


def test_a_comparison_counts_later_shapes_and_services():
    train = job("train", 100, shapes=[{"gpu_count": 3}, {"gpu_count": 1, "machine_count": 2}])
    instance = only_a_service().replace(machines=[machine("m", count=3)], jobs=[train])
    lines = lines_of(print_comparison, fragpack.compare(instance, "greedy"))
    assert lines[0] == "instance: 1 job, 1 service, no bound proved"
    assert lines[1].startswith("Method Placed Later shape Services met Replicas GPUs served")
    assert lines[3].startswith("greedy 1 1 1 2 ")


def test_the_page_shows_shapes_services_and_spread(report_of):
    page = words_of(report_of(chosen))
    assert "GPUs served 4 of 16 asked for, by first shapes" in page
    assert "In a later shape 1 of 2 placed with shapes Services met 0 of 2, by 3 replicas" in page
    assert "train 1 2 × 2 A100 too big wants 3 GPUs tune 0 0.5 L4 - -" in page
    assert "chat cluster full serves 230 of 200, and 100 after the loss of one zone" in page
    assert "web - 0 1 placed a skew 1 over zone (limit 1); at most 1 on one zone" in page
    assert "train team 0 2 placed a -" in page
    assert HOSTILE.split("\x1b")[0] not in report_of(chosen).read_text()


def test_a_job_that_waits_has_the_size_of_its_whole_first_shape():
    assert JobTables(*chosen()).queue == (["9 to 16 GPUs"], {0: [1]})


def test_a_notebook_counts_no_member_or_replica_as_a_job():
    shown = chosen()[1]._repr_html_()
    counts = (
        "4 placements, 1 job unplaced, 1 job in a later shape, 2 new replicas, 2 services short"
    )
    assert counts in shown
    assert "<summary>fallbacks: 1</summary>" in shown


@pytest.fixture
def command(tmp_path):
    """The lines that a command prints for `chosen`, whose files stand for INSTANCE and PLAN."""
    paths = {name: str(tmp_path / f"{name}.json") for name in ("INSTANCE", "PLAN")}
    for document, path in zip(chosen(), paths.values(), strict=True):
        fragpack.save(document, path)

    def command(line):
        result = CliRunner().invoke(app, [paths.get(word, word) for word in line.split()])
        assert result.exit_code == 0, result.output
        return [" ".join(each.split()) for each in result.stdout.splitlines()]

    return command


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("explain INSTANCE PLAN train", "The job runs in shape 1, as 2 × 2 A100"),
        ("explain INSTANCE PLAN train-1", "Not in its first, too big: fits no machine"),
        ("explain INSTANCE PLAN whale", "in shapes 1, 2: fits no machine"),
        ("explain INSTANCE PLAN chat", "Service chat is short: cluster_full"),
        ("explain INSTANCE PLAN chat", "For one more replica in shape 0"),
        ("explain INSTANCE PLAN chat-1", "It is a replica of chat, in shape 1"),
        ("headroom INSTANCE --like chat", "Room for 2 more replicas, on 1 machine"),
        ("headroom INSTANCE --like train", "Shape 1: GPU 2 × 100, CPU 2, memory 8, on each of 2"),
        ("check INSTANCE PLAN", "chat 3 200 230 100 8 2"),
        ("defrag INSTANCE --time-limit 0.2", "Service Replicas Demand Throughput"),
        (
            "sweep INSTANCE --methods greedy",
            "Method Runs Total GPU allocation Unplaced Services met",
        ),
    ],
)
def test_each_command_speaks_of_shapes_and_services(command, line, shown):
    assert any(each.startswith(shown) for each in command(line))


def late_and_short():
    """`train` comes at 5 and takes two machines. The only L4 meets 60 of the service's 100."""
    shapes = [{"gpu_count": 3}, {"gpu_count": 2, "machine_count": 2}]
    [service] = only_a_service().services
    return Instance(
        machines=[machine("m", count=2, gpu_type="A100"), machine("l4", [100], gpu_type="L4")],
        jobs=[job("train", 100, shapes=shapes, arrival=5, duration=10)],
        services=[dict(service) | {"gpu_type": "L4"}],
        now=0,
    )


def test_a_forecast_counts_no_replica_as_a_job(report_of):
    result = fragpack.forecast(late_and_short())
    lines = lines_of(print_forecast, result, 5)
    assert lines[1:3] == [
        "Jobs 0 start now, 1 later",
        "Services in the end 0 of 1 met; short: chat by 40.0%",
    ]
    page = words_of(report_of(lambda: [result]))
    assert "train (shape 1: 2 × 2 A100) 5 5 0 m-0, m-1" in page
    assert "New replicas Job Arrival Start Wait On chat (1 replica) now now 0 l4" in page


@pytest.mark.parametrize("mode", ["fill", "timed"])
def test_a_replay_shows_later_shapes_and_what_services_lack(mode, report_of):
    result = fragpack.replay(late_and_short(), "greedy", mode=mode)
    assert lines_of(print_replay, result)[1:4] == [
        "Jobs 1 of 1 placed, 0 rejected",
        "In a later shape 1 job",
        "Services in the end 0 of 1 met; short: chat by 40.0%",
    ]
    assert "in the end 0 of 1; short: chat by 40.0%" in words_of(report_of(lambda: [result]))


def test_a_sizing_counts_no_short_service_as_a_job(report_of):
    instance = late_and_short().replace(machines=[], now=5)
    result = fragpack.size(instance, [machine("kind", gpu_type="A100", price=10)], time_limit=5)
    lines = lines_of(print_sizing, result)
    assert lines[:3] == ["Buy 2 machines for 20", "The job placed.", "0 of 1 service met."]
    assert "train 1 2 × 2 A100" in lines
    assert sum("is excluded from" in line for line in lines) == 1
    page = words_of(report_of(lambda: [result]))
    assert "Jobs placed 1 none left out In a later shape 1" in page


@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
@pytest.mark.parametrize("seed", range(40))
def test_all_plans_of_an_instance_count_alike_and_are_drawn_as_they_are(seed):
    instance = choice_instance(seed)
    plans = {method: fragpack.solve(instance, method) for method in ("greedy", "first-fit")}
    idle = Plan(placements=[], unplaced=[{"job": job.id} for job in instance.jobs])
    asked, drawn = summarize(instance, idle).tally, map_data(instance, plans, "greedy")
    for plan, view in zip(plans.values(), drawn["views"], strict=True):
        summary = summarize(instance, plan)
        assert summary.placed + summary.unplaced == summary.jobs == len(instance.jobs)
        assert summary.tally.gpus_asked == asked.gpus_asked
        assert summary.tally.submissions == asked.submissions
        assert {s.job for s in summary.shapes if s.shape} == {row.job for row in plan.fallbacks}
        assert [s.service for s in summary.services if s.unmet] == [
            row.service for row in plan.shortfalls
        ]
        costs = [*(s.cost for s in summary.shapes), *(s.preference for s in summary.services)]
        assert sum(costs) == pytest.approx(plan.objective.preference)
        hosted = [drawn["jobs"][row[0]] for each in view["machines"] for row in each["tenants"]]
        assert {(row.job, f"shape {row.shape}") for row in plan.placements if row.shape} <= {
            (row[0], *row[3:4]) for row in hosted
        }
        assert printed(instance, plan)
