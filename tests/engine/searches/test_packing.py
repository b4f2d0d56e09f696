"""Packing by patterns finds what greedy cannot."""

import math

import numpy as np

import fragpack
from fragpack.engine.searches.packing import Packer
from fragpack.engine.searches.rechoosing import rounded_choices
from incumbents import checked_total, greedy_incumbent, tuned
from small_cases import machine


def test_patterns_fill_every_slot_where_greedy_cannot():
    # 45 + 35 + 20 fills a slot. In file order greedy pairs the 45s and runs out of slots.
    sizes = [{"id": f"j{units}", "gpu_units": units, "count": 60} for units in (45, 35, 20)]
    machines = [{"id": "m", "cpu_units": 1, "memory_units": 1, "gpu_slots": [100] * 2, "count": 30}]
    incumbent = greedy_incumbent(fragpack.Instance(machines=machines, jobs=sizes), work_limit=10)
    assert (incumbent.layout.machine < 0).any()
    Packer(incumbent).pack_all(np.random.default_rng(0), 5)
    assert (incumbent.layout.machine >= 0).all()


def test_rounding_again_wins_back_what_a_hasty_rounding_lost():
    def packed(instance, misses):
        parameters = tuned(patterns={"rounds_per_fix": 1, "most_misses": misses, "most_effort": 1})
        incumbent = greedy_incumbent(instance, parameters=parameters, work_limit=20)
        layout = Packer(incumbent).pack_all(np.random.default_rng(0), 10)
        return checked_total(instance, incumbent.problem, layout)

    instances = [fragpack.generate(machines=120, seed=seed) for seed in range(3)]
    gains = [packed(instance, 0) - packed(instance, 10) for instance in instances]
    assert min(gains) >= -1e-6 and max(gains) > 1


def test_patterns_finish_without_a_time_limit():
    incumbent = greedy_incumbent(fragpack.generate(machines=6, seed=2), time_limit=math.inf)
    assert Packer(incumbent).pack_all(np.random.default_rng(0), math.inf) is not None


def test_a_relaxations_mix_of_shapes_is_dealt_out_in_proportion():
    shapes = [{"gpu_units": 50}, {"gpu_units": 100}]
    service = {"id": "s", "demand": 9, "shapes": [{"gpu_units": 10, "throughput": 1}]}
    jobs = [{"id": "j", "count": 8, "shapes": shapes}]
    instance = fragpack.Instance(machines=[machine("m")], jobs=jobs, services=[service])
    problem = greedy_incumbent(instance).problem
    shares = np.array([0.75, 0.25] * 8 + [0.45] * 10)
    chosen = rounded_choices(problem, shares)
    assert (chosen[0:16:2].sum(), chosen[1:16:2].sum(), chosen[16:].sum()) == (6, 2, 4)
    assert (chosen[0:16:2] != chosen[1:16:2]).all()
