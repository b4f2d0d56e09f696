"""DRA's selectors."""

import pytest

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus.cel import SelectorError, facts_of, selects

DEVICE = {
    "name": "gpu-0",
    "attributes": {
        "productName": {"string": "NVIDIA H100"},
        "index": {"int": 3},
        "d/healthy": {"bool": True},
        "cuda": {"version": "9.0.0"},
        "resource.kubernetes.io/pcieRoot": {"string": "pci0"},
    },
    "capacity": {"memory": {"value": "80Gi"}},
}


def result(expression):
    text = expression.replace("A.", "device.attributes['d'].").replace(
        "C.", "device.capacity['d']."
    )
    return selects(text, facts_of("d", api.Device.model_validate(DEVICE)))


@pytest.mark.parametrize(
    "expression",
    [
        "device.driver == 'd' && A.index in [2, 3] && A.healthy",
        "A.productName.lowerAscii().matches('h[12]00')",
        "device.attributes['resource.kubernetes.io'].pcieRoot.startsWith('pci')",
        "C.memory == quantity('81920Mi') && C.memory.compareTo(quantity('80G')) == 1",
        "C.memory.isLessThan(quantity('80Gi').add(1))",
        "C.memory.sub(quantity('79Gi')).asInteger() == 1073741824",
        "!quantity('500m').isInteger() && quantity('500m').asApproximateFloat() == 0.5",
        "A.cuda.isLessThan(semver('10.0.0')) && A.cuda.major() == 9",
        "A.cuda.isGreaterThan(semver('9.0.0-rc.1')) && A.cuda == semver('9.0.0+build')",
        "semver('1.0.0-rc.2').isLessThan(semver('1.0.0-rc.10'))",
        "isQuantity('1Gi') && !isQuantity('much') && !isSemver('9')",
        "cel.bind(a, device.attributes['d'], !has(a.absent) && a.?absent.orValue(1) == 1)",
        "A.absent == 1 || true",
        "!has(device.attributes['other'].x) && device.capacity[\"other\"].size() == 0",
        "!('other' in device.attributes) && device.attributes[?'other'].hasValue()",
        "\"device.attributes['x']\".size() == 22",
    ],
)
def test_what_holds(expression):
    assert (result(expression), result(f"!({expression})")) == (True, False)


@pytest.mark.parametrize(
    "expression",
    [
        "A.absent == 1",
        "A.index",
        "device.attributes['other'].x == 1",
        "1 +",
        "",
        "unknown(1)",
        "C.memory.isLessThan(quantity('much'))",
        "C.memory.isLessThan(semver('1.0.0'))",
        "quantity('1m').asInteger() == 0",
        "'\ud800' == ''",
    ],
)
def test_an_error_is_not_false(expression):
    with pytest.raises(SelectorError):
        result(expression)
