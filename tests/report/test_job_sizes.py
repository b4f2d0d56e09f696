"""Waits by job size in replays and sweeps, and curves that are true between the samples."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fragpack
from fragpack.model import Instance
from fragpack.model.phrases import IN_UNITS
from fragpack.report.content.job_sizes import longest_wait_caveat, sizes_listing
from fragpack.report.terminal.replays import print_sweep
from fragpack.simulation.replay.results import Percentiles, SizeRow
from report_cases import timed_sweep
from shown_text import lines_of
from small_cases import job, machine


def row(size, jobs=1, rejected=0, mean=0, longest=0):
    waiting = Percentiles(mean=mean, p50=mean, p90=longest, p99=longest, max=longest)
    return SizeRow(size=size, jobs=jobs, rejected=rejected, waiting=waiting)


def test_seeds_pool_into_the_mean_of_all_started_jobs_and_the_longest_wait():
    never = SizeRow(size="1 GPU", jobs=2, rejected=2, waiting=None)
    pooled = SizeRow.pooled([row("1 GPU", 4, 1, 10, 50), row("1 GPU", 1, 0, 30, 30), never])
    assert (pooled.jobs, pooled.rejected) == (7, 3)
    assert (pooled.waiting.mean, pooled.waiting.p90, pooled.waiting.max) == (15, 50, 50)


def test_methods_follow_each_other_under_each_size():
    sizes = {"a": [row("16 GPUs"), row("gang on 4 GPUs")], "b": [row("no GPU"), row("2 GPUs")]}
    sizes["b"].append(row("16 GPUs"))
    assert [" ".join(cells[:2]) for cells in sizes_listing(sizes, IN_UNITS).rows] == [
        *("no GPU b", "2 GPUs b", "16 GPUs a", "16 GPUs b", "gang on 4 GPUs a")
    ]


@pytest.mark.parametrize(
    ("rival", "is_said"),
    [
        (row("8 GPUs", longest=20), True),
        (row("8 GPUs", longest=60), False),
        (row("8 GPUs", 2, rejected=1, longest=20), False),
    ],
    ids=["far shorter", "about as long", "shorter by rejecting"],
)
def test_a_winners_far_longer_wait_is_said(rival, is_said):
    said = longest_wait_caveat({"a": [row("8 GPUs", longest=70)], "b": [rival]}, IN_UNITS)
    assert (
        said == "But the longest wait for 8 GPUs is 70 time units with a, and 20 with b." * is_said
    )


def test_a_timed_sweep_prints_waits_by_size():
    lines = lines_of(print_sweep, *timed_sweep())
    assert "part of a GPU first-fit 2 0 0 0" in lines
    assert {"1 GPU greedy 2 0 0 0", "1 GPU first-fit 2 80 80 80"} <= set(lines)


def test_a_stored_run_without_sizes_is_done_again(tmp_path):
    instance = Instance(machines=[machine("a")], jobs=[job("j", 10, arrival=0, duration=1)])

    def sweep():
        with ThreadPoolExecutor(1) as threads:
            return fragpack.sweep(
                {"a": instance}, ["greedy"], replay={}, store=tmp_path, executor=threads
            )

    [run] = sweep().runs
    assert sweep().resumed == 1
    next(tmp_path.glob("*.json")).write_text(run.model_dump_json(exclude={"sizes"}))
    assert (sweep().resumed, sweep().runs[0].sizes) == (0, run.sizes)


def test_a_curve_over_time_is_true_in_a_long_quiet_spell():
    """A thousand short jobs make the samples sparse, and three long ones end far apart."""
    short = [job(f"s{n}", 1, arrival=n / 10, duration=0.05) for n in range(1000)]
    long = [job(f"l{n}", 25, arrival=0, duration=3000 * n) for n in (1, 2, 3)]
    instance = Instance(machines=[machine("a", [100])], jobs=[*long, *short])
    result = fragpack.replay(instance, "first-fit", mode="timed")
    [line] = fragpack.plot(result)["curves"].axes[0].lines
    times = [200, 2900, 3100, 5900, 6100, 8900]
    assert list(np.interp(times, *line.get_data())) == [75, 75, 50, 50, 25, 25]
    assert len(result.samples) < 450
