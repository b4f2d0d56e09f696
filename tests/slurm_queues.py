"""Seeded random queues on a real Slurm, with the starts that it plans for them."""

import getpass
import math
import random
import re
import time
import warnings
from contextlib import contextmanager

from fragpack import export_slurm, solve
from slurm_cluster import running_slurm
from slurm_records import Imported

NODES = {f"n{k}": ("gpu:a100:4", "ib") for k in range(1, 9)}
# By default, backfill frees running jobs in batches that double in span, and plans a job for the
# end of a batch. That is later than it will start.
EXACT = ",bf_window_linear=1"
# Above any that Slurm gives, as to a job that is released.
_PRIORITIES = range(4_294_950_000, 4_294_951_000)


def cluster(folder, scheduler=EXACT):
    return running_slurm(
        folder, NODES, "SwitchName=leaf Nodes=n[1-8]\n", "", f",bf_max_time=60{scheduler}"
    )


@contextmanager
def random_queue(slurm, seed, *, shares, far=False, length=20, minutes=(10, 120)):
    """Jobs on every node, a reservation of some, and `length` more jobs of random priority.

    Unless a job `shares`, it takes more than half of each of its nodes. Unless the reservation is
    `far`, it begins before any job could end. Backfill tests a job against reservations as if it
    started now, so it plans jobs across one that is further off.
    """
    rng = random.Random(seed)

    def submit(options, cards):
        limit = rng.randint(*minutes)
        slurm.submit(f"{options} --gres=gpu:{cards} -c{3 * cards} -t {limit}", 60 * limit - 1)

    free = rng.sample(list(NODES), len(NODES))
    while free:
        hosts = [free.pop() for _ in range(min(rng.choice((1, 1, 1, 2)), len(free)))]
        for cards in rng.choice(((4,), (3,), (2, 1), (2, 2), (1, 1, 2))):
            submit(f"-N{len(hosts)} -w {','.join(hosts)}", cards)
    slurm.wait_for("squeue -h -o %T", ["RUNNING"])
    shortest, longest = minutes
    start = rng.randint(30 * longest, 120 * longest) if far else rng.randint(30, 50 * shortest)
    slurm.run(
        f"scontrol create ReservationName=works Users={getpass.getuser()} Flags=maint,ignore_jobs "
        f"StartTime=now+{start} Duration={rng.randint(*minutes)} "
        f"Nodes={','.join(rng.sample(list(NODES), rng.choice((2, 4, 8))))}"
    )
    for priority in rng.sample(_PRIORITIES, length):
        cards = rng.choice((1, 1, 2, 4) if shares else (3, 4))
        submit(f"-N{rng.choice((1, 1, 1, 2, 2, 3, 4))} --priority={priority}", cards)
    try:
        yield rng
    finally:
        slurm.cancel_all()
        if "works" in slurm.run("scontrol show reservation"):
            slurm.run("scontrol delete ReservationName=works")


def planned_starts(slurm):
    """By job, when it started or is planned to, once that has outlasted two rounds of backfill.

    Backfill now and then leaves a job without a plan, where whole minutes make two plans overlap.
    """
    last, since, deadline = None, 0, time.monotonic() + 120
    while True:
        rounds = _backfill_rounds(slurm)
        rows = (line.split() for line in slurm.run("squeue -h -o '%i %S'").splitlines())
        if (starts := dict(rows)) != last:
            last, since = starts, _backfill_rounds(slurm)
        elif rounds >= since + 2:
            return {id: _seconds(start) for id, start in starts.items() if start != "N/A"}
        assert time.monotonic() < deadline, f"backfill does not settle: {starts}"
        time.sleep(0.3)


def _backfill_rounds(slurm):
    return int(re.search(r"Backfilling stats.*?Total cycles: *(\d+)", slurm.run("sdiag"), re.S)[1])


def pin_small_jobs(slurm, rng):
    """Submit some behind the queue, held. Run a plan's script, and release the jobs that it pins.

    Returns the nodes of each pin, and by job ahead, how many seconds later it is now planned.
    """
    held = [slurm.submit(f"--hold --gres=gpu:1 -t {rng.randint(5, 200)}") for _ in range(8)]
    before, instance = planned_starts(slurm), imported(slurm, plan_held=True).instance
    waiting = slurm.run("squeue -h -t PENDING -o %i").split()
    with warnings.catch_warnings(action="ignore"):
        script = export_slurm(instance, solve(instance, method="greedy"))
    (slurm.folder / "pin.sh").write_text(script)
    slurm.run("sh pin.sh")
    pins = dict(re.findall(r"JobId=(\d+) ReqNodeList=(\S+)", script))
    for id in pins.keys() & held:
        slurm.run(f"scontrol release {id}")
    after = planned_starts(slurm)
    return pins, {id: after.get(id, math.inf) - before[id] for id in waiting if id in before}


def _seconds(moment):
    return time.mktime(time.strptime(moment, "%Y-%m-%dT%H:%M:%S"))


def imported(slurm, **options):
    kinds = ("node", "job", "partition", "reservation")
    return Imported(*(slurm.dump(f"{k}.txt", f"scontrol -a -d show {k}") for k in kinds), **options)


def starts_of(forecast):
    """By Slurm's job."""
    return {row.gang or row.job: row.start for row in forecast.jobs}


def distances(starts, others):
    """In seconds, for the jobs that are in both."""
    return [abs((start or math.inf) - others[id]) for id, start in starts.items() if id in others]


def real_starts(slurm, ids):
    """Wait until these jobs have started."""
    starts = {}
    while not starts.keys() >= set(ids):
        time.sleep(5)
        rows = map(str.split, slurm.run("squeue -h -t all -o '%i %T %S'").splitlines())
        starts |= {id: _seconds(at) for id, state, at in rows if id in ids and state != "PENDING"}
    return starts
