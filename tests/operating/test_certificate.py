"""Each sentence of a certificate is true of every legal plan, as exhaustive search finds them."""

import re
from collections import Counter
from itertools import count
from random import Random

import numpy as np
import pytest

import fragpack
from exhaustive import legal_plans
from fragpack import Instance, check, fragmentation
from fragpack.checker import Cluster
from fragpack.model import COMPONENTS
from fragpack.operating.certificate import least_amount
from fragpack.operating.summary import summarize
from fragpack.report.content.plain_units import guarantees
from random_instances import cut_instance, fleet_instance, tiny_instance

MOST_PLANS = 120


class Facts:
    """What the sentences speak of, counted in plain code."""

    def __init__(self, instance, plan):
        verdict, cluster = check(instance, plan), Cluster(instance, plan)
        self.plan = plan.model_copy(update={"objective": verdict.objective})
        self.stages = [stage.value for stage in plan.stages]
        self.parts = dict(verdict.objective)
        sizes = {}
        for machine in instance.machines:
            if machine.gpu_slots:
                sizes[machine.card] = max(*machine.gpu_slots, sizes.get(machine.card, 0))
        self.lost = Counter()
        for kind, jobs in (("serves", instance.jobs), ("evicts", instance.running)):
            for job in jobs:
                shares = [
                    job.units_on_card(name) / size
                    for name, size in sizes.items()
                    if job.accepts_card(name)
                ]
                if job.id not in cluster.spots:
                    for key in (kind, (kind, job.rank)):
                        self.lost[key] += job.gpu_count * min([1, *shares])
        self.without_gpu = {j.id for j in instance.jobs if not j.gpu_count} & cluster.placed
        used = [room.machine for room in cluster.rooms.values() if room.jobs]
        self.machines, self.price = len(used), sum(machine.price for machine in used)
        estimates = fragmentation(instance, plan)
        self.stranded = sum(estimates[m.id] / sizes.get(m.card, 1) for m in instance.machines)

    def no_worse(self, other, stages=None):
        return all(a <= b + 1e-9 for a, b in zip(self.stages[:stages], other.stages, strict=False))


def with_true_bounds(own, everyone, looseness):
    def bound(values):
        return min(values) * looseness

    stages = [
        stage.model_copy(
            update={"lower_bound": bound(f.stages[at] for f in everyone if f.no_worse(own, at))}
        )
        for at, stage in enumerate(own.plan.stages)
    ]
    total = bound(facts.parts["total"] for facts in everyone if facts.no_worse(own))
    return own.plan.model_copy(update={"stages": stages, "lower_bound": total})


def figure(clause):
    found = re.search(r"more than ([\d.]*\d)", clause)
    return float(found[1]) if found else 0.0


def claims(sentence, own, everyone):
    """For each claim in the sentence: its kind, its figure, and every rival's real gain."""
    rivals = [facts for facts in everyone if facts.no_worse(own)]
    if found := re.search(r"(serves|evicts) .* of rank (\d)", sentence):
        key = found[1], int(found[2])
        names = [("serves" if s.kind == "unserved" else "evicts", s.rank) for s in own.plan.stages]
        earlier = names.index(key) if "earlier stages" in sentence else 0
        gains = [own.lost[key] - f.lost[key] for f in everyone if f.no_worse(own, earlier)]
        yield f"rank {found[1]}", figure(sentence), gains
    elif "serves" in sentence:
        rivals = rivals if "every stage" in sentence else everyone
        if "jobs without GPU" in sentence:
            rivals = [facts for facts in rivals if facts.without_gpu >= own.without_gpu]
        yield "serves", figure(sentence), [own.lost["serves"] - f.lost["serves"] for f in rivals]
    else:
        clauses = sentence.removeprefix("Without a loss elsewhere, no plan ")
        for clause in re.split(", | or ", clauses):
            measure = "stranded" if "strands" in clause else "price"
            measure = "machines" if "machine" in clause else measure
            free = ["fragmentation"] if measure == "stranded" else ["activation", "price"]
            gains = [
                getattr(own, measure) - getattr(facts, measure)
                for facts in rivals
                if all(facts.parts[c] <= own.parts[c] + 1e-9 for c in COMPONENTS if c not in free)
            ]
            yield measure, figure(clause), gains


def priced(instance, rng):
    prices = rng.choice([[1, 3, 8], [0.25, 2.5]])
    machines = [
        m.model_copy(update={"price": float(rng.choice(prices))}) for m in instance.machines
    ]
    weights = dict(instance.weights) | {"price": rng.choice([0, 0, 3, None])}
    return instance.replace(machines=machines, weights=weights)


