"""On random dumps, plans evict only what each scheduler's rules allow, as restated here."""

import os
import random
from dataclasses import dataclass

import pytest

from kubernetes_objects import GPU, Imported, node, owned_by, pod
from kubernetes_queues import (
    PRODUCT,
    best_plan,
    cohort,
    elastic_quota,
    flavor,
    kai_queue,
    koordinator_quota,
    kueue_queue,
    queued,
    volcano_queue,
)

SEEDS = int(os.environ.get("FRAGPACK_SEEDS", 60))
NODES = {"m": "x", "n": "x", "o": "y"}
"""Each has four GPUs of this type."""


@dataclass(eq=False)
class Queue:
    name: str
    parent: "Queue | None"
    owed: dict
    """By flavor; beside those below it under Kueue, and with them elsewhere."""
    limit: int | None = None
    lending: int | None = None
    across: str = "Never"
    within: str = "Never"
    threshold: int | None = None
    reclaimable: bool = True

    @property
    def line(self):
        return [self, *(self.parent.line if self.parent else ())]


@dataclass(eq=False)
class Pod:
    name: str
    queue: Queue | None
    gpus: int
    priority: int
    node: str | None
    never: bool = False
    only_on: str | None = None


class World:
    def __init__(self, system, rng):
        self.system, self.rng = system, rng
        self.flavors = ["x", "y"] if system == "kueue" and rng.random() < 0.4 else ["any"]
        top = Queue("top", None, dict.fromkeys(self.flavors, 0)) if system == "kueue" else None
        self.uppers = [
            self.draw(name, rng.choice([top, top, None]), 1 if top else 8) for name in "uv"
        ]
        parents = (
            [None] if system == "elastic" else rng.choice([[top], self.uppers, [top, *self.uppers]])
        )
        self.leaves = [self.draw(name, rng.choice(parents), 6) for name in "abc"]
        self.queues = [*self.leaves, *self.uppers, *filter(None, [top])]
        self.running = []
        for name in NODES:
            for gpus in rng.choice([[4], [2, 2], [2, 1, 1], [1, 1, 1, 1], [2, 1], [2]]):
                self.running.append(self.draw_pod(f"r{len(self.running)}", gpus, name))
        self.waiting = [
            self.draw_pod(f"w{n}", rng.choice([1, 2, 2, 4]), None) for n in range(rng.randint(1, 5))
        ]

    def draw(self, name, parent, most):
        pick = self.rng.choice
        queue = Queue(name, parent, {each: self.rng.randint(0, most) for each in self.flavors})
        queue.limit, queue.lending = pick([None, None, 2, 6]), pick([None, None, None, 1])
        queue.across, queue.within = (
            pick(["Never", "LowerPriority", "Any", "Any"]),
            pick(["Never", "LowerPriority"]),
        )
        queue.threshold, queue.reclaimable = pick([None, None, 1, 9]), pick([True, True, False])
        return queue

    def draw_pod(self, name, gpus, host):
        pick = self.rng.choice
        queue = pick([*self.leaves * 3, *[self.leaves[0]] * (6 if host else 0), None])
        only_on = None if host else pick([None, None, "x", "y"])
        return Pod(name, queue, gpus, pick([0, 1, 2, 3]), host, self.rng.random() < 0.1, only_on)

    def objects(self):
        yield from (node(name, {GPU: 4}, {PRODUCT: kind}) for name, kind in NODES.items())
        if self.system == "kueue":
            yield from (
                flavor(f, nodeLabels={} if f == "any" else {PRODUCT: f}) for f in self.flavors
            )
        for queue in self.leaves if self.system == "elastic" else self.queues:
            yield from self.stated(queue)
        for each in self.running + self.waiting:
            spec = {"priority": each.priority, "preemptionPolicy": "Never" if each.never else ""}
            spec["nodeSelector"] = {PRODUCT: each.only_on} if each.only_on else {}
            if each.queue:
                yield queued(self.system, each.queue.name, each.name, each.gpus, each.node, **spec)
            else:
                yield pod(
                    each.name, {GPU: each.gpus}, each.node, metadata=owned_by("ReplicaSet"), **spec
                )

    def stated(self, queue):
        name, parent = queue.name, queue.parent.name if queue.parent else ""
        if self.system == "kueue":
            limits = (
                {"borrowingLimit": queue.limit, "lendingLimit": queue.lending} if parent else {}
            )
            quotas = {f: {"nominalQuota": n, **limits} for f, n in queue.owed.items()}
            policy = {"reclaimWithinCohort": queue.across, "withinClusterQueue": queue.within}
            if queue.threshold is not None:
                policy["borrowWithinCohort"] = {
                    "policy": "LowerPriority",
                    "maxPriorityThreshold": queue.threshold,
                }
            return (
                kueue_queue(name, parent, policy, **quotas)
                if queue in self.leaves
                else [cohort(name, parent, **quotas)]
            )
        owed, cap = {GPU: queue.owed["any"]}, self.cap(queue)
        most = {} if cap is None else {GPU: cap}
        return [
            {
                "kai": kai_queue(
                    name, parent, gpu={"quota": owed[GPU], "limit": most.get(GPU, -1)}
                ),
                "volcano": volcano_queue(
                    name,
                    parent=parent,
                    deserved=owed,
                    capability=most,
                    reclaimable=queue.reclaimable,
                ),
                "elastic": elastic_quota(name, min=owed, max=most),
                "koordinator": koordinator_quota(name, {"parent": parent}, min=owed, max=most),
            }[self.system]
        ]

    def cap(self, queue):
        return None if queue.limit is None else queue.owed["any"] + queue.limit

    def flavor_on(self, host):
        return NODES[host] if len(self.flavors) > 1 else "any"

    def children(self, queue):
        return [each for each in self.queues if each.parent is queue]

    def quota(self, queue, kind):
        below = self.children(queue) if self.system == "kueue" else ()
        return queue.owed[kind] + sum(
            self.quota(each, kind) - self.kept(each, kind) for each in below
        )

    def kept(self, queue, kind):
        is_limited = self.system == "kueue" and queue.parent and queue.lending is not None
        return max(0, self.quota(queue, kind) - queue.lending) if is_limited else 0

    def usage(self, queue, kind, hosts):
        own = sum(
            p.gpus for p, host in hosts.items() if p.queue is queue and self.flavor_on(host) == kind
        )
        return own + sum(
            max(0, self.usage(c, kind, hosts) - self.kept(c, kind)) for c in self.children(queue)
        )

    def borrows(self, queue, kind, hosts):
        return self.usage(queue, kind, hosts) > self.quota(queue, kind)

    def over_limit(self, queue, kind, hosts):
        if self.system == "kueue":
            more = queue.limit if queue.parent else 0
            return (
                more is not None and self.usage(queue, kind, hosts) > self.quota(queue, kind) + more
            )
        return queue.limit is not None and self.usage(queue, kind, hosts) > self.cap(queue)

    def needs(self, claimant, victim, after):
        """Whether putting the victim back overfills the claimant's node, or a limit of both."""
        hosts, host = after | {victim: victim.node}, after[claimant]
        if host == victim.node and sum(p.gpus for p in hosts if hosts[p] == host) > 4:
            return True
        if not (claimant.queue and victim.queue) or (
            kind := self.flavor_on(host)
        ) != self.flavor_on(victim.node):
            return False
        if self.system == "elastic" and sum(p.gpus for p in hosts if p.queue) > sum(
            q.owed[kind] for q in self.leaves
        ):
            return True
        return any(
            self.over_limit(q, kind, hosts) for q in claimant.queue.line if q in victim.queue.line
        )

    def allows(self, claimant, victim, after):
        """The claimant is judged as the first to start, and the victim as the first to go."""
        own, theirs, is_lower = claimant.queue, victim.queue, victim.priority < claimant.priority
        if claimant.never:
            return False
        if own is None:
            return is_lower and not (theirs and self.system in ("elastic", "koordinator"))
        if theirs is None or (kind := self.flavor_on(after[claimant])) != self.flavor_on(
            victim.node
        ):
            return False
        before = {p: p.node for p in self.running}
        with_it = before | {claimant: after[claimant]}
        if own is theirs:
            if self.system == "kueue":
                fits = claimant.gpus <= own.owed[kind] or own.threshold is not None
                return is_lower and own.within != "Never" and fits
            return is_lower and (self.system != "elastic" or self.borrows(own, kind, with_it))
        within = [not self.borrows(q, kind, with_it) for q in own.line if q not in theirs.line]
        lenders = [q for q in theirs.line if q not in own.line]
        if self.system == "volcano":
            return theirs.reclaimable and within[0] and self.borrows(theirs, kind, before)
        if not all(self.borrows(q, kind, before) for q in lenders):
            return False
        if self.system != "kueue":
            return all(within)
        if own.line[-1] is not theirs.line[-1] or own.across == "Never":
            return False
        while_borrowing = (
            is_lower and own.threshold is not None and victim.priority <= own.threshold
        )
        return (is_lower or own.across == "Any") and (any(within) or while_borrowing)

    def carried_out(self, plan):
        by_name = {each.name: each for each in self.running + self.waiting}
        victims = [by_name[row.job.split("/")[1]] for row in plan.evictions]
        placed = {by_name[row.job.split("/")[1]]: row.machine for row in plan.placements}
        return victims, placed, {p: p.node for p in self.running if p not in victims} | placed


