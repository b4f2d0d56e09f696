import pytest

from fragpack.model import InputError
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
    assert all(job.accepts(machine.gpu_type) for job in instance.jobs)


@pytest.mark.parametrize(
    "option", [{"machines": 0}, {"load": -1}, {"load": 1e9}, {"running": 2}, {"rack_size": 0}]
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=f"generate: {next(iter(option))}"):
        generate(**option)
