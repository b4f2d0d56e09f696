"""Each mistake in shapes, services and spread is named with its place."""

import json

import pytest

import fragpack
from fragpack import InputError
from small_cases import job, machine

SHAPE = {"gpu_units": 100, "throughput": 10}


def service(**fields):
    return {"services": [{"id": "s", "demand": 10, "shapes": [SHAPE]} | fields]}


def shaped(*shapes, **fields):
    return {"jobs": [job("a", 100, shapes=list(shapes), **fields)]}


def replica(**fields):
    return service() | {"running": [job("r", 100, machine="m", slots=[0], **fields)]}


WIDE = shaped({"machine_count": 2})
MISTAKES = [
    (shaped(), r"jobs\[0\].*shapes"),
    (shaped(*[{}] * 65), r"shapes.*64"),
    (shaped({"throughput": 1}), "only the shapes of a service"),
    (shaped({"cost": -1}), r"shapes\[0\].cost"),
    (shaped({"machine_count": 2}, group="g") | {"groups": [{"id": "g"}]}, "gang of its own"),
    ({"jobs": [*WIDE["jobs"], job("a-1", 1)]}, "may stand for a member 'a-1'"),
    (WIDE | {"groups": [{"id": "a"}]}, "may stand for a group"),
    (service(shapes=[]), r"services\[0\].*shapes"),
    (service(demand=0), r"services\[0\].*demand"),
    (service(shapes=[SHAPE | {"throughput": 0}]), r"shapes\[0\].throughput"),
    (service(shapes=[{"gpu_units": 100}]), "needs a throughput"),
    (service(shapes=[SHAPE | {"machine_count": 2}]), "a replica runs on one"),
    (service(quotas=["nobody"]), "nobody"),
    (service() | {"jobs": [job("s", 1)]}, "'s'"),
    ({"services": 2 * service()["services"]}, "'s'"),
    (replica(service="z", throughput=1), "unknown service 'z'"),
    (replica(service="s"), "needs a throughput"),
    (replica(throughput=1), "no service"),
    (replica(shapes=[{}]), "runs in one shape"),
    ({"groups": [{"id": "g", "spread": {"label": "zone", "max_skew": 0}}]}, "max_skew"),
]
PAST_SOLVING = [
    (service(survive="zone"), "its only value on the machines is 'a'"),
    (service(survive="zon"), "no machine has that label.*'zone'"),
    (service(demand=1e9, shapes=[{"throughput": 1}]), "the limit is 100,000"),
]


def loaded(fields, tmp_path):
    path = tmp_path / "instance.json"
    data = {"machines": [machine("m", labels={"zone": "a"})], "jobs": []} | fields
    path.write_text(json.dumps(data))
    return fragpack.load(path)


@pytest.mark.parametrize(("fields", "message"), MISTAKES)
def test_a_mistake_is_refused_with_its_cause(fields, message, tmp_path):
    with pytest.raises(InputError, match=f"(?s)instance.json.*{message}"):
        loaded(fields, tmp_path)


@pytest.mark.parametrize(("fields", "message"), PAST_SOLVING)
def test_what_no_method_could_serve_opens_but_is_not_solved(fields, message, tmp_path):
    instance = loaded(fields, tmp_path)
    with pytest.raises(InputError, match=message):
        fragpack.solve(instance, "greedy")