@pytest.mark.parametrize("system", ["kueue", "kai", "volcano", "elastic", "koordinator"])
def test_every_eviction_is_allowed_for_a_pod_that_needs_it(system):
    reclaimed = preempted = 0
    # In the last two, a new pod could make its department borrow, for an outsider's sake.
    for seed in (*range(SEEDS), 365, 586):
        world = World(system, random.Random(seed))
        victims, placed, after = world.carried_out(
            best_plan(Imported(*world.objects(), evict=True))
        )
        for victim in victims:
            causes = [
                p
                for p in placed
                if world.needs(p, victim, after) and world.allows(p, victim, after)
            ]
            assert causes, (seed, victim)
            if all(p.queue and p.queue is not victim.queue for p in causes):
                reclaimed += 1
                # One of those that its queue lost was still borrowed when it went.
                kind = world.flavor_on(victim.node)
                lost = [each for each in victims if each.queue is victim.queue]
                assert any(world.borrows(victim.queue, kind, after | {v: v.node}) for v in lost), (
                    seed
                )
            else:
                preempted += 1
    assert reclaimed and preempted


def test_no_plan_takes_more_than_kueue_has_available():
    for seed in range(SEEDS):
        world = World("kueue", random.Random(seed))
        world.running = world.running[: seed % 4]
        victims, _, after = world.carried_out(best_plan(Imported(*world.objects())))
        before = {p: p.node for p in world.running}
        assert not victims
        for queue, kind in ((queue, kind) for queue in world.queues for kind in world.flavors):
            has_grown = world.usage(queue, kind, after) > world.usage(queue, kind, before)
            assert not (has_grown and world.over_limit(queue, kind, after)), seed
