"""Forecasts and pins, against the plans of a real Slurm's backfill."""

import getpass
from datetime import datetime, timedelta

import pytest

from fragpack import forecast
from slurm_cluster import needs_slurm
from slurm_queues import (
    cluster,
    distances,
    imported,
    pin_small_jobs,
    planned_starts,
    random_queue,
    starts_of,
)
from slurm_records import Imported

pytestmark = needs_slurm


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


def test_forecasts_agree_with_the_starts_that_backfill_plans(slurm):
    found = []
    for seed in range(3):
        with random_queue(slurm, seed, shares=False, length=10):
            planned = planned_starts(slurm)
            found += distances(starts_of(forecast(imported(slurm).instance)), planned)
    assert len(found) >= 27 and sum(each <= 120 for each in found) >= 0.95 * len(found), found


def test_pins_delay_no_job_ahead_and_start_their_own(slurm):
    pin_count = 0
    for seed in range(2):
        with random_queue(slurm, seed, shares=False, far=True, length=2) as rng:
            pins, delays = pin_small_jobs(slurm, rng)
            assert delays and max(delays.values()) <= 60, delays  # Slurm plans in whole minutes.
            for id, nodes in pins.items():
                slurm.wait_for(f"squeue -h -j {id} -o '%T %N'", [f"RUNNING {nodes}"])
            pin_count += len(pins)
    assert pin_count


def test_the_future_is_read_from_slurms_own_words(slurm):
    def submit(options):
        return slurm.submit(f"--gres=gpu:1 -t 10 {options}")

    reserve = f"scontrol create Users={getpass.getuser()} Duration=60 ReservationName="
    slurm.run(f"{reserve}cores Nodes=n7 CoreCnt=2 StartTime=now Flags=daily")
    first, paused = submit("-J chain"), slurm.submit("-w n6 -c16 --mem=1G -t 10")
    slurm.wait_for("squeue -h -o %T", ["RUNNING"])
    slurm.run(f"scontrol suspend {paused}")
    began = datetime.fromisoformat(slurm.run(f"squeue -h -j {first} -o %S").strip())
    slurm.run(f"{reserve}course Nodes=n8 StartTime={began + timedelta(hours=2):%FT%T}")
    array = submit(f"-d afterok:{first} -a 1-2")
    minutes = {
        f"{array}_2": 10,
        f"{submit(f'-d aftercorr:{array} -a 1-2')}_1": 20,
        submit(f"-d afterany:{array}"): 20,
        submit("-J chain -d singleton"): 10,
        submit(f"-d after:{first}+5"): 5,
        submit(f"--begin={began + timedelta(minutes=30):%FT%T}"): 30,
        submit("--reservation=course"): 120,
        submit(f"-d afternotok:{first}"): None,
        submit(f"-d afterany:{paused}"): None,
    }
    text = imported(slurm)
    dumps = [slurm.folder / f"{kind}.txt" for kind in ("node", "reservation")]
    for found in (text, Imported(*dumps, slurm.dump("jobs.json", "squeue --json"))):
        starts, zero = starts_of(forecast(found.instance)), began.timestamp()
        assert {id: starts[id] and round((starts[id] - zero) / 60) for id in minutes} == minutes
    assert text.free("n6")[:2] == (16, 64000 - 1024) and "some cores only" in text.said
    assert text.machines["n7"].schedulable and len(text.machines["n7"].closures) > 30
