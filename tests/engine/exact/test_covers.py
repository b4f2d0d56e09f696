"""A service's cheapest cover, against trying every count; and what covers add to a bound."""

from itertools import product
from random import Random

import numpy as np

import fragpack
from fragpack.engine.exact.covers import ServiceDemand, cheapest_covers
from fragpack.engine.exact.terms import Model
from small_cases import machine


def is_met(service, counts):
    amounts = iter(counts)
    supplies = [
        fixed + sum(each * next(amounts) for _, each in terms) for fixed, terms in service.domains
    ]
    return sum(supplies) - max(supplies) * service.survives >= service.amount


def test_no_cover_is_cheaper_than_the_first():
    met = 0
    for seed in range(150):
        rng, model, survives = Random(seed), Model(), seed % 4 > 0
        domains = [
            (
                rng.choice([0, 0, 7]),
                [
                    (model.integer(rng.randint(1, 3)), rng.randint(3, 20))
                    for _ in range(rng.randint(1, 2))
                ],
            )
            for _ in range(rng.randint(1, 3) if survives else 1)
        ]
        service = ServiceDemand(rng.randint(5, 40), survives, domains, set(), model.zero)
        prices = np.array([rng.randint(1, 9) for _ in service.counts])
        every = product(*(range(model.largest(count) + 1) for count in service.counts))
        costs = [prices @ counts for counts in every if is_met(service, counts)]
        covers = cheapest_covers(model, service, prices, 3)
        assert [cost for cost, _ in covers[:1]] == sorted(costs)[:1], seed
        assert all(is_met(service, counts) and prices @ counts == cost for cost, counts in covers)
        met += bool(covers)
    assert met > 50


def test_small_services_are_proved_to_need_whole_replicas():
    # In fractions each takes half a card in each zone. Really it needs two cards.
    zones = [machine(zone, [100] * 4, labels={"zone": zone}, count=12) for zone in "abc"]
    services = [
        {
            "id": f"s{at}",
            "demand": 50 + at,
            "survive": "zone",
            "shapes": [{"gpu_units": 100, "throughput": 90}],
        }
        for at in range(30)
    ]
    instance = fragpack.Instance(machines=zones, jobs=[], services=services, workload_types=[])
    plan = fragpack.solve(instance, work_limit=10)
    assert (plan.status, plan.objective.activation, plan.objective.unserved) == ("optimal", 15, 0)
