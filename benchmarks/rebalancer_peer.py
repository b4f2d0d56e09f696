"""Raise a plan's GPU allocation with Meta's Rebalancer, the benchmark's optional peer.

Rebalancer needs Python 3.12 or later, so this script stands alone and may run under another
interpreter than fragpack:

    python benchmarks/rebalancer_peer.py INSTANCE START_PLAN OUT_PLAN --time-limit SECONDS

Jobs are objects and slots are containers, with one more container for the queue. GPU units are
limited on each slot, CPU and memory on each machine (a scope over its slots), and a second scope
keeps jobs off the wrong GPU types. A CPU-only job sits in any slot of its machine and takes none of
it. The local search drains GPU units from the queue.

Limits:

- The goal is not fragpack's objective, so compare GPU allocation only. CPU-only jobs are worth
  nothing to it, and may be sent back to the queue to make room.
- An object has one container, so a job on several slots stays as the start plan has it, placed or
  not. Such jobs and running ones are taken off the capacities.
- It reads the suite's instances with every demand written out. Groups, selectors, taints, other
  resources, GPU units by type and machines without GPUs are not modelled.
- Rebalancer counts its time in whole seconds, and stops early at a local optimum.
"""

import argparse
import json
import os
import time
from pathlib import Path

from rebalancer import ProblemSolver

QUEUE = "queue"
# Rebalancer 1.0.4 takes this limit type only by its number, though its type hints give the name.
ABSOLUTE = 1
# Tried in this order. Taking the first job that gains by a swap goes several times as far in the
# same time as the best swap of all. Sampled swaps, triple loops and a second goal of emptying slots
# did no better.
MOVE_TYPES = [
    {"swapMoveTypeSpec": {"greedyOnSrc": True}},
    {"singleMoveTypeSpec": {}},
    {"singleEndChainMoveTypeSpec": {}},
]


def main() -> None:
    started = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("instance", type=Path, help="an instance of the benchmark suite")
    parser.add_argument("start", type=Path, help="a legal plan to improve on")
    parser.add_argument("output", type=Path, help="where to write the plan")
    parser.add_argument("--time-limit", type=float, required=True, metavar="SECONDS")
    parser.add_argument("--threads", type=int, metavar="N", help="cores to use (default: all)")
    args = parser.parse_args()
    if args.threads and hasattr(os, "sched_setaffinity"):
        # Rebalancer's Python interface has no setting for its thread pool.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    instance, start = (json.loads(path.read_bytes()) for path in (args.instance, args.start))
    placements = improve(instance, start["placements"], started + args.time_limit)
    placed = {placement["job"] for placement in placements}
    unplaced = [{"job": job["id"]} for job in instance["jobs"] if job["id"] not in placed]
    args.output.write_text(json.dumps({"placements": placements, "unplaced": unplaced}))


def improve(instance: dict, start: list[dict], deadline: float) -> list[dict]:
    """The placements at which the search ends."""
    machines = {machine["id"]: machine for machine in instance["machines"]}
    batch = {job["id"]: with_defaults(job) for job in instance["jobs"]}
    jobs = {name: job for name, job in batch.items() if job["gpu_count"] <= 1}
    kept = [placement for placement in start if placement["job"] not in jobs]
    fixed = [*map(with_defaults, instance.get("running", [])), *(batch[p["job"]] | p for p in kept)]
    slots = {
        container(name, slot): (name, slot)
        for name, machine in machines.items()
        for slot in range(len(machine["gpu_slots"]))
    }

    solver = ProblemSolver(service_name="fragpack", service_scope="benchmark")
    solver.set_log_level("ERR")
    solver.set_object_name("job").set_container_name("slot")
    solver.set_assignment(starting_assignment(jobs, slots, start))
    solver.add_scope("machine", {name: machine for name, (machine, _) in slots.items()})
    add_capacities(solver, jobs, machines, fixed)
    add_gpu_types(solver, jobs, machines, slots)
    add_search(solver, deadline - time.monotonic())

    for job, name in solver.solve()["assignment"].items():
        if name != QUEUE:
            machine, slot = slots[name]
            kept.append({"job": job, "machine": machine, "slots": [slot] * jobs[job]["gpu_count"]})
    return kept


def with_defaults(job: dict) -> dict:
    """Saved instances leave out the keys that have their default value."""
    defaults = {"cpu_units": 0, "memory_units": 0, "gpu_units": 0, "gpu_type": None, "slots": []}
    return defaults | {"gpu_count": 1 if job.get("gpu_units") else 0} | job


def container(machine: str, slot: int) -> str:
    return f"{machine}/{slot}"


def starting_assignment(jobs: dict, slots: dict, start: list[dict]) -> dict[str, list[str]]:
    homes = {p["job"]: container(p["machine"], min(p["slots"], default=0)) for p in start}
    assignment = {name: [] for name in (QUEUE, *slots)}
    for job in jobs:
        assignment[homes.get(job, QUEUE)].append(job)
    return assignment


def add_capacities(solver: ProblemSolver, jobs: dict, machines: dict, fixed: list[dict]) -> None:
    """Limit each machine and slot to what the jobs that cannot move leave free."""

    def limit(scope: str, amount: str, free: dict[str, int]) -> None:
        solver.add_object_dimension(amount, {name: job[amount] for name, job in jobs.items()})
        spec = {
            "name": amount,
            "scope": scope,
            "dimension": amount,
            "limit": {"type": ABSOLUTE, "scopeItemLimits": free},
            "filter": {"itemsWhitelist": list(free)},
        }
        solver.add_constraint({"capacitySpec": spec})

    for amount in ("cpu_units", "memory_units"):
        free = {name: machine[amount] for name, machine in machines.items()}
        for job in fixed:
            free[job["machine"]] -= job[amount]
        limit("machine", amount, free)
    free = {
        container(name, slot): units
        for name, machine in machines.items()
        for slot, units in enumerate(machine["gpu_slots"])
    }
    for job in fixed:
        for slot in job["slots"]:
            free[container(job["machine"], slot)] -= job["gpu_units"]
    limit("slot", "gpu_units", free)


def add_gpu_types(solver: ProblemSolver, jobs: dict, machines: dict, slots: dict) -> None:
    types = {name: machines[machine]["gpu_type"] for name, (machine, _) in slots.items()}
    present = set(types.values())
    barred = [
        {"object": name, "scopeItems": sorted(present - set(job["gpu_type"]))}
        for name, job in jobs.items()
        if job["gpu_type"]
    ]
    solver.add_scope("gpu_type", types)
    solver.add_constraint(
        {"avoidAssignmentsSpec": {"name": "gpu_type", "scope": "gpu_type", "assignments": barred}}
    )


def add_search(solver: ProblemSolver, seconds: float) -> None:
    goal = {"name": "queued", "containers": [QUEUE], "dimension": "gpu_units"}
    search = {"solveTime": max(1, round(seconds)), "moveTypeList": MOVE_TYPES}
    solver.add_goal({"toFreeSpec": goal})
    solver.add_solver({"localSearchSolverSpec": search})


if __name__ == "__main__":
    main()
