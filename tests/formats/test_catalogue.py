import json

import openpyxl
import pandas
import pytest

from fragpack import InputError, InputWarning, Instance, Machine, from_records, size
from fragpack.formats.catalogue import read_catalogue
from fragpack.model.catalogue import Catalogue
from fragpack.model.units import STANDARD

NATIVE = {"id": "big", "cpu_units": 64000, "memory_units": 524288, "gpu_slots": [1000, 1000]}
PLAIN = {"name": "big", "cpus": 64, "memory": "512Gi", "gpus": 2}
EXPECTED = Catalogue(machines=[NATIVE | {"price": 18000, "most": 3}])
pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")


def jobs_of(cpu, memory, gpu, units=STANDARD):
    job = {"id": "j", "cpu_units": cpu, "memory_units": memory, "gpu_units": gpu}
    return Instance(machines=[], jobs=[job], units=units)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.json", json.dumps({"machines": [NATIVE | {"price": "18k", "most": 3}]})),
        ("c.json", json.dumps([NATIVE | {"price": 18000, "most": 3}])),
        (
            "c.yaml",
            "machines:\n- {name: big, cpus: 64, memory: 512Gi, gpus: 2, price: 18k, most: 3}",
        ),
        ("c.csv", 'Instance type,vCPUs,Memory (GiB),GPUs,Price,Max\nbig,64,512,2,"$18,000",3\n'),
        ("c.CSV", "Offer\n\nkind;cores;ram;gpus;cost;stock\nbig;64;512Gi;2;18.000,00 €;3\n"),
        ("c.tsv", "kind\tcpus\tram\tgpus\tPrice (k€)\tmost\nbig\t64\t512Gi\t2\t18\t3\n"),
    ],
)
def test_files(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_catalogue(tmp_path / name, jobs_of(8000, 65536, 1000)).machines == EXPECTED.machines


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([*PLAIN, "price", "most"])
    book.active.append([*PLAIN.values(), 18000, 3])
    book.save(tmp_path / "c.xlsx")
    assert read_catalogue(tmp_path / "c.xlsx").machines == EXPECTED.machines


def test_objects():
    record = NATIVE | {"price": "18k", "most": 3}
    frame = pandas.DataFrame([PLAIN | {"price": 18000, "most": 3}])
    for source in (EXPECTED, EXPECTED.machines, {"machines": [record]}, [record], frame):
        assert read_catalogue(source).machines == EXPECTED.machines
    assert record["price"] == "18k"
    machine = Machine(**NATIVE, price=5)
    assert read_catalogue([machine]).machines[0].machine("big") == machine


@pytest.mark.parametrize("kind", [NATIVE, PLAIN])
@pytest.mark.parametrize(
    ("text", "price"),
    [
        *((text, 1200) for text in ("$1,200", "1 200 €", "1.200 €", "€1,200", "1,200", "1.2k")),
        *((text, 1200) for text in ("USD 1200", "1\u202f200,00 EUR", "CHF 1'200.-", "1,2 k€")),
        ("$1.5M", 1_500_000),
        ("$3.060/hr", 3.06),
        ("0,53 € per hour", 0.53),
        (0, 0),
    ],
)
def test_prices_as_people_write_them(kind, text, price):
    assert read_catalogue([kind | {"price": text}]).machines[0].price == price


@pytest.mark.parametrize("kind", [NATIVE, PLAIN])
@pytest.mark.parametrize(
    ("prices", "message"),
    [
        ([None], "('price' is missing|no column for price)"),
        ([-1], "price.*must be at least 0"),
        (["-$5"], "price.*must be at least 0"),
        (["on request"], "price.*expected a price such as"),
        ([True], "price.*expected a price such as"),
        (["1,250 €/h"], "may be 1.25 or 1250"),
        (["$5", "5 €"], "another currency"),
        (["$5/h", "$900/month"], "another period"),
        ([1, 2], "duplicate id 'big'"),
    ],
)
def test_bad_prices(kind, prices, message):
    with pytest.raises(InputError, match=f"^the catalogue: .*{message}"):
        read_catalogue([kind | {"price": price} for price in prices])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([PLAIN], "no column for price"),
        ([], "machines: must not be empty"),
        ({"machines": [], "jobs": []}, "has 'machines', and perhaps 'units'"),
        ([NATIVE | {"price": 1, "count": 4}], "`most` says how many"),
        ([NATIVE | {"price": 1, "mots": 4}], "did you mean 'most'"),
    ],
)
def test_bad_catalogues(source, message):
    with pytest.raises(InputError, match=message):
        read_catalogue(source)


