"""An instance says what its numbers mean, and what joins it is converted or refused."""

import copy
import pickle
from fractions import Fraction
from random import Random

import pytest

import fragpack
from fragpack import InputError, Instance, Job, Units, from_records
from fragpack.model.card_shares import share_in_units
from fragpack.operating.capacity import shape_of

HOST = {"name": "n", "cpus": 64, "memory": "256Gi", "gpus": 8}
IN_GIB = Instance(
    units={"cpu": "core", "memory": "GiB", "gpu": "0.01 GPU", "time": "minute"},
    machines=[{"id": "n", "cpu_units": 64, "memory_units": 256, "gpu_slots": [100] * 8}],
    jobs=[],
)


@pytest.mark.parametrize(
    ("given", "spelt"),
    [
        ({"cpu": "1m", "memory": "Mi"}, {"cpu": "millicore", "memory": "MiB"}),
        ({"cpu": 0.001, "gpu": 0.01}, {"cpu": "millicore", "gpu": "0.01 GPU"}),
        ({"memory": "1024 mib", "time": "Hours"}, {"memory": "GiB", "time": "hour"}),
        ({"gpu": "1/3 card", "currency": "€"}, {"gpu": "1/3 GPU", "currency": "EUR"}),
    ],
)
def test_a_unit_has_one_spelling(given, spelt):
    assert Units(**given).model_dump(exclude_none=True) == spelt


@pytest.mark.parametrize("given", [{"memory": "GiBs!"}, {"memory": 5}, {"cpu": 0}, {"gpu": 0.3}])
def test_what_is_no_unit_is_refused(given):
    with pytest.raises(ValueError, match=r"is not byte|must be more than 0"):
        Units(**given)


def test_a_share_never_lets_more_copies_fit_than_really_do():
    for size in range(1, 241):
        units = share_in_units(share := Fraction(size, 240), 1000)
        assert 1000 // units <= 1 // share and units - share * 1000 < 1
    assert [share_in_units(Fraction(n, 2400), 1000) for n in (800, 801)] == [333, 334]


@pytest.mark.parametrize("memory", ["22.35Gi", "7GB", "12345678901 B"])
def test_no_row_changes_a_tables_units(memory):
    plain, odd = (from_records([HOST], [{"memory": each}]) for each in ("1Gi", memory))
    assert (odd.units, odd.machines) == (plain.units, plain.machines)


@pytest.mark.parametrize(
    "way",
    [
        lambda rows: rows,
        lambda rows: from_records(None, rows),
        lambda rows: from_records(None, rows).jobs,
    ],
)
def test_new_jobs_are_converted(way):
    rows = [{"name": "j", "cpus": 1.5, "memory_gib": 22.35, "gpus": 0.5, "duration": "2h"}]
    [job] = fragpack.apply(IN_GIB, None, jobs=way(rows)).jobs
    assert (job.cpu_units, job.memory_units, job.gpu_units, job.duration) == (2, 23, 50, 120)
    with pytest.raises(InputError, match=r'(?s)does not say what a unit of its .*"units": '):
        fragpack.apply(IN_GIB.replace(units={}), None, jobs=way(rows))


def test_a_job_of_900_gib_finds_no_room_in_256():
    cluster = from_records([HOST], [{"name": "odd", "memory_gib": 22.35}])
    large = from_records(None, [{"name": "large", "memory_gib": 900}]).jobs
    plan = fragpack.solve(fragpack.apply(cluster, None, jobs=large), "greedy")
    assert [(row.job, row.reason) for row in plan.unplaced] == [("large", "too_big")]


LARGE = IN_GIB.replace(machines=[], jobs=[{"id": "large", "memory_units": 900, "gpu_units": 50}])
KIND = HOST | {"memory": "1024Gi", "price": 1}


@pytest.mark.parametrize(
    "taken",
    [
        lambda: LARGE.jobs[0],
        lambda: fragpack.apply(LARGE, None).jobs[0],
        lambda: fragpack.size(LARGE, [KIND], work_limit=0.1).instance.jobs[0],
        lambda: LARGE.replace(units={}).replace(units=LARGE.units).jobs[0],
        lambda: LARGE.jobs[0].model_copy(update={"id": "other"}),
        lambda: copy.deepcopy(LARGE).jobs[0],
        lambda: pickle.loads(pickle.dumps(LARGE.jobs[0])),
    ],
)
def test_a_job_of_any_instance_is_converted_wherever_it_joins_another(taken):
    job, here = taken(), from_records([HOST], [])
    joined = [
        fragpack.apply(here, None, jobs=[job]),
        here.replace(jobs=iter([job])),
        Instance(units=here.units, machines=[], jobs=[job]),
        Instance(machines=here.machines, jobs=[job]),
        from_records(here.machines, [job]),
        from_records([HOST], [job], units=here.units),
    ]
    assert {(i.jobs[0].memory_units, i.jobs[0].gpu_units) for i in joined} == {(900 * 1024, 500)}
    assert fragpack.headroom(here, job)[0].count == 0
    assert fragpack.marginal_score(here, job, "n", [0]) is None
    assert job.memory_units == 900
    with pytest.raises(ValueError, match="does not say what a unit of its memory is"):
        Instance(machines=[{"id": "n", "cpu_units": 1, "memory_units": 1}], jobs=[job])


