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
        "A.productName.find('[0-9]+') == '100' && A.productName.find('x') == ''",
        "'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'a1b22'.findAll('[0-9]', 2).size() == 2",
        "'a1'.findAll('[0-9]*') == ['', '1']",
        "[1, A.index].isSorted() && [1, A.index].sum() == 4 && [2, 1].min() < [1, 2].max()",
        "[3, 1, 3].indexOf(A.index) == 0 && [3, 1, 3].lastIndexOf(3) == 2 && [1].indexOf(2) < 0",
        "A.productName.indexOf('I') == 2 && A.productName.indexOf('I', 3) == 4",
        "'abab'.lastIndexOf('ab') == 2 && 'abab'.lastIndexOf('ab', 1) == 0",
        "'.indexOf('.size() == 9",
        "sets.contains([1, 3], [A.index]) && !sets.intersects([1], [2])",
        "sets.equivalent([1, 1], [1]) && [2, 1, 2].distinct().sort() == [1, 2]",
        "A.cuda == semver('v09', true) && isSemver('9.1', true) && sign(C.memory) == 1",
        "cel.bind(c, device.capacity['d'], c.memory.isInteger())",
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
        "C.memory >= quantity('40Gi')",
        "A.cuda > semver('8.0.0')",
        "C.memory != '80Gi'",
        "C.memory > 1000 || true",
        "C.memory.major() == 1",
        "'a'.find('(') == ''",
        "'a'.find('[[:alpha:]]') == ''",
        "[].min() == 0",
    ],
)
def test_an_error_is_not_false(expression):
    with pytest.raises(SelectorError):
        result(expression)
