"""A wrong argument of any public function is refused by its name."""

import inspect
import re

import pytest

import fragpack
from small_cases import halves

INSTANCE = fragpack.Instance(**halves())
PLAN = fragpack.Plan(placements=[], unplaced=[{"job": job.id} for job in INSTANCE.jobs])
JOB, MACHINE = INSTANCE.jobs[0], INSTANCE.machines[0].id
BOTH = {"instance": INSTANCE, "plan": PLAN}
SPOT = {"job": JOB, "machine": MACHINE, "slots": [0]}
TABLE = [{"cpus": 1, "memory": 1}]
GOOD_CALLS = {
    "ClusterState": BOTH,
    "ClusterState.change": SPOT,
    "ClusterState.free_slots": {"machine": MACHINE},
    "ClusterState.obstacle": SPOT,
    "ClusterState.place": SPOT,
    "ClusterState.remove": {"job": JOB.id},
    "ClusterState.spot": {"job": JOB.id},
    "apply": BOTH,
    "check": BOTH,
    "compare": {"instances": INSTANCE, "methods": "greedy"},
    "defrag": {"instance": INSTANCE, "method": "greedy"},
    "explain": BOTH | {"job_id": JOB.id},
    "export_kubernetes": BOTH,
    "export_mig_parted": BOTH,
    "fragmentation": BOTH,
    "from_records": {"machines": TABLE, "jobs": TABLE},
    "generate": {},
    "headroom": BOTH,
    "import_openb": {"nodes": "nodes.csv", "pods": "pods.csv"},
    "import_tables": {"machines": "table.csv", "jobs": "table.csv"},
    "inspect": BOTH,
    "load": {"path": "instance.json"},
    "load_plan": {"path": "plan.json"},
    "marginal_score": SPOT | {"cluster": INSTANCE},
    "plan_frame": BOTH,
    "plan_records": BOTH,
    "replay": {"instance": INSTANCE, "method": "greedy"},
    "save": {"record": PLAN, "path": "plan.json"},
    "solve": {"instance": INSTANCE, "method": "greedy"},
    "sweep": {"instances": INSTANCE, "methods": "greedy"},
}


def function_named(name):
    owner, _, method = name.partition(".")
    return getattr(fragpack.ClusterState(INSTANCE), method) if method else getattr(fragpack, owner)


@pytest.mark.parametrize("name", GOOD_CALLS)
def test_each_argument_is_named_when_its_type_is_wrong(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.csv").write_text("cpus,memory\n1,1\n")
    function, unnamed = function_named(name), {}
    for argument, parameter in inspect.signature(function).parameters.items():
        # Anything is true or false.
        if parameter.kind is parameter.VAR_KEYWORD or isinstance(parameter.default, bool):
            continue
        with pytest.raises((TypeError, fragpack.InputError)) as caught:
            function(**GOOD_CALLS[name] | {argument: object()})
        if not re.search(rf"(^|: |the ){argument}\b", str(caught.value)):
            unnamed[argument] = str(caught.value)
    assert unnamed == {}


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("load", [None], "path must be a path, not NoneType"),
        ("apply", [PLAN, INSTANCE], "instance must be a fragpack.Instance, not Plan"),
        (
            "save",
            ["a.json", PLAN],
            "record must be a fragpack.Instance or a fragpack.Plan, not str",
        ),
        ("explain", [INSTANCE, PLAN, JOB], "job_id must be text, not Job"),
        ("check", [INSTANCE, None], "plan must be a fragpack.Plan, not NoneType"),
        ("compare", ["a.json"], "each of the instances must be a fragpack.Instance, not str"),
        ("import_kubernetes", [["a.json"]], "each of the dumps must be a path, not list"),
        ("write_report", [INSTANCE, PLAN], "path must be a path, not Instance"),
    ],
)
def test_common_slips(name, arguments, message):
    with pytest.raises(TypeError) as caught:
        getattr(fragpack, name)(*arguments)
    assert str(caught.value) == message
