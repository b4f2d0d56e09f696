import json
from pathlib import Path

import pytest

from choice_cases import chosen
from fragpack.checker import check
from fragpack.formats.native import json_schema, load, load_plan, save
from fragpack.model import InputError, InputWarning, Instance, Plan

FROZEN = Path(__file__).parent / "format1"
MACHINE = {"id": "m", "cpu_units": 8, "memory_units": 8, "gpu_slots": [100]}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, data):
        Path(name).write_text(data if isinstance(data, str) else json.dumps(data))
        return name

    return write


def test_files_in_format_1_keep_their_meaning():
    instance, plan = load(FROZEN / "instance.json"), load_plan(FROZEN / "plan.json")
    verdict = check(instance, plan)
    assert not verdict.violations
    assert verdict.objective == plan.objective
    assert [machine.id for machine in instance.machines] == ["big-0", "big-1", "old"]


@pytest.mark.parametrize("name", ["saved.json", "saved.yaml"])
@pytest.mark.filterwarnings("ignore:.*what is free is saved")
def test_saving_loses_nothing(tmp_path, name):
    instance, plan = load(FROZEN / "instance.json"), load_plan(FROZEN / "plan.json")
    save(instance, tmp_path / name)
    again = load(tmp_path / name)
    assert again == instance
    assert "movable" in again.running[1].model_fields_set
    save(plan, tmp_path / name)
    assert load_plan(tmp_path / name) == plan


@pytest.mark.parametrize("name", ["saved.json", "saved.yml"])
def test_odd_names_and_numbers_survive(tmp_path, name):
    ids = [
        "no",
        "true",
        "null",
        "~",
        "010",
        "1e3",
        "1.5",
        ".inf",
        "a: b",
        "a\nb",
        " é😀",
        "<<",
        "*a",
    ]
    jobs = [{"id": name, "priority": 1e-7, "resources": {name: 2**53}} for name in ids]
    instance = Instance(machines=[], jobs=jobs, workload_types=[])
    save(instance, tmp_path / name)
    assert load(tmp_path / name) == instance


@pytest.mark.filterwarnings("ignore:.*what is free is saved")
def test_saved_instances_have_one_record_a_line_in_the_usual_spelling(tmp_path):
    save(load(FROZEN / "instance.json"), tmp_path / "saved.json")
    text = (tmp_path / "saved.json").read_text()
    assert (
        '\n    {"id": "old", "cpu_units": 16, "memory_units": 64, "gpu_slots": [50, 100], ' in text
    )
    assert not any(word in text for word in ("null", "_free", '"count"'))


def test_a_saved_plan_has_every_key(tmp_path):
    save(Plan(placements=[]), tmp_path / "plan.json")
    assert json.loads((tmp_path / "plan.json").read_text()).keys() == Plan.model_fields.keys()


@pytest.mark.parametrize("batch", [[{"id": "j"}], {"format": 1, "jobs": [{"id": "j"}]}])
def test_cluster_and_jobs_in_two_files(write, batch):
    instance = load(write("c.json", {"machines": [MACHINE]}), write("j.json", batch))
    assert instance == Instance(machines=[MACHINE], jobs=[{"id": "j"}])


def test_a_second_file_adds_to_pending_jobs_and_overrides_settings(write):
    first = {
        "machines": [],
        "jobs": [{"id": "a"}],
        "now": 1,
        "weights": {"waiting": 1, "lateness": 1},
    }
    second = {"jobs": [{"id": "b"}], "now": 2, "weights": {"waiting": 3}}
    with pytest.warns(InputWarning, match="has jobs too"):
        instance = load(write("c.json", first), write("j.json", second))
    assert [job.id for job in instance.jobs] == ["a", "b"]
    assert (instance.now, instance.weights.waiting, instance.weights.lateness) == (2, 3, 1)


@pytest.mark.parametrize(
    ("cluster", "jobs", "message"),
    [
        ({"machines": [MACHINE, MACHINE]}, [], "c.json: machines[1].id: duplicate id 'm'"),
        ({"machines": []}, [{"id": "a"}, {"id": "a"}], "j.json: jobs[1].id: duplicate id 'a'"),
        ({"machines": [], "jobs": []}, [{}], "j.json: jobs[0]: the key 'id' is missing"),
        (
            {"machines": [], "wieghts": {}},
            [],
            "c.json: unknown key 'wieghts'; did you mean 'weights'?",
        ),
        ({"machines": []}, {"machines": [], "jobs": []}, "j.json: has machines"),
    ],
)
def test_errors_name_the_right_one_of_two_files(write, cluster, jobs, message):
    with pytest.raises(InputError) as error:
        load(write("c.json", cluster), write("j.json", jobs))
    assert str(error.value).startswith(message)


