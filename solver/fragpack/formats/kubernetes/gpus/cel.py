"""DRA's selectors: CEL over one device."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.gpus import cel_library
from fragpack.formats.kubernetes.gpus.cel_library import of_billionths, of_version

_TEXT = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# Text is matched too, so that what stands in it is passed over.
_DOMAIN = re.compile(
    rf"{_TEXT}|(?<![\w.])(device\s*\.\s*(?:attributes|capacity))\s*\[(\??)\s*({_TEXT})\s*\]"
)
_SEARCH = re.compile(rf"{_TEXT}|\.\s*(indexOf|lastIndexOf)(?=\s*\()")
_STATUS = re.compile(r"^[A-Z_]+: |ERROR: <input>:[-0-9:]+ | \[[A-Z_]+\]$")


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
        "capacity": by_domain({k: of_billionths(v.value) for k, v in device.capacity.items()}),
    }


def selects(expression: str, facts: dict[str, Any]) -> bool:
    try:
        data = {"device": facts, "device.capacity": facts["capacity"]}
        result = _compiled(expression).eval(data=data)
        value = result.value()
    except (RuntimeError, TypeError, ValueError) as error:
        raise SelectorError(_readable(str(error))) from error
    if not isinstance(value, bool):
        is_error = result.type() == cel.Type.ERROR
        raise SelectorError(_readable(value) if is_error else "its result is not true or false")
    return value


def _readable(error: str) -> str:
    """Its first line, without the library's codes and our stand-ins."""
    line = _STATUS.sub("", error.partition("\n")[0]).replace(cel_library.OWN, "")
    return line.replace("map(string, string)", "quantity or semver")


def _attribute(value: dict[str, Any]) -> Any:
    if "version" in value:
        return of_version(str(value["version"]))
    return next((value[kind] for kind in ("string", "int", "bool") if kind in value), None)


@cache
def _environment() -> cel.Env:
    def by_name(of: cel.Type) -> cel.Type:
        return cel.Type.Map(cel.Type.STRING, of)

    return cel.NewEnv(
        # As in Kubernetes, a capacity is known to be a quantity before any device is seen.
        variables={
            "device": by_name(cel.Type.DYN),
            "device.capacity": by_name(by_name(cel_library.TAGGED)),
        },
        extensions=[
            ext_strings.ExtStrings(),
            ext_lists.ExtLists(),
            ext_bindings.ExtBindings(),
            ext_optional.ExtOptional(),
        ],
        functions=list(cel_library.functions()),
    )


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> cel.Expression:
    renamed = _SEARCH.sub(lambda m: f".{cel_library.OWN}{m[1]}" if m[1] else m[0], expression)
    return _environment().compile(_DOMAIN.sub(_empty_if_absent, renamed))


def _empty_if_absent(found: re.Match[str]) -> str:
    """In Kubernetes a domain that a device lacks is an empty map, yet is not `in` its map."""
    if not found[1]:
        return found[0]
    domain = f"{found[1]}[?{found[3]}].orValue({{}})"
    return f"optional.of({domain})" if found[2] else domain
