"""Kueue's tests of available quota: do `headroom` and `solve` admit just that much to each queue?

Takes a checkout of github.com/kubernetes-sigs/kueue. Each resource of each flavor is restated as
GPU units on a machine with room to spare. Prints the figures that differ, by their case's place
in the file. Exits 1 if it finds no cause for one.
"""

import argparse
import math
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import fragpack
from benchmarks.go_literals import Call, read_table
from benchmarks.running import print_header, print_row
from fragpack.model.quotas import QuotaTree

FILE = "pkg/cache/scheduler/resource_test.go"
MILLI = 1000
UNEXPLAINED = "unexplained"
FlavorResource = tuple[str, str]


class Limits(NamedTuple):
    nominal: int = 0
    borrowing: int | None = None
    lending: int | None = None


class Member(NamedTuple):
    """A queue or a cohort."""

    parent: str | None
    limits: dict[FlavorResource, Limits]


class Question(NamedTuple):
    instance: fragpack.Instance
    queue: str
    available: int


def _members(case: Mapping[str, Any]) -> dict[str, Member]:
    members = {}
    for built in (*case["clusterQueues"], *case.get("cohorts", [])):
        make, *calls = built.chain()
        parent, limits = None, {}
        for call in calls:
            match call.name, call.arguments:
                case "Cohort" | "Parent", [name]:
                    parent = name
                case "ResourceGroup", flavors:
                    limits |= dict(pair for flavor in flavors for pair in _limits(flavor))
                case "Cohort" | "Obj", []:
                    pass
                case _:
                    raise SystemExit(f"{FILE}: cannot restate {call.name}")
        members[make.arguments[0]] = Member(parent, limits)
    implied = {member.parent: Member(None, {}) for member in members.values() if member.parent}
    return implied | members


def _limits(flavor: Call) -> Iterator[tuple[FlavorResource, Limits]]:
    make, *calls, _ = flavor.chain()
    for call in calls:
        if call.name != "Resource" or call.arguments[0] != "cpu":
            raise SystemExit(f"{FILE}: cannot restate {call.name}{call.arguments}")
        resource, *cores = call.arguments
        amounts = (int(each) * MILLI if each else None for each in cores)
        yield (make.arguments[0], resource), Limits(*amounts)


def _quotas(members: Mapping[str, Member], key: FlavorResource) -> list[fragpack.Quota]:
    def own(name: str) -> Limits:
        return members[name].limits.get(key, Limits())

    def in_subtree(name: str) -> int:
        children = (child for child, member in members.items() if member.parent == name)
        return own(name).nominal + sum(map(in_subtree, children))

    quotas = []
    for name, member in members.items():
        (nominal, borrowing, lending), total = own(name), in_subtree(name)
        borrowing = borrowing if member.parent else 0
        quota = fragpack.Quota(
            id=name,
            parent=member.parent,
            guarantee=nominal,
            reserved=0 if lending is None else max(0, total - lending),
            gpu_units=None if borrowing is None else total + borrowing,
        )
        quotas.append(quota)
    return quotas


def questions(case: Mapping[str, Any]) -> Iterator[Question]:
    """For each queue, flavor and resource: with the case's usage, and with none."""
    members = _members(case)
    for wanted, usage in (
        (case["wantAvailable"], case.get("usage", {})),
        (case["wantPotentiallyAvailable"], {}),
    ):
        for queue, amounts in wanted.items():
            for key, amount in amounts.items():
                used = {name: each[key].arguments[0] for name, each in usage.items() if key in each}
                yield Question(_instance(_quotas(members, key), used), queue, amount.arguments[0])


def _instance(quotas: list[fragpack.Quota], used: Mapping[str, int]) -> fragpack.Instance:
    room = MILLI + sum(used.values()) + sum(quota.guarantee for quota in quotas)
    running = [
        {"id": queue, "gpu_units": units, "quotas": [queue], "machine": "all", "slots": [0]}
        for queue, units in used.items()
    ]
    machine = {"id": "all", "gpu_slots": [room], "cpu_units": 0, "memory_units": 0}
    return fragpack.Instance(machines=[machine], jobs=[], running=running, quotas=quotas)


def admitted(question: Question) -> tuple[int, int]:
    """By `headroom`, to the unit; and by `solve`, of more jobs than the machine holds."""
    instance, job = question.instance, {"id": "new", "quotas": [question.queue]}
    (headroom,) = fragpack.headroom(instance, fragpack.Job(**job, gpu_units=1))
    step = math.gcd(MILLI, *(each.gpu_size for each in instance.running))
    batch = job | {"gpu_units": step, "count": instance.largest_slot // step + 1}
    plan = fragpack.solve(fragpack.Instance(**dict(instance) | {"jobs": [batch]}), work_limit=10)
    return headroom.count, step * len(plan.placements)


def cause_of(question: Question, ours: tuple[int, int]) -> str:
    instance, tree = question.instance, QuotaTree(question.instance.quotas)
    held = tree.gpus_held((job, instance.machines[0]) for job in instance.running)
    kept, queue = tree.kept_below(held), tree.by_id[question.queue]
    is_overdrawn = any(
        upper.gpu_units is not None and held[upper.id] + kept[upper.id] > upper.gpu_units
        for upper in tree.above(queue)
    )
    if is_overdrawn and set(ours) == {queue.reserved - held[queue.id]}:
        return "we admit its idle reserve, though its cohort is overdrawn"
    return UNEXPLAINED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    cases = read_table(parser.parse_args().checkout / FILE, "map[string]struct", {})
    print_header("Case", "Kueue", "`headroom`", "`solve`", "Cause")
    figures, causes, differing = 0, [], set()
    for number, case in enumerate(cases.values(), 1):
        for question in questions(case):
            figures += 1
            if set(ours := admitted(question)) != {question.available}:
                causes.append(cause_of(question, ours))
                differing.add(number)
                print_row([number, question.available, *ours, causes[-1]])
    print(f"\n{figures - len(causes)} of {figures} figures agree,", end=" ")
    print(f"and {len(cases) - len(differing)} of {len(cases)} cases in full")
    sys.exit(UNEXPLAINED in causes)


if __name__ == "__main__":
    main()
