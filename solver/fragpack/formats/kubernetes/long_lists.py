"""Reading the JSON dump of a large cluster one item at a time.

Read whole, such a file takes several times its size in memory, and twice as long.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from fragpack.formats.documents import MAX_JSON_BYTES, has_yaml_suffix
from fragpack.formats.files import MIB, StrPath, source_name
from fragpack.model import InputError

# A smaller file is quickly read whole, which also finds duplicate keys and tells a fault's line.
MIN_BYTES = 32 * MIB
LONGEST_ITEM = 2 * MIB

_OPENING = re.compile(r'\s*\{(?:[^\[\]{}]|\{[^\[\]{}]*\})*?"items"\s*:\s*\[\s*')
_SEPARATOR = re.compile(r"\s*,\s*")
_END_LENGTH = 4096


class IrregularList(Exception):
    """The file is something other than one long and sound JSON list. Read it whole."""


def long_list_items(path: StrPath) -> Iterator[tuple[Any, str]]:
    """Each item of a `List`, and the list's kind if that is stated before them."""
    file = Path(path)
    if os.fspath(path) == "-" or has_yaml_suffix(path):
        raise IrregularList
    try:
        if not MIN_BYTES <= file.stat().st_size <= MAX_JSON_BYTES:
            raise IrregularList
        with file.open(encoding="utf-8-sig", newline="") as stream:
            if (opening := _OPENING.match(start := stream.read(_END_LENGTH))) is None:
                raise IrregularList
            if not _is_cut_short(file):
                yield from _items(stream, opening[0], start[opening.end() :])
                return
    except (OSError, ValueError, RecursionError) as error:
        raise IrregularList from error
    raise InputError(f"{source_name(path)}: the JSON ends too early; is the file truncated?")


def _is_cut_short(file: Path) -> bool:
    """Whether it ends on no closing brace, or on one that is indented as part of an item."""
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - _END_LENGTH))
        end = stream.read().rstrip()
    return bool(end) and (not end.endswith(b"}") or end.endswith(b" " * 8 + b"}"))


def _items(stream: TextIO, opening: str, text: str) -> Iterator[tuple[Any, str]]:
    kind = str(json.loads(opening + "]}").get("kind", ""))
    decoder, position = json.JSONDecoder(), 0
    while True:
        if len(text) - position < LONGEST_ITEM and (more := stream.read(4 * LONGEST_ITEM)):
            text, position = text[position:] + more, 0
        item, position = decoder.raw_decode(text, position)
        yield item, kind
        if (separator := _SEPARATOR.match(text, position)) is None:
            break
        position = separator.end()
    envelope = json.loads(opening + text[position:] + stream.read())
    if not str(envelope.get("kind")).endswith("List"):
        raise IrregularList