def test_machines_and_placed_jobs_are_converted_too():
    here = from_records([HOST], [])
    assert here.replace(machines=IN_GIB.machines).machines[0].memory_units == 256 * 1024
    state = fragpack.ClusterState(here)
    state.place(IN_GIB.replace(jobs=[Job(id="half", gpu_units=50)]).jobs[0], "n", [0])
    assert state.free_slots("n")[0] == 500


def test_a_job_of_your_own_is_in_the_units_of_each_instance_that_it_joins():
    own = Job(id="own", memory_units=64)
    first, second = (each.replace(jobs=[own]) for each in (IN_GIB, from_records([HOST], [])))
    assert first.jobs == second.jobs == [own] and "_units" not in first.jobs[0].model_dump()
    assert first.replace(units={"memory": "MiB"}).jobs == [own]


def test_jobs_from_a_saved_instance_are_converted_too(tmp_path):
    fragpack.save(
        from_records(None, [{"name": "j", "memory": "64Gi", "gpus": 1}]), tmp_path / "j.json"
    )
    jobs = fragpack.load(tmp_path / "j.json").jobs
    assert IN_GIB.replace(jobs=jobs).jobs[0].memory_units == 64
    assert fragpack.apply(IN_GIB, None, jobs=tmp_path / "j.json").jobs[0].memory_units == 64
    assert fragpack.headroom(IN_GIB, jobs[0])[0].count == 4
    assert IN_GIB.replace(jobs=[Job(id="own", memory_units=64)]).jobs[0].memory_units == 64


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"memory": 64}, "'memory' has 64 without a unit, and the instance's is GiB"),
        ({"gpus": 1, "duration": 2}, "'duration' has 2 without a unit"),
        ({"vram": "8Gi"}, "asks for gpu_memory, but the instance does not state that"),
    ],
)
def test_what_cannot_be_converted_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        fragpack.apply(IN_GIB, None, jobs=[row])


def test_a_file_of_jobs_cannot_change_the_clusters_units(tmp_path):
    fragpack.save(IN_GIB, tmp_path / "cluster.json")
    (tmp_path / "jobs.yaml").write_text("units: {memory: MiB}\njobs: []")
    with pytest.raises(InputError, match=r"jobs\.yaml: units: .* does not state the same"):
        fragpack.load(tmp_path / "cluster.json", tmp_path / "jobs.yaml")


def test_headroom_takes_a_shape_in_human_units():
    assert fragpack.headroom(IN_GIB, {"gpus": 0.5, "memory": "20Gi"})[0].count == 12


def spelt(rng, row):
    """The row with each amount in some other unit, in its cell."""
    mib, cores = row["memory"], row["cpus"]
    memory = [f"{mib}Mi", f"{mib / 1024} GiB", f"{mib * 1024}Ki", f"{mib * 2**20 / 1e9:.9f} GB"]
    cells = {"memory": rng.choice(memory), "cpus": rng.choice([cores, f"{cores * 1000:g}m"])}
    if "duration" in row:
        cells["duration"] = rng.choice([f"{row['duration']}h", f"{row['duration'] * 60} min"])
    if 0 < row["gpus"] < 1:
        cells["gpus"] = rng.choice([row["gpus"], f"{100 * row['gpus']:g}%"])
    if "vram" in row:
        cells["vram"] = rng.choice([f"{row['vram']}Gi", f"{row['vram'] * 1024} MiB"])
    return row | cells


