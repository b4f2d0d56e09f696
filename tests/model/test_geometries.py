"""Geometries, profiles and starts: what an instance accepts, and how it says what is wrong."""

import pickle

import pytest

import fragpack
from fragpack.model import Instance
from fragpack.model.geometry import BUILT_IN_GEOMETRIES
from fragpack.model.variants import in_each_shape
from small_cases import machine

CUT = machine("m", [1000, 1000], geometry="A100-80GB")
HALVES = {"halves": {"slices": 2, "profiles": {"half": {"size": 1, "starts": [0, 1]}}}}


def runs(id, profile, start, **fields):
    return {"id": id, "profile": profile, "machine": "m", "slots": [0], "starts": [start]} | fields


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        (
            {"jobs": [{"id": "a", "profile": "3g.40bg"}]},
            "unknown profile '3g.40bg'; the nearest are 3g.40gb",
        ),
        (
            {"jobs": [{"id": "a", "shapes": [{"profile": "1G.10GB"}]}]},
            r"shapes\[0\].profile.*nearest are 1g.10gb",
        ),
        ({"workload_types": [{"profile": "9g", "probability": 1}]}, "unknown profile '9g'"),
        ({"jobs": [{"id": "a", "profile": "1g.10gb", "gpu_units": 5}]}, "give no gpu_units"),
        ({"running": [runs("a", "3g.40gb", 2)]}, "a 3g.40gb can start only at 0 or 4"),
        ({"running": [runs("a", "3g.40gb", 4), runs("b", "1g.10gb", 6)]}, "overlaps 'a'"),
        ({"running": [runs("a", "3g.40gb", 0, starts=None)]}, "needs starts"),
        ({"running": [runs("a", "1g.5gb", 0)]}, "which the machine does not offer"),
        ({"running": [runs("a", None, 0, gpu_units=5)]}, "needs a profile"),
        ({"machines": [CUT | {"geometry": "A100-80"}]}, "did you mean 'A100-80GB'"),
        ({"machines": [CUT | {"gpu_slots": [1000, 500]}]}, "slots need one size"),
        ({"machines": [CUT | {"gpu_slots": [1]}]}, "one unit for each of its 8 slices"),
        ({"machines": [CUT | {"offers": [None]}]}, "has 2 cards, but offers for 1"),
        ({"machines": [CUT | {"offers": [None, [["4g.40gb", 4]]]}]}, "starts only at 0"),
        ({"machines": [machine("m", offers=[None, None])]}, "but no geometry"),
        ({"machines": [CUT | {"gpu_type": "A"}, machine("n", gpu_type="A")]}, "such as 'A/mig'"),
        (
            {"geometries": {"g": {"slices": 2, "profiles": {"p": {"size": 2, "starts": [1]}}}}},
            "overrun",
        ),
        ({"geometries": {"g": HALVES["halves"] | {"slices": 16}}}, "15"),
    ],
)
def test_a_fault_is_named(fields, complaint):
    with pytest.raises(ValueError, match=complaint):
        Instance(**{"machines": [CUT], "jobs": []} | fields)


def test_a_profile_of_another_card_is_excluded():
    plan = fragpack.solve(
        Instance(machines=[CUT], jobs=[{"id": "a", "profile": "1g.5gb"}]), "greedy"
    )
    assert [row.reason for row in plan.unplaced] == ["excluded"]


@pytest.mark.parametrize("name", BUILT_IN_GEOMETRIES)
def test_a_built_in_geometry_is_sound_and_has_a_whole_card(name):
    geometry = fragpack.Geometry(**BUILT_IN_GEOMETRIES[name].model_dump())
    assert max(profile.size for profile in geometry.profiles.values()) == geometry.slices


def test_a_machine_keeps_its_own_geometry_wherever_it_goes(tmp_path):
    instance = Instance(
        geometries=HALVES,
        machines=[CUT | {"geometry": "halves"}],
        jobs=[{"id": "a", "profile": "half", "count": 5}],
    )
    fragpack.save(instance, tmp_path / "i.yaml")
    borrowed = Instance(machines=instance.machines, jobs=instance.jobs)
    for copy in (
        fragpack.load(tmp_path / "i.yaml"),
        pickle.loads(pickle.dumps(instance)),
        borrowed,
    ):
        assert copy.geometries == instance.geometries
        assert len(fragpack.solve(copy, "greedy").placements) == 4


def test_a_profile_and_an_amount_replace_each_other_in_shapes():
    shapes = [{}, {"gpu_units": 500}, {"profile": "2g.20gb"}]
    for own in ({"profile": "1g.10gb"}, {"gpu_units": 125}):
        first, second, third = in_each_shape(fragpack.Job(id="a", shapes=shapes, **own))
        assert (first.profile, first.gpu_units) == (own.get("profile"), own.get("gpu_units", 0))
        assert [(each.profile, each.gpu_units) for each in (second, third)] == [
            (None, 500),
            ("2g.20gb", 0),
        ]
