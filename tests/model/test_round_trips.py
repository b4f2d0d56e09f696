"""What a record leaves unstated stays unstated, whichever way it travels."""

import pickle

import pytest

import fragpack
from fragpack import Instance, Plan, RunningJob
from fragpack.operating.naming import with_movable_jobs


def through_file(name):
    def trip(record):
        fragpack.save(record, name)
        return (fragpack.load if isinstance(record, Instance) else fragpack.load_plan)(name)

    return trip


def through_dump(**options):
    return lambda record: type(record).model_validate(record.model_dump(**options))


TRIPS = {
    "dump": through_dump(),
    "without defaults": through_dump(exclude_defaults=True),
    "without none": through_dump(exclude_none=True),
    "without unset": through_dump(exclude_unset=True),
    "dump as JSON": lambda record: type(record).model_validate_json(record.model_dump_json()),
    "pickle": lambda record: pickle.loads(pickle.dumps(record)),
    "JSON file": through_file("record.json"),
    "YAML file": through_file("record.yaml"),
}
INSTANCE = Instance(
    machines=[{"id": "m", "cpu_units": 9, "memory_units": 9}],
    jobs=[{"id": "new", "cpu_units": 1}],
    running=[
        {"id": "unstated", "machine": "m"},
        {"id": "pinned", "machine": "m", "movable": False},
        {"id": "free", "machine": "m", "movable": True},
    ],
)


@pytest.fixture(params=TRIPS.values(), ids=TRIPS)
def trip(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.param


def meanings(instance):
    """Whether `solve` may move each running job, and whether `defrag` may."""
    return [[job.movable for job in i.running] for i in (instance, with_movable_jobs(instance))]


def test_movable_keeps_its_three_meanings(trip):
    assert meanings(trip(INSTANCE)) == [[False, False, True], [True, False, True]]


def test_movable_survives_copying_through_a_dict():
    running = [RunningJob(**dict(job)) for job in INSTANCE.running]
    assert meanings(INSTANCE.replace(running=running)) == meanings(INSTANCE)


def test_a_dump_holds_only_the_fields_asked_for():
    for job in INSTANCE.running:
        assert job.model_dump(include={"id"}) == {"id": job.id}
        assert "movable" not in job.model_dump(exclude={"movable"})


@pytest.mark.parametrize(
    ("objective", "misstated"), [({}, 0), ({"activation": 1}, 0), ({"activation": 2}, 1)]
)
def test_a_plan_claims_no_more_than_it_did(trip, objective, misstated):
    plan = Plan(placements=[{"job": "new", "machine": "m"}], objective=objective)
    assert len(fragpack.check(INSTANCE, trip(plan)).misstatements) == misstated