def with_job(**fields):
    return {"machines": [MACHINE], "jobs": [{"id": "j", **fields}]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            with_job(gpu_unit=1),
            "jobs[0] (id 'j'): unknown key 'gpu_unit'; did you mean 'gpu_units'?",
        ),
        (with_job(gpu_units=0.5), "jobs[0].gpu_units (id 'j'): 0.5 is not a whole number; amounts"),
        (
            with_job(gpu_units={"T4": -1}),
            "jobs[0].gpu_units.T4 (id 'j'): must be more than 0, not -1",
        ),
        (with_job(cpu_units=-1), "jobs[0].cpu_units (id 'j'): must be at least 0, not -1"),
        (with_job(cpu_units=None), "jobs[0].cpu_units (id 'j'): expected a whole number, not null"),
        (
            with_job(memory_units="4Gi"),
            "jobs[0].memory_units (id 'j'): expected a whole number without",
        ),
        (
            with_job(count=10**9),
            "jobs: 1,000,000,000 in all, copies included; the limit is 1,000,000",
        ),
        (with_job() | {"now": 2, "next_batch": 1}, "next_batch: 1 is before now (2)"),
        (with_job() | {"weights": {"unserve": 1}}, "weights: unknown key 'unserve'; did you mean"),
        (with_job() | {"format": 2, "new": 1}, "format: this release reads 1, not 2; upgrade"),
        ({"machine": [], "jobs": []}, "unknown key 'machine'; did you mean 'machines'?"),
        ({"machines": []}, "the key 'jobs' is missing; give a file of jobs"),
        ([{"id": "j"}], "the key 'machines' is missing; give the cluster's file"),
        ({"placements": []}, "this is a plan"),
        ({"apiVersion": "v1"}, "make an instance of this with `fragpack import kubernetes`"),
        (
            {"meta": {"slurm": {}}, "jobs": []},
            "make an instance of this with `fragpack import slurm`",
        ),
        ("", "the file is empty"),
        ("hello", "expected a JSON or YAML object"),
        ("a: 1\n---\na: 2", "holds 2 documents"),
    ],
)
def test_bad_input_names_file_path_and_cause(write, data, message):
    with pytest.raises(InputError) as error:
        load(write("i.json", data))
    assert str(error.value).startswith(f"i.json: {message}")


def test_many_faults_are_counted_not_listed(write):
    with pytest.raises(InputError, match=r"\A(.*\n){5}and 95 more\Z"):
        load(write("i.json", {"machines": [], "jobs": [{}] * 100}))


def test_an_instance_is_not_a_plan():
    with pytest.raises(InputError, match="this is an instance"):
        load_plan(FROZEN / "instance.json")


def test_yaml_as_people_write_it(write):
    text = """
    $schema: instance.schema.json
    machines:
      - id: 010
        cpu_units: 1e3
        memory_units: 010
        schedulable: no
        activation_cost: 0.50
        labels: {gpu: true, country: no, cuda: 12.10}
        taints:
    running:
    jobs:
    """
    [machine] = load(write("i.yaml", text)).machines
    assert (machine.id, machine.cpu_units, machine.memory_units) == ("010", 1000, 10)
    assert (machine.schedulable, machine.activation_cost) == (False, 0.5)
    assert machine.labels == {"gpu": "true", "country": "no", "cuda": "12.10"}


def test_the_schema_states_limits_and_both_spellings():
    machine = json_schema(Instance)["$defs"]["Machine"]["properties"]
    assert machine["cpu_units"]["minimum"] == machine["cpu_free"]["minimum"] == 0
    assert machine["gpu_slots"]["maxItems"] == 128


def test_the_schemas_have_every_key_of_shapes_services_and_spread_and_no_variant(tmp_path):
    def unknown_keys(data, schema, definitions):
        for option in schema.get("anyOf", ()):
            yield from unknown_keys(data, option, definitions)
        if "$ref" in schema:
            schema = definitions[schema["$ref"].split("/")[-1]]
        if isinstance(data, list) and "items" in schema:
            for each in data:
                yield from unknown_keys(each, schema["items"], definitions)
        elif isinstance(data, dict) and (known := schema.get("properties")):
            yield from data.keys() - known.keys()
            for key in data.keys() & known.keys():
                yield from unknown_keys(data[key], known[key], definitions)

    for document in chosen():
        save(document, tmp_path / "saved.json")
        data, schema = (
            json.loads((tmp_path / "saved.json").read_text()),
            json_schema(type(document)),
        )
        assert list(unknown_keys(data | {"typo": 1}, schema, schema["$defs"])) == ["typo"]
        assert not {"Variant", "ShapeGroup"} & schema["$defs"].keys()


def test_a_saved_quota_has_only_the_caps_that_it_states(tmp_path):
    quota = {"id": "team", "gpu_units": 0}
    save(Instance(machines=[MACHINE], jobs=[], quotas=[quota]), tmp_path / "saved.json")
    assert json.loads((tmp_path / "saved.json").read_text())["quotas"] == [quota]
