"""Where moves gain at a stage, `defrag` says so, since the total alone may rise."""

import pytest

import fragpack
from fragpack.report.content.defrag import budgets_listing, findings

CARD = {"gpu_units": 100}
PAIR = {"id": "pair", "gpu_count": 2, **CARD}
SINGLES = {"id": "single", "count": 2, **CARD}


def defragmented(jobs, cards=2, spot=(), **more):
    """Each of two machines runs a job on its first card, so the pair needs a move or a victim."""
    machines = {"id": "m", "count": 2, "cpu_units": 8, "memory_units": 8}
    running = [
        {"id": f"r{n}", "machine": f"m-{n}", "slots": [0], "preemptible": n in spot, **CARD}
        for n in (0, 1)
    ]
    instance = fragpack.Instance.model_validate(
        {"machines": [machines | {"gpu_slots": [100] * cards}], "running": running, "jobs": jobs}
        | more
    )
    return fragpack.defrag(instance, 1, work_limit=1)


@pytest.mark.parametrize(
    ("case", "gain", "column"),
    [
        ({"jobs": [PAIR | {"rank": 1}, SINGLES]}, "more work of rank 1 served", "Rank 1 unserved"),
        (
            {
                "jobs": [PAIR | {"quotas": ["a"]}, SINGLES],
                "quotas": [{"id": "a", "guarantee": 200}],
            },
            "more entitled work of rank 0 served",
            "Rank 0 entitled",
        ),
        (
            {"jobs": [PAIR | {"rank": 1}], "spot": [0]},
            "less work of rank 0 evicted",
            "Rank 0 evicted",
        ),
    ],
)
def test_the_headline_and_the_table_show_the_stage_that_gains(case, gain, column):
    result = defragmented(**case)
    assert gain in next(findings(result)).text
    listing = budgets_listing(result)
    before, after = (row[listing.header.index(column)] for row in listing.rows)
    assert (before != "0", after) == (True, "0")


def test_a_stage_that_no_budget_changes_is_not_shown():
    result = defragmented([PAIR | {"rank": 1}, SINGLES], cards=3)
    assert result.plan.stages
    assert not any("Rank" in title for title in budgets_listing(result).header)
    assert "rank" not in next(findings(result)).text
