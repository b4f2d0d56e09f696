"""YAML as plain data.

PyYAML parses; the values are built here, from its events, because its own loaders guess types by
the rules of YAML 1.1 (`no` is false, `010` is 8), drop duplicate keys and have no limits.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from fragpack.model.errors import InputError

MAX_ALIASED_VALUES = 5_000_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<whole>0|-?[1-9][0-9]{0,30})|(?P<decimal>-?[0-9]+\.[0-9]+)|[-+]?\.(?i:inf|nan)"
)
_STANDARD_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_STANDARD_TAG + name for name in ("int", "float", "bool", "null")}
_KNOWN_TAGS = {None, "!", *_TYPED_TAGS, *(_STANDARD_TAG + name for name in ("str", "seq", "map"))}


def parse_yaml(text: str, source: str, max_depth: int) -> list[Any]:
    """Every document of the text."""
    try:
        return list(_Builder(text, max_depth).documents())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        cause = " ".join(filter(None, (error.problem, error.context)))
        if mark and error.context and mark.index >= len(text.rstrip()):
            cause += "; is the file truncated?"
        elif mark and isinstance(error, yaml.scanner.ScannerError):
            cause += _invisible_cause(text, mark.line)
        raise InputError(f"{source}: {place}{cause}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not JSON or YAML: {str(error).splitlines()[0]}") from None


def _invisible_cause(text: str, line: int) -> str:
    """What pasted text brings along, and the parser's message does not name."""
    nearby = "".join(text.split("\n", line + 1)[max(0, line - 1) : line + 1])
    strays = {"\t": "a tab (indent with spaces)", "\xa0": "a no-break space", "```": "a code fence"}
    return next((f"; there is {name}" for stray, name in strays.items() if stray in nearby), "")


def yaml_text(data: dict[str, Any]) -> str:
    """YAML with one record a line."""
    lines = []
    for key, value in data.items():
        if value and isinstance(value, list):
            lines += [f"{key}:", *(f"  - {_one_line(record)}" for record in value)]
        elif key == "geometries":
            lines += [f"{key}:", *(f"  {_one_line({n: each})[1:-1]}" for n, each in value.items())]
        else:
            lines.append(f"{key}: {_one_line(value)}")
    return "\n".join(lines) + "\n"


def _one_line(value: Any) -> str:
    # In a list, so that a bare scalar gets no end-of-document mark.
    text = yaml.dump(
        [value],
        Dumper=_Dumper,
        default_flow_style=True,
        sort_keys=False,
        allow_unicode=True,
        width=2**30,
    )
    return str(text).strip()[1:-1]


class _Builder:
    def __init__(self, text: str, max_depth: int) -> None:
        self._next_event: Any = _Loader(text).get_event
        self._max_depth = max_depth
        # Each anchor's value, how many values that holds, and how many levels.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._aliased = self._deepest = 0

    def documents(self) -> Iterator[Any]:
        while not isinstance(event := self._next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                yield self._value(self._next_event(), 0)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag not in _KNOWN_TAGS:
            raise _fault(event, f"the tag {event.tag!r} is not supported")
        if event.anchor is None:
            return self._content(event, depth)
        values, deepest, self._deepest = self._values, self._deepest, depth
        value = self._content(event, depth)
        self._anchors[event.anchor] = value, self._values - values, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _content(self, event: Any, depth: int) -> Any:
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            return _scalar(event)
        self._reach(event, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        items = []
        while not isinstance(event := self._next_event(), yaml.SequenceEndEvent):
            items.append(self._value(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key := self._next_event(), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise _fault(key, "a key must be text; is this a template that is not filled in?")
            if key.value in members:
                raise _fault(key, f"duplicate key {key.value!r}")
            value = self._value(self._next_event(), depth)
            if key.value == "<<" and not key.style:
                merged = _merge(key, value) | merged
            else:
                members[key.value] = value
        return merged | members if merged else members

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _fault(event, f"the alias *{event.anchor} has no complete anchor before it")
        value, size, levels = self._anchors[event.anchor]
        self._reach(event, depth + levels)
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _fault(event, f"aliases expand past the limit of {MAX_ALIASED_VALUES:,} values")
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > self._max_depth:
            raise _fault(
                event, f"nested more than {self._max_depth} levels deep, which is the limit"
            )
        self._deepest = max(self._deepest, depth)


def _merge(key: Any, value: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for mapping in value if isinstance(value, list) else [value]:
        if not isinstance(mapping, dict):
            raise _fault(key, "'<<' merges a mapping or a list of mappings")
        merged = mapping | merged
    return merged


def _scalar(event: Any) -> Any:
    text = event.value
    if event.tag not in _TYPED_TAGS and (event.style or event.tag):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if not (number := _NUMBER.fullmatch(text)):
        return text
    if number["whole"]:
        return int(text)
    if number["decimal"]:
        # 1.10 may be a version. As text it is still read as a number where one is expected.
        return float(text) if repr(float(text)) == text else text
    raise _fault(event, f"{text} is not a finite number")


def _fault(event: Any, cause: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=event.start_mark)
