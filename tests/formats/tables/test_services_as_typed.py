"""Tables of services as people type them."""

import pytest

import fragpack
from fragpack import InputError

MACHINES = [{"name": zone, "cpus": 8, "gpus": 2, "gpu_type": "L4", "Zone": zone} for zone in "ab"]
ROW = {"service": "chat", "gpus": 1}


def imported(*rows, machines=MACHINES):
    return fragpack.from_records(machines, services=[ROW | row for row in rows])


@pytest.mark.parametrize(
    "headers",
    [("Demand (req/s)", "Throughput (requests per second)"), ("Target QPS", "Throughput [req/s]")],
)
def test_a_rate_in_the_headers_is_read(headers):
    (service,) = imported(dict(zip(headers, (90, 30), strict=True))).services
    assert (service.demand, service.shapes[0].throughput) == (90, 30)


@pytest.mark.parametrize("demand", ["Demand (req/min)", "Demand (tokens/s)"])
def test_two_rates_are_refused(demand):
    with pytest.raises(InputError, match="must be in one unit"):
        imported({demand: 90, "Throughput (req/s)": 30})


@pytest.mark.parametrize("rule", [{"spread": "zone"}, {"max_per_node": 1}, {"Max replicas": 3}])
def test_a_rule_that_services_lack_is_refused(rule):
    with pytest.raises(InputError, match="a rule that a service does not have"):
        imported({"demand": 9, "throughput": 3} | rule)


def test_blank_gpus_beside_a_shape_with_some_are_refused():
    first = {"demand": 9, "throughput": 3, "cpus": 1}
    with pytest.raises(InputError, match="or 0 for none"):
        imported(first, {"throughput": 4, "cpus": 8, "gpus": None})
    assert len(imported(first, {"throughput": 4, "cpus": 8, "gpus": 0}).services[0].shapes) == 2


def test_a_label_is_matched_in_any_case():
    assert imported({"demand": 9, "throughput": 3, "survive": "Zone"}).services[0].survive == "zone"
    jobs = [{"name": "web", "count": 2, "gpus": 1, "spread": "ZONE", "apart_labels": "Zone"}]
    (group,) = fragpack.from_records(MACHINES, jobs).groups
    assert (group.spread.label, group.apart_labels) == ("zone", ["zone"])


def test_types_of_gpu_match_a_catalogue_in_any_case():
    rows = [
        {"service": name, "demand": 1, "throughput": 1, "gpu_type": spelt}
        for name, spelt in (("a", "l4"), ("b", "L4"))
    ]
    catalogue = [{"kind": "k", "cpus": 8, "gpus": 1, "gpu_type": "L4", "price": 3}]
    assert fragpack.size(imported(*rows, machines=None), catalogue).buy == {"k": 2}