@pytest.mark.filterwarnings("ignore::fragpack.InputWarning")
@pytest.mark.parametrize("seed", range(12))
def test_no_spelling_and_no_unrelated_row_changes_the_plan_or_the_purchase(seed):
    rng = Random(seed)

    def host(name):
        amounts = {"cpus": rng.choice([8, 16]), "memory": 1024 * rng.choice([32, 48, 64])}
        cards = {"gpus": rng.choice([1, 2]), "vram": rng.choice([24, 80])}
        return {"name": name, "price": rng.choice([1.1, 2.3, 4])} | amounts | cards

    def job(name):
        amounts = {"cpus": rng.choice([0.5, 2, 4]), "memory": 512 * rng.choice([3, 32, 33, 64])}
        cards = rng.choice([{"gpus": 0.25}, {"gpus": 1}, {"gpus": 0}, {"gpus": 1, "vram": 20}])
        return {"name": name, "duration": rng.choice([1, 2])} | amounts | cards

    hosts, kinds, jobs = list(map(host, "ab")), list(map(host, "xyz")), list(map(job, "jklmno"))

    def outcome(more_jobs=(), more_kinds=(), **settings):
        rows = [[spelt(rng, row) for row in table] for table in (hosts, jobs, kinds)]
        instance = from_records(rows[0], [*rows[1], *more_jobs], **settings)
        instance = instance.replace(jobs=instance.jobs[: len(jobs)])
        plan = fragpack.solve(instance, work_limit=1)
        bought = fragpack.size(instance, [*rows[2], *more_kinds], work_limit=1)
        assert (plan.status, bought.status) == ("optimal", "optimal")
        return plan.placements, plan.objective.price, bought.buy, bought.cost

    first = outcome()
    odd_job = {"name": "odd", "cpus": 0.0001, "memory": "22.35Gi", "duration": "1s"}
    odd_kind = {"name": "odd", "cpus": 1, "memory": "7GB", "gpus": 0, "price": 1e4}
    assert outcome() == first == outcome([odd_job], [odd_kind])
    assert outcome(units={"cpu": "0.5 core", "memory": "KiB", "time": "hour"})[1::2] == first[1::2]


CARDS = [
    {"name": "a100", "cpus": 8, "memory": "64Gi", "gpus": 1, "vram": "80GB", "price": 1},
    {"name": "h200", "cpus": 8, "memory": "64Gi", "gpus": 1, "vram": "141GB", "price": 3},
]


@pytest.mark.parametrize("unit", ["GiB", "GB", "MiB"])
@pytest.mark.parametrize("way", [lambda rows: rows, lambda rows: from_records(None, rows).jobs])
@pytest.mark.parametrize("owned", [[], [{"gpu_slots": [100], "gpu_memory": 24}]])
@pytest.mark.filterwarnings("ignore:the instance now counts card memory in MiB")
def test_no_unit_of_memory_changes_which_card_is_bought(unit, way, owned):
    machines = [{"id": "own", "cpu_units": 8, "memory_units": 8} | each for each in owned]
    instance = IN_GIB.replace(units=IN_GIB.units.replace(memory=unit), machines=machines)
    joined = fragpack.apply(instance, None, jobs=way([{"gpus": 1, "min_gpu_memory": "80GB"}]))
    result = fragpack.size(joined, CARDS, work_limit=0.2)
    assert result.buy == {"a100": 1}
    for machine in result.instance.machines[: len(owned)]:
        size = machine.gpu_memory * result.instance.units.size("gpu_memory")
        assert size == pytest.approx(24 * instance.units.size("memory"), abs=2**20)


def test_a_coarse_unit_of_card_memory_is_refused_where_it_cannot_be_made_finer():
    jobs = from_records(None, [{"vram": "20GB"}]).jobs
    with pytest.raises(ValueError, match="no whole number of GiB"):
        IN_GIB.replace(jobs=jobs)
    cards = IN_GIB.replace(machines=[dict(IN_GIB.machines[0]) | {"gpu_memory": 80}])
    assert fragpack.headroom(cards, {"vram": "20GB"})[0].count == 32


@pytest.mark.parametrize("key", ["gpu_memory", "min_gpu_memory"])
def test_card_memory_needs_a_unit_unless_native_amounts_stand_beside_it(key):
    cluster = from_records([HOST | {"vram": "24Gi"}], [])
    with pytest.raises(InputError, match=f"'{key}' has 70 without a unit"):
        fragpack.apply(cluster, None, jobs=[{"id": "llm", "gpu_count": 1, key: 70}])
    with pytest.raises(InputError, match=f"^the shape: '{key}' has '70' without a unit.*64Gi$"):
        shape_of(cluster, None, {}, {key: "70"})
    [job] = fragpack.apply(cluster, None, jobs=[{"id": "own", "gpu_units": 1, key: 70}]).jobs
    assert job.card_memory_needed == 70


@pytest.mark.parametrize(
    "join",
    [
        lambda instance: fragpack.headroom(instance, {"gpus": 1}),
        lambda instance: fragpack.headroom(instance, LARGE.jobs[0]),
        lambda instance: fragpack.marginal_score(instance, LARGE.jobs[0], "n", [0]),
        lambda instance: fragpack.size(instance, CARDS),
        lambda instance: instance.replace(jobs=LARGE.jobs),
    ],
)
def test_the_suggested_gpu_is_the_largest_slot(join):
    with pytest.raises(ValueError, match=r'"gpu": "0\.01 GPU"'):
        join(IN_GIB.replace(units={}))


def test_a_gpu_that_is_unlike_any_slot_gets_a_warning():
    with pytest.warns(fragpack.InputWarning, match=r"largest slot is 0\.1 GPUs.* is 0\.01 GPU"):
        fragpack.headroom(IN_GIB.replace(units={"gpu": 0.001}), {"gpus": 1})
