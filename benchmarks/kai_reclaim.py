"""KAI-Scheduler's reclaim tests: do we admit as much as each expects, and evict no more?

Takes a checkout of github.com/kai-scheduler/KAI-Scheduler. Prints the cases that differ, by their
place in the file, with amounts in GPUs. Exits 1 if it finds no cause for one.
"""

import argparse
import sys
from collections.abc import Mapping, Set
from pathlib import Path
from typing import NamedTuple

import fragpack
from benchmarks.kai_cases import GPU, Outcome, read_cases
from benchmarks.running import print_header, print_row
from fragpack.model.quotas import QuotaTree

FOLDER = "pkg/scheduler/actions/reclaim"
FILES = (
    "reclaim_test.go",
    "reclaimDepartments_test.go",
    "reclaimGang_test.go",
    "reclaim_elastic_test.go",
)
UNEXPLAINED = "unexplained"


class Size(NamedTuple):
    gpu_units: int
    pods_without_gpu: int

    def is_within(self, other: "Size") -> bool:
        return all(mine <= theirs for mine, theirs in zip(self, other, strict=True))

    def __str__(self) -> str:
        others = f" + {self.pods_without_gpu} without GPU" if self.pods_without_gpu else ""
        return f"{self.gpu_units / GPU:g}{others}"


def size_of(instance: fragpack.Instance, pods: Set[str]) -> Size:
    sizes = [job.gpu_size for job in (*instance.jobs, *instance.running) if job.id in pods]
    return Size(sum(sizes), sizes.count(0))


def solved(instance: fragpack.Instance) -> Outcome:
    plan = fragpack.solve(instance, work_limit=10)
    if plan.status != "optimal" or plan.warnings:
        raise SystemExit(f"a plan is {plan.status}, with the warnings {plan.warnings}")
    rows = plan.placements, plan.evictions, plan.moves
    return Outcome(*({row.job for row in each} for each in rows))


def is_as_good(instance: fragpack.Instance, ours: Outcome, theirs: Outcome) -> bool:
    """A move restarts a pod, so it may replace an eviction but not come on top."""
    pairs = (
        (theirs.started, ours.started),
        (ours.evicted, theirs.evicted),
        (ours.evicted | ours.moved, theirs.evicted | theirs.moved),
    )
    return all(size_of(instance, less).is_within(size_of(instance, more)) for less, more in pairs)


def cause_of(instance: fragpack.Instance, ours: Outcome, theirs: Outcome) -> str:
    missed = size_of(instance, theirs.started - ours.started)
    if missed.pods_without_gpu and not missed.gpu_units:
        return "a claim to CPU or memory"
    # A cause counts only if the case agrees once it is taken away. The narrowest come first.
    without_cause = {
        "an elastic job is entitled only as a whole": _with_least_gangs(instance),
        "a fair share above the guarantee": _with_shares_guaranteed(instance, theirs),
    }
    for cause, changed in without_cause.items():
        if is_as_good(instance, solved(changed), theirs):
            return cause
    return UNEXPLAINED


def _with_least_gangs(instance: fragpack.Instance) -> fragpack.Instance:
    """Without the waiting pods beyond each job's minimum."""
    jobs = []
    for group in instance.groups:
        jobs += [job for job in instance.jobs if job.group == group.id][: group.min_placed]
    return fragpack.Instance(**dict(instance) | {"jobs": jobs})


def _with_shares_guaranteed(instance: fragpack.Instance, theirs: Outcome) -> fragpack.Instance:
    """Each queue for which KAI reclaims is guaranteed at least what it then holds."""
    tree, raised = QuotaTree(instance.quotas), {}
    for quota in instance.quotas:
        pods = {job.id for job in (*instance.jobs, *instance.running) if quota in tree.of(job)}
        if quota.guarantee is not None and pods & theirs.started:
            waiting = {job.id for job in instance.jobs} - theirs.started
            held = size_of(instance, pods - waiting - theirs.evicted).gpu_units
            raised[quota.id] = max(quota.guarantee, held)
    return _with_guarantees(instance, raised)


def _with_guarantees(
    instance: fragpack.Instance, guarantees: Mapping[str, int]
) -> fragpack.Instance:
    quotas = [
        quota.model_copy(update={"guarantee": guarantees.get(quota.id, quota.guarantee)})
        for quota in instance.quotas
    ]
    return fragpack.Instance(**dict(instance) | {"quotas": quotas})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    folder = parser.parse_args().checkout / FOLDER
    tables = {name: list(read_cases(folder / name)) for name in FILES}
    print_header("File", "Case", "We admit", "KAI admits", "We evict", "KAI evicts", "Cause")
    counts, causes = [], []
    for name, cases in tables.items():
        as_good = 0
        for number, (instance, theirs) in enumerate(cases, 1):
            ours = solved(instance)
            if is_as_good(instance, ours, theirs):
                as_good += 1
                continue
            causes.append(cause_of(instance, ours, theirs))
            pods = ours.started, theirs.started, ours.evicted, theirs.evicted
            print_row([name, number, *(size_of(instance, each) for each in pods), causes[-1]])
        counts.append([name, len(cases), as_good])
    print_header("File", "Cases", "As much admitted, no more evicted")
    for row in counts:
        print_row(row)
    sys.exit(UNEXPLAINED in causes)


if __name__ == "__main__":
    main()
