"""Reading the JSON dump of a large cluster one item at a time.

Read whole, such a file takes several times its size in memory.
"""

import codecs
import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

import ijson

from fragpack.formats.documents import MAX_JSON_BYTES, has_yaml_suffix
from fragpack.formats.files import MIB, StrPath, source_name
from fragpack.model import InputError

# A smaller file is quickly read whole, which also finds duplicate keys and tells a fault's line.
MIN_BYTES = 32 * MIB
_END_LENGTH = 4096
# Generous, since brackets in strings are counted too.
_DEEPEST = 5000
_AS_SQUARE = bytes.maketrans(b"{", b"[")
_NOT_BRACKETS = bytes(set(range(256)).difference(b"[]{}"))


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
        with file.open("rb") as stream:
            start = stream.read(_END_LENGTH)
            kind = _kind_before_items(start.removeprefix(codecs.BOM_UTF8))
            stream.seek(max(0, file.stat().st_size - _END_LENGTH))
            if not _is_cut_short(stream.read()):
                stream.seek(len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))
                items = ijson.items(_Shallow(stream), "items.item", use_float=True, buf_size=16384)
                yield from ((item, kind) for item in items)
                return
    except (OSError, ValueError, RecursionError, ijson.JSONError) as error:
        raise IrregularList from error
    raise InputError(f"{source_name(path)}: the JSON ends too early; is the file truncated?")


def _kind_before_items(start: bytes) -> str:
    events = ijson.parse(start, buf_size=1)
    opening = takewhile(lambda event: event[:2] != ("items", "start_array"), events)
    kinds = [str(value) for prefix, _, value in opening if prefix == "kind"]
    if next(events, None) is None or not all(kind.endswith("List") for kind in kinds):
        raise IrregularList
    return "".join(kinds[-1:])


def _is_cut_short(end: bytes) -> bool:
    """Whether it ends on no closing brace, or on one that is indented as part of an item."""
    end = end.rstrip()
    return bool(end) and (not end.endswith(b"}") or end.endswith(b" " * 8 + b"}"))


class _Shallow:
    """A stream that stops at deep nesting, since ijson needs memory by the square of the depth."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._depth = stream, 0

    def read(self, size: int) -> bytes:
        brackets = (piece := self._stream.read(size)).translate(_AS_SQUARE, _NOT_BRACKETS)
        self._depth += 2 * brackets.count(b"[") - len(brackets)
        if self._depth > _DEEPEST:
            raise IrregularList
        return piece
