import json
from hashlib import sha256

import pytest

import fragpack
from fragpack.model import InputError
from fragpack.model.jobs import GpuSizes
from fragpack.simulation.generate import generate


def test_a_seed_fixes_the_instance():
    assert generate(5, seed=1) == generate(5, seed=1) != generate(5, seed=2)


def test_shares_are_as_asked():
    instance = generate(200, load=0.6, running=0.3, deadlines=0.5, gangs=0.25, rack_size=10)
    capacity = sum(sum(machine.gpu_slots) for machine in instance.machines)
    jobs, whole = instance.jobs, [job for job in instance.jobs if job.gpu_units == 1000]
    assert sum(job.gpu_size for job in jobs) / capacity == pytest.approx(0.6, abs=0.06)
    assert sum(job.gpu_size for job in instance.running) / capacity == pytest.approx(0.3, abs=0.01)
    assert sum(job.deadline is not None for job in jobs) / len(jobs) == pytest.approx(0.5, abs=0.08)
    assert sum(job.group is not None for job in whole) / len(whole) == pytest.approx(0.25, abs=0.04)
    assert {group.same_label for group in instance.groups} == {"rack", None}
    assert len({machine.labels["rack"] for machine in instance.machines}) == 20
    assert instance.next_batch > instance.now


def test_the_fleet_options_change_no_older_instance():
    instance = generate(12, running=0.3, deadlines=0.5, gangs=0.2, rack_size=4, seed=7)
    text = json.dumps(
        instance.model_dump(exclude_defaults=True, exclude={"now", "units"}), sort_keys=True
    )
    assert sha256(text.encode()).hexdigest()[:16] == "77e496501e7fb911"


def test_ranks_teams_and_jobs_over_several_machines():
    fleet = {"ranks": 3, "teams": 4, "preemptible": 0.3, "multi_node": 0.5}
    instance = generate(200, load=0.6, running=0.3, gangs=0.2, rack_size=10, **fleet)
    capacity = sum(sum(machine.gpu_slots) for machine in instance.machines)
    assert sum(job.gpu_size for job in instance.jobs) / capacity == pytest.approx(0.6, abs=0.06)
    spot = [job for job in instance.running if job.preemptible]
    assert len(spot) / len(instance.running) == pytest.approx(0.3, abs=0.08)
    assert ({job.rank for job in spot}, {job.rank for job in instance.jobs}) == ({0}, {0, 1, 2})
    assert {name for job in instance.jobs for name in job.quotas} == {q.id for q in instance.quotas}
    spanning = [group for group in instance.groups if group.max_per_machine == 1]
    assert {(g.same_label, *g.near_labels) for g in spanning} == {("rack",), (None, "rack")}


def test_shapes_services_and_spread_are_as_asked():
    instance = generate(200, shapes=0.5, services=4, spread=0.3, rack_size=10, multi_node=0.5)
    whole = [job for job in instance.jobs if job.gpu_units == 1000 and not job.group]
    small = [job for job in instance.jobs if 0 < job.gpu_units < 1000]
    assert sum(bool(job.shapes) for job in whole) / len(whole) == pytest.approx(0.5, abs=0.08)
    assert sum(bool(job.group) for job in small) / len(small) == pytest.approx(0.3, abs=0.01)
    assert [service.survive for service in instance.services] == ["zone", None] * 2
    spreading = [group for group in instance.groups if not group.min_placed]
    assert {(bool(g.spread), *g.apart_labels) for g in spreading} == {(True,), (False, "zone")}
    places = {(machine.labels["rack"], machine.labels["zone"]) for machine in instance.machines}
    assert (len(places), len({zone for _, zone in places})) == (20, 3)


@pytest.mark.parametrize("machines", [1, 2, 9])
@pytest.mark.parametrize("seed", range(4))
def test_choices_go_with_every_other_option(machines, seed, tmp_path):
    fleet = {"ranks": 2, "teams": 2, "preemptible": 0.5, "multi_node": 1, "rack_size": 2}
    times = {"running": 0.3, "deadlines": 0.5, "arrival_span": 100, "gangs": 0.2}
    instance = generate(machines, shapes=1, services=2, spread=1, seed=seed, **fleet, **times)
    assert bool(instance.services[0].survive) == (machines > 2)
    fragpack.save(instance, tmp_path / "made-up.json")
    assert fragpack.check(
        fragpack.load(tmp_path / "made-up.json"), fragpack.solve(instance, "greedy")
    )


def test_jobs_arrive_in_order_and_end():
    instance = generate(10, arrival_span=1000)
    arrivals = [job.arrival for job in instance.jobs]
    assert arrivals == sorted(arrivals)
    assert 0 <= arrivals[0] < arrivals[-1] <= instance.now == 1000
    assert all(job.duration > 0 for job in instance.jobs)


@pytest.mark.parametrize("seed", range(8))
def test_one_full_machine_gets_only_jobs_of_its_size(seed):
    instance = generate(1, load=5, running=1, seed=seed)
    [machine] = instance.machines
    assert all(job.gpu_count <= len(machine.gpu_slots) for job in instance.jobs)
    assert all(job.accepts_card(machine.card) for job in instance.jobs)


@pytest.mark.parametrize(
    "option",
    [
        {"machines": 0},
        {"load": -1},
        {"load": 1e9},
        {"running": 2},
        {"rack_size": 0},
        {"ranks": 0},
        {"teams": -1},
        {"shapes": 2},
        {"services": -1},
        {"zones": 0},
        {"spread": 2},
    ],
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=f"generate: {next(iter(option))}"):
        generate(**option)


def test_cut_machines_get_their_share_of_running_and_waiting_jobs():
    instance = generate(100, running=0.3, mig=0.5)
    cut = [machine for machine in instance.machines if machine.geometry]
    whole = [machine for machine in instance.machines if machine.gpu_type in ("A100", "H100")]
    assert len(cut) - len(whole) in (0, 1)
    cards = sum(len(machine.gpu_slots) for machine in instance.machines)
    share, size_of = sum(len(m.gpu_slots) for m in cut) / cards, GpuSizes(instance.machines)
    for jobs, load in ((instance.jobs, 0.9), (instance.running, 0.3)):
        asked = sum(size_of(job) for job in jobs if job.profile) / 1000 / cards
        assert asked == pytest.approx(share * load, rel=0.25)


@pytest.mark.parametrize("seed", range(6))
def test_a_cluster_that_is_all_cut_takes_the_other_options(seed):
    shares = dict.fromkeys(("running", "gangs", "guarantees", "shapes", "spread"), 0.3)
    instance = generate(2, mig=1, services=2, seed=seed, **shares)
    assert not {"A100", "H100"} & {machine.gpu_type for machine in instance.machines}
    assert fragpack.solve(instance, method="greedy").placements