@pytest.mark.parametrize(
    ("units", "expected"),
    [
        ({"cpu": "core"}, (64, 524288, 1000)),
        ({"memory": "GiB"}, (64000, 512, 1000)),
        ({"gpu": 0.01}, (64000, 524288, 100)),
        ({"memory": "MB"}, (64000, 549755, 1000)),
    ],
)
def test_a_catalogue_is_converted_to_the_units_of_its_instance(units, expected):
    instance, table = jobs_of(1, 1, 1, STANDARD.replace(**units)), [PLAIN | {"price": 1}]
    native = {"machines": [NATIVE | {"price": 1}], "units": dict(STANDARD)}
    for source in (table, native, read_catalogue(table)):
        [kind] = read_catalogue(source, instance).machines
        assert (kind.cpu_units, kind.memory_units, kind.gpu_slots[0]) == expected


def test_an_instance_without_units_is_told_the_line_to_add():
    table = [PLAIN | {"price": 1}]
    for source in (table, read_catalogue(table)):
        with pytest.raises(InputError, match="or give the option --units cpu=") as error:
            size(jobs_of(8000, 65536, 1000, {}), source)
    line = str(error.value).splitlines()[1]
    instance = jobs_of(8000, 65536, 1000, **json.loads("{" + line.rstrip(",") + "}"))
    assert size(instance, table, work_limit=0.1).buy == {"big": 1}


def test_gpu_types_are_spelt_as_the_jobs_do():
    jobs = [{"cpus": 2, "memory": "8GB", "gpus": 1, "gpu_type": "A100"}]
    kinds = [PLAIN | {"price": 1, "gpu_type": "a100"}]
    assert read_catalogue(kinds, from_records(None, jobs)).machines[0].gpu_type == "A100"


def test_native_amounts_that_are_far_off_get_a_warning():
    with pytest.warns(InputWarning, match="cpu_units reach 64,000, and the instance's 8;"):
        assert read_catalogue(EXPECTED, jobs_of(8, 65536, 1000, {})) == EXPECTED


@pytest.mark.parametrize(
    ("kind", "job", "message"),
    [
        ({"cpus": 64}, {"memory": "1Gi"}, "the jobs ask for memory, but it does not state that"),
        (PLAIN, {"vram": "1Gi"}, "the jobs ask for gpu_memory, but 'big' does not state that"),
        (PLAIN | {"memory": 512}, {"memory": "1Gi"}, "--column 'memory=memory_gib'"),
        (PLAIN, {"memory": 1}, "the instance was imported without one"),
    ],
)
def test_what_the_jobs_ask_for_must_be_stated_in_a_known_unit(kind, job, message):
    with pytest.raises(InputError, match=message):
        read_catalogue([kind | {"price": 1}], from_records(None, [job]))


def test_prices_keep_their_currency_and_period():
    instance = from_records([PLAIN | {"Price (EUR/hour)": 3}], [PLAIN | {"count": 2}])
    sized = size(instance, [PLAIN | {"price": "2 €/h"}], work_limit=0.1)
    assert (sized.instance.units.currency, sized.instance.units.period) == ("EUR", "hour")
    with pytest.raises(
        InputError, match="the period of its prices is month, and of the instance's"
    ):
        size(instance, [PLAIN | {"price": "900 €/month"}])
