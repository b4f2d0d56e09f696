"""What results say of teams that lend and reclaim."""

import json
import re

import pytest
from typer.testing import CliRunner

import fragpack
from fragpack import InputError, Instance, explain, solve
from fragpack.cli.app import app
from fragpack.model import Unplaced
from fragpack.operating.summary import summarize
from fragpack.report.content.plain_units import quota_use
from fragpack.report.content.plans import by_reason
from fragpack.report.content.teams import teams_listing
from random_instances import lending_instance
from small_cases import job, machine


def held(name, slot, team, **fields):
    return job(name, 100, machine="m", slots=[slot], quotas=[team], **fields)


def lab():
    """Red has borrowed 3 GPUs, of which one can be had back. `more` is beyond any guarantee."""
    return Instance(
        machines=[machine("m", gpu_slots=[100] * 4, resources={"efa": 4})],
        running=[
            held("loan", 0, "red", preemptible=True, rank=5),
            *(held(f"fixed-{slot}", slot, "red", resources={"efa": 1}) for slot in (1, 2, 3)),
        ],
        jobs=[
            job("claim", 100, quotas=["blue"]),
            job("pair", 100, gpu_count=2, quotas=["blue"]),
            job("more", 100, quotas=["red"]),
        ],
        quotas=[
            {"id": "red", "parent": "lab", "guarantee": 100, "resources": {"efa": 4}},
            {"id": "green", "guarantee": 300, "reserved": 100},
            {"id": "lab", "gpu_units": 800},
            {"id": "blue", "parent": "lab", "guarantee": 400, "reserved": 200},
            {"id": "budget", "disruptions": 1},
        ],
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fragpack.save(lab(), "lab.json")
    fragpack.save(solve(lab(), "greedy"), "plan.json")

    def run(command):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return re.sub(r"(?<=\S) +", " ", result.stdout).replace(" \n", "\n")

    return run


def test_the_tree_says_what_each_team_holds_borrows_and_lends():
    summary = summarize(lab(), solve(lab(), "greedy"))
    listing = teams_listing(summary.teams, summary.units)
    assert [listing.header, *map(list, listing.rows)] == [
        ["Team", "Guarantee", "Reserves", "Held", "Holds", "Borrows", "Lends", "Entitled served"],
        ["green", "3", "1", "0", "0", "0", "2", "-"],
        ["lab", "-", "0", "4", "4", "-", "-", "1 of 3 GPUs"],
        ["  red", "1", "0", "4", "3", "2", "0", "-"],
        ["  blue", "4", "2", "0", "1", "0", "2", "1 of 3 GPUs"],
    ]
    cut = teams_listing(summary.teams, summary.units, most=1)
    assert [row[0] for row in cut.rows] == ["lab", "  blue"]
    assert cut.note.startswith("and 2 more")
    uses = {row.quota: quota_use(row) for row in summary.by_quota}
    assert (uses["lab"], uses["red"]) == ("4 of 8 GPUs (and 1 reserved)", "3 of 4 efa")


def test_solve_shows_failed_claims_first_and_who_reclaims_from_whom(run):
    text = run("solve lab.json -m greedy")
    assert "Entitled jobs: 1 of 3 GPUs served, with 1 job evicted for them" in text
    parts = [
        "1 entitled job unplaced, not preemptible:",
        "\nloan claim red blue\n",
        "1 job unplaced",
    ]
    assert sorted(parts, key=text.index) == parts
    assert json.loads(run("solve lab.json -m greedy --json"))["claims"] == {
        "gpus": 3,
        "gpus_served": 1,
        "failed": ["pair"],
        "reclaims": [{"job": "loan", "team": "red", "claims": {"claim": "blue"}}],
    }


def test_the_other_commands_show_teams(run):
    assert "Of them entitled" in run("compare lab.json --methods greedy")
    [row] = json.loads(run("compare lab.json --methods greedy --json"))
    assert row["entitled_gpus_served"] == 1
    text = run("defrag lab.json --time-limit 1")
    assert "First, 1 job must be evicted, 1 for entitled jobs." in text
    assert "\n  red 1 0 4 3 2 0" in text


def test_the_page_has_the_tree_the_failed_claims_and_the_reclaims(tmp_path):
    fragpack.write_report(tmp_path / "page.html", lab(), solve(lab(), "greedy"))
    page = (tmp_path / "page.html").read_text()
    parts = ["1 entitled job: not preemptible", '<td class="words">  blue</td>', "Reclaimed by"]
    assert sorted(parts, key=page.index) == parts


def test_caps_alone_add_nothing():
    instance = Instance(
        machines=[machine("m")],
        jobs=[job("a", 100, quotas=["q"])],
        quotas=[{"id": "q", "gpu_units": 100}],
    )
    plan = solve(instance, "greedy")
    assert summarize(instance, plan).model_dump().keys().isdisjoint({"teams", "claims"})
    assert explain(instance, plan, "a").entitled is None
    assert explain(instance, plan, "q").quota.tallies[0].started == 1


def test_explain_says_who_is_entitled(run):
    assert "It is entitled by the guarantee of blue" in run("explain lab.json plan.json pair")
    assert "It is not entitled" in run("explain lab.json plan.json more")
    assert "It is " not in run("explain lab.json plan.json fixed-1")


@pytest.mark.parametrize(
    ("team", "rank", "sentence"),
    [
        (
            "red",
            5,
            "ran on 'm' while 'red' held 100 gpu_units, above its guarantee of 0; "
            "it makes room there for 'new' (entitled by 'blue')",
        ),
        (
            "guest",
            5,
            "ran on 'm' under no guarantee; it makes room there for 'new' (entitled by 'blue')",
        ),
        ("blue", 0, "has rank 0 and ran on 'm'; it makes room there for 'new' (rank 1)"),
    ],
)
def test_an_eviction_names_its_true_cause(team, rank, sentence):
    instance = Instance(
        machines=[machine("m", gpu_slots=[100])],
        running=[held("old", 0, team, preemptible=True, rank=rank)],
        jobs=[job("new", 100, quotas=["blue"], rank=1)],
        quotas=[{"id": "red", "guarantee": 0}, {"id": "guest"}, {"id": "blue", "guarantee": 200}],
    )
    plan = solve(instance, "greedy")
    assert explain(instance, plan, "old").detail == sentence
    assert len(summarize(instance, plan).claims.reclaims) == (team != "blue")


def test_explain_takes_a_quota(run):
    plan = fragpack.load_plan("plan.json")
    red, blue = (explain(lab(), plan, name).quota for name in ("red", "blue"))
    assert [team.quota for team in red.teams] == ["lab", "red"]
    assert ([row.job for row in red.unplaced], red.failed_claims) == (["more"], [])
    assert blue.failed_claims == ["pair"]
    assert [row.job for row in red.reclaims + blue.reclaims] == ["loan", "loan"]
    text = run("explain lab.json plan.json lab")
    assert text.startswith("Quota lab starts 1 of 3 submissions, and has 1 evicted")
    with pytest.raises(InputError, match="did you mean 'green'"):
        explain(lab(), plan, "greens")


@pytest.mark.parametrize(
    ("teams", "named"),
    [
        (["a"], "'a'"),
        (["a", "it's", "c\\"], "'a', \"it's\" or 'c\\\\'"),
        (list("abcde"), "'a', 'b', 'c' or one of 2 others"),
    ],
)
def test_causes_that_differ_only_by_team_are_one(teams, named):
    rows = [
        Unplaced(job=team, reason="protected", detail=f"is within the guarantee of {team!r}, but")
        for team in teams
    ]
    assert by_reason(rows)[0].causes == [(f"is within the guarantee of {named}, but", teams)]
    assert len(by_reason(rows, by_team=True)[0].causes) == len(teams)


@pytest.mark.parametrize("seed", range(40))
def test_the_figures_of_random_trees_agree_with_the_plan(seed):
    instance = lending_instance(seed)
    plan = solve(instance, "greedy")
    summary = summarize(instance, plan)
    for quota in instance.quotas:
        explained = explain(instance, plan, quota.id)
        assert set(explained.quota.failed_claims) <= {row.job for row in explained.quota.unplaced}
    for row in plan.unplaced:
        is_failed = summary.claims is not None and row.job in summary.claims.failed
        assert bool(explain(instance, plan, row.job, top=0).entitled) == is_failed
    for row in summary.claims.reclaims if summary.claims else ():
        assert explain(instance, plan, row.job, top=0).state == "evicted"
        assert row.claims.keys() <= {each.job for each in plan.placements}


def test_made_up_teams_borrow_and_reclaim():
    instance = fragpack.generate(20, guarantees=1, running=0.9, load=0.4)
    summary = summarize(instance, solve(instance, "greedy"))
    assert len({team.guarantee for team in summary.teams}) == 1
    assert summary.gpus - 4 < sum(team.guarantee for team in summary.teams) / 1000 <= summary.gpus
    assert any(team.held_before > team.guarantee for team in summary.teams)
    assert summary.claims.reclaims
    assert summary.unplaced