def whole_cards(seed):
    return (fleet_instance if seed % 2 else tiny_instance)(seed, moves=seed % 5 == 0)


def cut_cards(seed):
    """Without choices, for which no sentence speaks of GPUs served, and without guarantees."""
    drawn = map(cut_instance, count(100 * seed))
    return next(
        each
        for each in drawn
        if not each.has_choices and all(quota.guarantee is None for quota in each.quotas)
    )


@pytest.mark.parametrize(("draw", "kinds"), [(whole_cards, 6), (cut_cards, 5)])
def test_every_sentence_is_true_of_every_legal_plan(draw, kinds):
    made, tight = Counter(), Counter()
    for seed in range(110):
        rng = Random(seed)
        instance = priced(draw(seed), rng)
        plans = [
            plan for _, (_, plan) in zip(range(MOST_PLANS), legal_plans(instance), strict=False)
        ]
        if len(plans) == MOST_PLANS:
            continue
        everyone = [Facts(instance, plan) for plan in plans]
        everyone.sort(key=lambda facts: (facts.stages, facts.parts["total"]))
        for own in (everyone[0], *rng.choices(everyone[:20], k=5)):
            plan = with_true_bounds(own, everyone, rng.choice([1, 1, 0.9]))
            for sentence in guarantees(summarize(instance, plan)):
                for kind, most, gains in claims(sentence, own, everyone):
                    assert max(gains) <= most + 1e-6, (seed, sentence)
                    made[kind] += 1
                    tight[kind] += 0 < most <= max(gains) + 0.011
    assert len(made) >= kinds and min(made.values()) >= 10, made
    assert sum(map(bool, tight.values())) >= 4, tight


def three_jobs_for_two_gpus():
    machines = [{"id": "m", "cpu_units": 8, "memory_units": 8, "gpu_slots": [100], "count": 2}]
    return Instance(machines=machines, jobs=[{"id": "job", "gpu_units": 100, "count": 3}])


def test_an_optimal_plan_is_told_so_in_gpus_and_machines():
    instance = three_jobs_for_two_gpus()
    total, plan = min(legal_plans(instance), key=lambda pair: pair[0])
    assert guarantees(summarize(instance, plan.model_copy(update={"lower_bound": total}))) == [
        "No plan serves more GPUs.",
        "Without a loss elsewhere, no plan uses fewer machines.",
    ]


@pytest.mark.parametrize(
    "changes", [{}, {"lower_bound": 0}, {"lower_bound": 1e9}, {"lower_bound": 1000, "other": True}]
)
def test_no_sentence_without_a_bound_that_implies_it(changes):
    instance = three_jobs_for_two_gpus()
    _, plan = min(legal_plans(instance), key=lambda pair: pair[0])
    if changes.pop("other", False):
        changes["weights"] = check(instance, plan).weights
        instance = instance.replace(weights={"unserved": 50})
    assert guarantees(summarize(instance, plan.model_copy(update=changes))) == []


def test_the_least_amount_takes_the_dearest_per_unit_first():
    assert least_amount(np.array([4, 1, 0, 9]), np.array([4, 10, 3, 0]), 15) == 1 + 2


@pytest.mark.parametrize(
    "left_out",
    [
        {"gpu_count": 4, "machine_count": 3},
        {"gpu_count": 4, "machine_count": 2, "same_label": "rack"},
        {"gpu_count": 2, "machine_count": 2, "quotas": ["small"]},
        {"count": 6, "withheld": "not ours"},
        {"count": 6, "arrival": 5},
        {"gpu_count": 8},
    ],
)
@pytest.mark.parametrize("rank", [0, 1])
def test_no_plan_gains_by_jobs_that_can_never_start(left_out, rank):
    sizes = {"cpu_units": 8, "memory_units": 8, "gpu_slots": [100] * 4}
    instance = fragpack.Instance(
        machines=[{"id": name, "labels": {"rack": name}} | sizes for name in "ab"],
        jobs=[
            {"id": "fits", "gpu_units": 100, "count": 5},
            {"id": "never", "gpu_units": 100, "rank": rank, "priority": 0.1} | left_out,
        ],
        quotas=[{"id": "small", "gpu_units": 300}],
        now=0,
    )
    plan = fragpack.solve(instance, workers=1)
    certificate = summarize(instance, plan).certificate
    assert (plan.status, len(plan.placements), certificate.more_gpus) == ("optimal", 5, 0)
    assert [stage.gpus for stage in certificate.stages] == [0] * rank
