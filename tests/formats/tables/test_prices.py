"""A price is that of the whole machine, for one period, and no machine is free by a slip."""

import pytest

import fragpack
from fragpack import InputError, from_records, read_catalogue

pytestmark = pytest.mark.filterwarnings("error::fragpack.InputWarning")
HOST = {"cpus": 64, "memory": "512Gi", "gpus": 8}
READERS = [lambda rows, **options: from_records(rows, [], **options), read_catalogue]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("header", "cell", "price", "period"),
    [
        ("Price per GPU-hour ($)", 2, 16, "hour"),
        ("price_per_gpu", 2, 16, None),
        ("Price/GPU/hr", 2, 16, "hour"),
        ("price", "$2/GPU/hr", 16, "hour"),
        ("price", "2 € per GPU-hour", 16, "hour"),
        ("price", "$2/host", 2, None),
        ("Cost per node (USD/month)", 2, 2, "month"),
    ],
)
def test_a_price_per_gpu_is_multiplied(read, header, cell, price, period):
    result = read([HOST | {header: cell}])
    assert (result.machines[0].price, result.units.period) == (price, period)


@pytest.mark.parametrize(("header", "price"), [("Rate/GPU", 16), ("GPU server price", 2)])
def test_a_named_column_is_per_gpu_if_its_header_says_so(header, price):
    [kind] = read_catalogue([HOST | {header: 2}], columns={header: "price"}).machines
    assert kind.price == price


def test_a_native_kind_may_be_priced_per_gpu():
    kind = {"id": "k", "cpu_units": 1, "memory_units": 1, "gpu_slots": [1, 1], "price": "$2/GPU"}
    assert read_catalogue([kind]).machines[0].price == 4


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("header", ["price_per_core", "Price per minute", "price_per_gpu_node"])
def test_a_header_that_is_not_understood_is_refused(read, header):
    with pytest.raises(InputError, match=f"--column '{header}=price_per_machine'"):
        read([HOST | {header: 2}])
    assert read([HOST | {header: 2}], columns={header: "price_per_machine"}).machines[0].price == 2


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize("prices", [("$3/hr", "$9000"), (9000, "$3/hr")])
def test_a_purchase_is_no_rent(read, prices):
    with pytest.raises(InputError, match=r"record 1, column 'price': .* has another period"):
        read([HOST | {"price": price} for price in prices])
    assert read([HOST | {"price": price} for price in (0, "$3/hr")]).units.period == "hour"


@pytest.mark.parametrize(("own", "offered"), [("$3/hr", "$9000"), ("$9000", "$3/hr")])
def test_nor_is_it_beside_an_instances_prices(own, offered):
    with pytest.raises(InputError, match="name no period"):
        fragpack.size(from_records([HOST | {"price": own}], []), [HOST | {"price": offered}])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"price": "n/a"}, "'n/a' does not say how much the machine costs"),
        ({"price": None}, "blank, where other machines have a price; write 0"),
        ({"price": "$1/core/hr"}, "expected a price"),
        ({"price": "$1/GPU/hr", "gpus": 0}, "the machine has none"),
    ],
)
def test_no_machine_is_free_by_a_slip(cells, message):
    with pytest.raises(InputError, match=f"record 1.*{message}"):
        from_records([HOST | {"price": "$1/hr"}, HOST | cells], [])
