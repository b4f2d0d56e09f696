"""DRA's selectors: CEL over one device, with the quantities and versions of Kubernetes."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.quantity import parse_quantity

_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)
# The library takes no types from Python. No device has bytes, so these travel as tagged bytes.
_QUANTITY, _SEMVER = b"quantity ", b"semver "
_TEXT = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# Text is matched too, so that what stands in it is passed over.
_DOMAIN = re.compile(
    rf"{_TEXT}|(?<![\w.])(device\s*\.\s*(?:attributes|capacity))\s*\[(\??)\s*({_TEXT})\s*\]"
)


class SelectorError(Exception):
    """The scheduler gives up on a pod whose selector fails: that is not `false`."""


def facts_of(driver: str, device: api.Device) -> dict[str, Any]:
    """What a selector sees as `device`. A name without a domain is in its driver's."""

    def by_domain(values: dict[str, Any]) -> dict[str, dict[str, Any]]:
        domains: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in values.items():
            domain, _, name = key.rpartition("/")
            domains[domain or driver][name] = value
        return dict(domains)

    return {
        "driver": driver,
        "allowMultipleAllocations": device.allow_multiple_allocations,
        "attributes": by_domain({k: _attribute(v) for k, v in device.attributes.items()}),
        "capacity": by_domain({k: _of_billionths(v.value) for k, v in device.capacity.items()}),
    }


def selects(expression: str, facts: dict[str, Any]) -> bool:
    try:
        result = _compiled(expression).eval(data={"device": facts}).value()
    except (RuntimeError, TypeError, ValueError) as error:
        raise SelectorError from error
    if not isinstance(result, bool):
        raise SelectorError
    return result


def _attribute(value: dict[str, Any]) -> Any:
    if "version" in value:
        return _SEMVER + ascii(str(value["version"]).partition("+")[0])[1:-1].encode()
    return next((value[kind] for kind in ("string", "int", "bool") if kind in value), None)


def _of_billionths(amount: int) -> bytes:
    return b"%b%d" % (_QUANTITY, amount)


def _quantity(text: str) -> bytes:
    return _of_billionths(int(parse_quantity(text) * 10**9))


def _semver(text: str) -> bytes:
    _precedence(text)
    return _attribute({"version": text})


def _precedence(version: str) -> tuple[Any, ...]:
    """A release comes after its pre-releases, in which numbers come before words."""
    if not (found := _VERSION.fullmatch(version)):
        raise ValueError("not a semantic version")
    parts = found[4].split(".") if found[4] else []
    early = [(0, int(part), "") if part.isdigit() else (1, 0, part) for part in parts]
    return int(found[1]), int(found[2]), int(found[3]), not early, early


def _value(tagged: bytes) -> Any:
    """A quantity and a version cannot be compared with each other."""
    text = tagged.decode().partition(" ")[2]
    return int(text) if tagged.startswith(_QUANTITY) else _precedence(text)


def _compare(one: bytes, other: bytes) -> int:
    return (_value(one) > _value(other)) - (_value(one) < _value(other))


def _combined(how: Callable[[int, int], int], one: bytes, other: bytes | int) -> bytes:
    return _of_billionths(
        how(_value(one), other * 10**9 if isinstance(other, int) else _value(other))
    )


def _as_integer(quantity: bytes) -> int:
    whole, rest = divmod(_value(quantity), 10**9)
    if rest:
        raise ValueError("not an integer")
    return whole


def _is_valid(make: Callable[[str], bytes], text: str) -> bool:
    try:
        return bool(make(text))
    except ValueError:
        return False


def _functions() -> Iterator[cel.FunctionDecl]:
    text, own, whole, truth = cel.Type.STRING, cel.Type.BYTES, cel.Type.INT, cel.Type.BOOL
    table: dict[str, tuple[Callable[..., Any], cel.Type, list[list[cel.Type]]]] = {
        "quantity": (_quantity, own, [[text]]),
        "semver": (_semver, own, [[text]]),
        "isQuantity": (partial(_is_valid, _quantity), truth, [[text]]),
        "isSemver": (partial(_is_valid, _semver), truth, [[text]]),
        "compareTo": (_compare, whole, [[own, own]]),
        "isGreaterThan": (lambda a, b: _compare(a, b) > 0, truth, [[own, own]]),
        "isLessThan": (lambda a, b: _compare(a, b) < 0, truth, [[own, own]]),
        "add": (partial(_combined, operator.add), own, [[own, own], [own, whole]]),
        "sub": (partial(_combined, operator.sub), own, [[own, own], [own, whole]]),
        "isInteger": (lambda a: _value(a) % 10**9 == 0, truth, [[own]]),
        "asInteger": (_as_integer, whole, [[own]]),
        "asApproximateFloat": (lambda a: _value(a) / 10**9, cel.Type.DOUBLE, [[own]]),
        "major": (lambda a: _value(a)[0], whole, [[own]]),
        "minor": (lambda a: _value(a)[1], whole, [[own]]),
        "patch": (lambda a: _value(a)[2], whole, [[own]]),
    }
    for name, (function, result, signatures) in table.items():
        overloads = [
            cel.Overload(f"{name}{at}", result, types, is_member=types[0] == own, impl=function)
            for at, types in enumerate(signatures)
        ]
        yield cel.FunctionDecl(name, overloads)


@cache
def _environment() -> cel.Env:
    return cel.NewEnv(
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        extensions=[
            ext_strings.ExtStrings(),
            ext_bindings.ExtBindings(),
            ext_optional.ExtOptional(),
        ],
        functions=list(_functions()),
    )


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> cel.Expression:
    return _environment().compile(_DOMAIN.sub(_empty_if_absent, expression))


def _empty_if_absent(found: re.Match[str]) -> str:
    """In Kubernetes a domain that a device lacks is an empty map, yet is not `in` its map."""
    if not found[1]:
        return found[0]
    domain = f"{found[1]}[?{found[3]}].orValue({{}})"
    return f"optional.of({domain})" if found[2] else domain
