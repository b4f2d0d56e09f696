from random import Random

import pytest

from fragpack import Machine
from fragpack.formats.free_starts import Wanted, places_for


def machine(cards):
    slots = [1000] * cards
    return Machine(id="m", cpu_units=1, memory_units=1, gpu_slots=slots, geometry="A100-80GB")


def full_layout(host, random):
    """Jobs that fill the cards, some on several: each a profile, and a start for each slot."""
    profiles, jobs = host.cut_by.profiles, []
    for slot in range(len(host.gpu_slots)):
        taken = set()
        for name in random.choices(list(profiles), k=40):
            start = random.choice(profiles[name].starts)
            if taken.isdisjoint(slices := profiles[name].slices_from(start)):
                taken.update(slices)
                alike = [starts for own, starts in jobs if own == name and slot not in starts]
                if alike and random.random() < 0.3:
                    random.choice(alike)[slot] = start
                else:
                    jobs.append((name, {slot: start}))
    random.shuffle(jobs)
    return jobs


@pytest.mark.parametrize("cards", [1, 2, 4, 8])
def test_any_layout_is_found_again_from_a_part_of_it(cards):
    host = machine(cards)
    for seed in range(150):
        random, wanted = Random(seed), []
        for owner, (name, starts) in enumerate(full_layout(host, random)):
            has_slots, has_starts = random.random() < 0.4, random.random() < 0.2
            wanted += [
                Wanted(owner, name, slot if has_slots else None, start if has_starts else None)
                for slot, start in starts.items()
            ]
        slices, hosted = [], []
        for each, (slot, start) in zip(wanted, places_for(host, wanted), strict=True):
            profile = host.cut_by.profiles[each.profile]
            assert each.slot in (None, slot)
            assert each.start in (None, start)
            assert start in profile.starts
            slices += [(slot, at) for at in profile.slices_from(start)]
            hosted.append((each.owner, slot))
        assert len(set(slices)) == len(slices)
        assert len(set(hosted)) == len(hosted)


def test_eight_small_instances_do_not_fit_eight_slices():
    assert places_for(machine(1), [Wanted(owner, "1g.10gb") for owner in range(8)]) is None
