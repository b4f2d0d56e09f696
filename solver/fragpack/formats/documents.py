"""Reading JSON or YAML as plain data, refusing whatever would be misread or never end."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fragpack.formats.files import MIB, StrPath, decode, read_bytes, require_size, source_name
from fragpack.model.errors import InputError
from fragpack.model.fields import Location, path_text

MAX_JSON_BYTES = 4096 * MIB
MAX_YAML_BYTES = 256 * MIB
MAX_DEPTH = 100
TRUNCATED_JSON = "the JSON ends too early; is the file truncated?"

_SPACE = re.compile(r"[\s\ufeff]*")
_MAY_BE_JSON = re.compile(r"\s*([\[{]|/[/*])")
_OPENS_A_STRING = re.compile(r'[\s\[{]*"')


def read_documents(path: StrPath) -> list[Any]:
    """The documents of a JSON or YAML file, without the empty ones. `-` is standard input.

    Several JSON values may follow one another. In YAML, keys are always text, and so is any plain
    value that would not be written back the same: `no`, `010`, `1e3`, `1.50`, `1:30`, a date.
    """
    source = source_name(path)
    text = decode(read_bytes(path, MAX_JSON_BYTES), source)
    return [document for document in _parse(text, path, source) if document is not None]


def has_yaml_suffix(path: StrPath) -> bool:
    return Path(path).suffix.lower() in (".yaml", ".yml")


def _parse(text: str, path: StrPath, source: str) -> list[Any]:
    if _MAY_BE_JSON.match(text):
        try:
            return _parse_json(text, source)
        except json.JSONDecodeError as error:
            meant_json = Path(path).suffix.lower() == ".json" or _OPENS_A_STRING.match(text)
            if meant_json and not has_yaml_suffix(path):
                raise InputError(f"{source}: {_syntax_fault(error)}") from None
    from fragpack.formats.yaml_text import parse_yaml  # Late: PyYAML is slow to import.

    require_size(len(text), MAX_YAML_BYTES, f"{source} (YAML; JSON may be larger)")
    return parse_yaml(text, source, MAX_DEPTH)


@dataclass
class _Fault:
    """Stands in for a bad value until the document is whole and its path can be told."""

    cause: str


class _StrictDecoder(json.JSONDecoder):
    def __init__(self) -> None:
        super().__init__(
            object_pairs_hook=self._object, parse_float=self._number, parse_constant=self._number
        )
        self.found_fault = False

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any] | _Fault:
        if len(members := dict(pairs)) == len(pairs):
            return members
        self.found_fault = True
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        return _Fault(f"duplicate key {key!r}")

    def _number(self, text: str) -> float | _Fault:
        if math.isfinite(number := float(text)):
            return number
        self.found_fault = True
        return _Fault(f"{text[:30]} is not a finite number")


def _parse_json(text: str, source: str) -> list[Any]:
    decoder, documents, position = _StrictDecoder(), [], 0
    while (position := _skip_space(text, position)) < len(text):
        try:
            document, position = decoder.raw_decode(text, position)
            fault = next(_faults(document, ())) if decoder.found_fault else None
        except RecursionError:
            raise InputError(f"{source}: nested too many levels deep") from None
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise InputError(f"{source}: a number has thousands of digits") from None
        if fault:
            raise InputError(f"{source}: {fault}")
        documents.append(document)
    return documents


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _faults(value: Any, location: Location) -> Iterator[str]:
    if isinstance(value, _Fault):
        yield f"{path_text(location)}: {value.cause}" if location else value.cause
    elif isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in members:
            yield from _faults(member, (*location, key))


def _syntax_fault(error: json.JSONDecodeError) -> str:
    text, position = error.doc, error.pos
    place = f"line {error.lineno}, column {error.colno}"
    rest = text[position : position + 40]
    if error.msg.startswith("Unterminated") or re.fullmatch(r"[\w.+\\-]{0,30}\s*", rest):
        return f"{place}: {TRUNCATED_JSON}"
    cause = error.msg.removesuffix(" at").lower()
    if rest.startswith(("//", "/*", "#")):
        cause = "comments are not allowed (they are in YAML)"
    elif rest[0] in "]}" and text[max(0, position - 200) : position].rstrip().endswith(","):
        cause = "a comma before a closing bracket"
    return f"{place}: not valid JSON: {cause}"
