import pytest

import fragpack
from fragpack.report.occupancy import Fill, occupancy
from random_instances import tiny_instance
from small_cases import busy


def test_each_unit_of_a_slot_has_one_state():
    first, second = occupancy(*busy())
    assert first.slots == [Fill(60, 40, 0, 0, 0, 0), Fill(0, 0, 30, 35, 0, 35)]
    assert second.slots == [Fill(0, 0, 40, 30, 0, 30), Fill(0, 0, 0, 100, 0, 0)]
    assert (first.cpu_share, second.memory_share) == (6 / 16, 8 / 64)


@pytest.mark.parametrize("seed", range(40))
def test_a_maps_lost_units_are_the_checkers_estimate(seed):
    instance = tiny_instance(seed, moves=True)
    plan = fragpack.solve(instance, "random", seed=seed)
    lost = {row.machine.id: sum(s.lost for s in row.slots) for row in occupancy(instance, plan)}
    assert lost == pytest.approx(fragpack.fragmentation(instance, plan))
