"""The functions that Kubernetes adds to CEL: for quantities, versions, patterns, lists and sets."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from cel_expr_python import cel

from fragpack.formats.kubernetes.quantity import parse_quantity

# The library takes no types from Python. Like these, a map is equal to another but has no order.
TAGGED = cel.Type.Map(cel.Type.STRING, cel.Type.STRING)
_Tagged = dict[str, str]
_QUANTITY, _SEMVER = "a quantity", "a semver"
OWN = "kubernetes_"
"""Before the name of a function to which the library lets nobody add a form."""

_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-([\w.-]+))?(?:\+[\w.-]+)?", re.ASCII)
# Python reads these otherwise than RE2 does, or may take very long over a repeated group.
_UNREAD_IN_PATTERNS = re.compile(r"\[:|\\[1-9Z]|\(\?(?!:|i\))|(?<!\\)\)[*+{]|[*+?}]\+|\{,")


def of_billionths(amount: int) -> _Tagged:
    return {_QUANTITY: str(amount)}


def of_version(text: str) -> _Tagged:
    return {_SEMVER: ascii(text.partition("+")[0])[1:-1]}


def _quantity(text: str) -> _Tagged:
    return of_billionths(int(parse_quantity(text) * 10**9))


def _semver(text: str, normalise: bool = False) -> _Tagged:
    if normalise and (short := re.fullmatch(r"v?([0-9]+(?:\.[0-9]+){0,2})([-+].*)?", text)):
        numbers = [str(int(part)) for part in short[1].split(".")]
        text = ".".join(numbers) + (short[2] or ".0" * (3 - len(numbers)))
    _precedence(text)
    return of_version(text)


def _precedence(version: str) -> tuple[Any, ...]:
    """A release comes after its pre-releases, in which numbers come before words."""
    if not (found := _VERSION.fullmatch(version)):
        raise ValueError("not a semantic version")
    parts = found[4].split(".") if found[4] else []
    early = [(0, int(part), "") if part.isdigit() else (1, 0, part) for part in parts]
    return int(found[1]), int(found[2]), int(found[3]), not early, early


def _text(tagged: _Tagged, tag: str) -> str:
    if tag not in tagged:
        raise ValueError(f"expected {tag}")
    return tagged[tag]


def _amount(tagged: _Tagged) -> int:
    return int(_text(tagged, _QUANTITY))


def _version(tagged: _Tagged) -> tuple[Any, ...]:
    return _precedence(_text(tagged, _SEMVER))


def _compare(one: _Tagged, other: _Tagged) -> int:
    value: Callable[[_Tagged], Any] = _amount if _QUANTITY in one else _version
    return int(value(one) > value(other)) - int(value(one) < value(other))


def _combined(how: Callable[[int, int], int], one: _Tagged, other: _Tagged | int) -> _Tagged:
    amount = other * 10**9 if isinstance(other, int) else _amount(other)
    return of_billionths(how(_amount(one), amount))


def _as_integer(quantity: _Tagged) -> int:
    whole, rest = divmod(_amount(quantity), 10**9)
    if rest:
        raise ValueError("not an integer")
    return whole


def _is_valid(make: Callable[..., _Tagged], *arguments: Any) -> bool:
    try:
        return bool(make(*arguments))
    except ValueError:
        return False


def _find_all(text: str, pattern: str, most: int = -1) -> list[str]:
    """As in Go, an empty match right after another one does not count."""
    if _UNREAD_IN_PATTERNS.search(pattern):
        raise ValueError("this form of pattern is read only in matches()")
    found, end = [], -1
    for match in re.finditer(pattern, text, re.ASCII):
        if match[0] or match.start() != end:
            found.append(match[0])
        end = match.end()
    return found if most < 0 else found[:most]


def _index(pick: Callable[..., int], among: Any, wanted: Any, start: int | None = None) -> int:
    """The first or last place in a text or a list, searching from `start`; or -1."""
    if not isinstance(among, str):
        return pick((at for at, each in enumerate(among) if each == wanted), default=-1)
    if start is not None and not 0 <= start <= len(among):
        raise ValueError("index out of range")
    if pick is min:
        return among.find(wanted, start)
    return among.rfind(wanted, 0, None if start is None else start + len(wanted))


def _covers(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return all(each in one for each in other)


def functions() -> Iterator[cel.FunctionDecl]:
    text, own, whole, truth = cel.Type.STRING, TAGGED, cel.Type.INT, cel.Type.BOOL
    anything, many = cel.Type.DYN, cel.Type.List(cel.Type.DYN)
    searches = [[text, text], [text, text, whole]]
    # At run time the library matches no overload whose argument may be anything.
    in_lists = [[many, each] for each in (text, whole, truth, cel.Type.DOUBLE)]
    Table = dict[str, tuple[Callable[..., Any], cel.Type, list[list[cel.Type]]]]
    plain: Table = {
        "quantity": (_quantity, own, [[text]]),
        "semver": (_semver, own, [[text], [text, truth]]),
        "isQuantity": (partial(_is_valid, _quantity), truth, [[text]]),
        "isSemver": (partial(_is_valid, _semver), truth, [[text], [text, truth]]),
        "sign": (lambda a: _compare(a, of_billionths(0)), whole, [[own]]),
        "sets.contains": (_covers, truth, [[many, many]]),
        "sets.equivalent": (lambda a, b: _covers(a, b) and _covers(b, a), truth, [[many, many]]),
        "sets.intersects": (lambda a, b: any(each in a for each in b), truth, [[many, many]]),
    }
    members: Table = {
        "compareTo": (_compare, whole, [[own, own]]),
        "isGreaterThan": (lambda a, b: _compare(a, b) > 0, truth, [[own, own]]),
        "isLessThan": (lambda a, b: _compare(a, b) < 0, truth, [[own, own]]),
        "add": (partial(_combined, operator.add), own, [[own, own], [own, whole]]),
        "sub": (partial(_combined, operator.sub), own, [[own, own], [own, whole]]),
        "isInteger": (lambda a: _amount(a) % 10**9 == 0, truth, [[own]]),
        "asInteger": (_as_integer, whole, [[own]]),
        "asApproximateFloat": (lambda a: _amount(a) / 10**9, cel.Type.DOUBLE, [[own]]),
        "major": (lambda a: _version(a)[0], whole, [[own]]),
        "minor": (lambda a: _version(a)[1], whole, [[own]]),
        "patch": (lambda a: _version(a)[2], whole, [[own]]),
        "find": (lambda a, b: "".join(_find_all(a, b, 1)), text, [[text, text]]),
        "findAll": (_find_all, cel.Type.List(text), searches),
        f"{OWN}indexOf": (partial(_index, min), whole, searches + in_lists),
        f"{OWN}lastIndexOf": (partial(_index, max), whole, searches + in_lists),
        "isSorted": (lambda a: all(x <= y for x, y in pairwise(a)), truth, [[many]]),
        "sum": (sum, anything, [[many]]),
        "min": (min, anything, [[many]]),
        "max": (max, anything, [[many]]),
    }
    for name, (function, result, signatures) in (plain | members).items():
        overloads = [
            cel.Overload(f"{name}{at}", result, types, is_member=name in members, impl=function)
            for at, types in enumerate(signatures)
        ]
        yield cel.FunctionDecl(name, overloads)
