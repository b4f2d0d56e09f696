"""What the page says, without a browser."""

import io
import re

import pytest
from rich.console import Console

import fragpack
from fragpack.model import Instance, Plan
from fragpack.report.html.map_data import short_names
from fragpack.report.review import review
from fragpack.report.terminal.defrag import print_defragmentation
from fragpack.report.terminal.planning import print_forecast
from report_cases import INSTANCES, fleet, long_forecast, timed_replays
from shown_text import lines_of, words_of
from small_cases import job, machine


def test_a_defragmentations_page_says_all_that_the_terminal_does(report_of):
    result = fragpack.defrag(fragpack.load(INSTANCES / "untidy.json"), [0, 2], drain=["b1"])
    printed = io.StringIO()
    print_defragmentation(Console(file=printed, width=1000), result)
    # The page has a fuller table of the moves.
    before_moves = printed.getvalue().split("Move, in order")[0]
    lines = [" ".join(line.split()) for line in before_moves.splitlines()]
    page = words_of(report_of(lambda: [result]))
    assert "Not drained: b1" in page
    assert [line for line in lines if line.strip("─") and line not in page] == []


def test_a_drains_page_names_the_machines_that_it_frees(report_of):
    result = fragpack.defrag(fragpack.load(INSTANCES / "untidy.json"), drain=["b3"])
    page = words_of(report_of(lambda: [result]))
    assert "Drained: b3" in page
    assert "Machines left empty: b3" in page


def test_a_drain_lifts_only_its_own_cordons_from_the_cluster_before():
    instance = Instance(machines=[machine("open"), machine("closed", schedulable=False)], jobs=[])
    [outcome] = fragpack.defrag(instance, drain=["open", "closed"]).outcomes
    assert [m.schedulable for m in outcome.instance_before.machines] == [True, False]
    assert (outcome.summary.before.whole_gpus_free, outcome.summary.after.whole_gpus_free) == (2, 0)


def test_the_terminal_names_a_forecasts_longest_waits_and_arrivals():
    lines = lines_of(print_forecast, *long_forecast(), 2)
    assert "Longest waits pair (499)" in lines
    assert any(line.startswith("pair (2 members) 7,001 7,500 499 ") for line in lines)


def test_a_fleets_page_leads_with_gpus_machines_and_money(report_of):
    page = words_of(report_of(fleet))
    assert "GPUs served 4 of 10 asked for GPU allocation 56.2% 18.8% before" in page
    assert "Machines in use 3 2 before Their price 3,000 2,000 before" in page
    assert "Jobs evicted 1 1 GPU: for whom" in page


def test_a_fleets_page_shows_each_quotas_use_and_who_waits(report_of):
    page = words_of(report_of(fleet))
    assert "evicted 2 4 of 8 1 of 2 4 0 0 0 of 2 0 of 2 2 1" in page
    assert "4 of 5 GPUs 1 of 1 0 0 ads 0 of 2 GPUs 0 of 2 5 1" in page
    assert "Rank 1 GPU 2 to 4 GPUs 2 0 1 0 2 0" in page


def test_a_timed_replay_states_its_unit_and_its_period(report_of):
    page = words_of(report_of(timed_replays))
    assert "Mean wait (time units)" in page
    assert "on average from time 0 to the last arrival, at time 20" in page


def test_a_fleets_page_is_one_small_file(report_of):
    racks = [machine(f"r{n}", [1000] * 8, count=16, labels={"rack": f"r{n}"}) for n in range(54)]
    batch = [job("job", 1000, gpu_count=2, count=4000, quotas=["team"])]
    instance = Instance(machines=racks, jobs=batch, quotas=[{"id": "team"}])
    spots = [(m.id, [slot, slot + 1]) for m in instance.machines for slot in (0, 2, 4, 6)]
    plan = Plan(
        placements=[
            {"job": f"job-{n}", "machine": m, "slots": s} for n, (m, s) in enumerate(spots)
        ],
        unplaced=[{"job": job.id} for job in instance.jobs[len(spots) :]],
        found_by="greedy",
    )
    page = report_of(lambda: (instance, plan)).read_bytes()
    assert len(page) < 1_000_000
    assert {link[:1] for link in re.findall(rb'(?:src|srcset|href)="(?!data:)([^"]*)', page)} == {
        b"#"
    }


def test_stages_decide_the_winner_before_the_total_does():
    instance, plan = fleet()
    instance = instance.replace(weights={"unserved": 0, "activation": 1})
    idle = Plan(placements=[], unplaced=[{"job": j.id} for j in instance.jobs], found_by="greedy")
    result = review("", instance, {"greedy": idle, "mine": plan})
    assert result.objectives["greedy"].total < result.objectives["mine"].total
    assert (list(result.ranked), result.winners) == (["mine", "greedy"], ["mine"])
    assert (result.lead.stage.rank, result.lead.saving) == (2, 0.5)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("n1 n2 a100-0001", "n1 n2 a100-0001"),
        ("openb-node-0019 openb-node-0011 login", "…0019 …0011 login"),
        ("gpu1.cluster.example.org gpu2.cluster.example.org", "gpu1… gpu2…"),
        ("ip-10-0-1-7.ec2.internal ip-10-0-2-7.ec2.internal", "…1… …2…"),
        ("training-pool-1 training-pool-10 storage-server", "…1 …10 storage-server"),
        (
            "training-pool-1 training-pool-2 inference-pool-1 inference-pool-2",
            "training…1 training…2 inferenc…1 inferenc…2",
        ),
    ],
)
def test_a_label_is_the_part_of_the_name_that_differs(names, labels):
    short = short_names(names.split())
    assert [short.get(name, name) for name in names.split()] == labels.split()
