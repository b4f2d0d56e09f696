"""Reading the JSON dump of a large cluster one item at a time.

Read whole, such a file takes several times its size in memory.
"""

import codecs
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from fragpack.formats.documents import MAX_JSON_BYTES, TRUNCATED_JSON, has_yaml_suffix
from fragpack.formats.files import MIB, StrPath, source_name
from fragpack.model import InputError

# A smaller file is quickly read whole, which also finds duplicate keys and tells a fault's line.
MIN_BYTES = 32 * MIB
_ITEMS_IN_MEMORY = 2000
_BATCH_BYTES = 100_000
_HEAD = re.compile(rb'\{\n    "apiVersion": "v1",\n    "items": \[')
_BETWEEN_ITEMS = b"\n        },\n        {"
# msgspec has no error of its own for this.
_TRUNCATED = "Input data was truncated"


class IrregularList(Exception):
    """The file is something other than one long and sound JSON list. Read it whole."""


class _RawList(msgspec.Struct):
    kind: str
    items: list[msgspec.Raw]


def is_long(path: StrPath) -> bool:
    """Whether this may be a JSON file that is worth reading item by item."""
    if os.fspath(path) == "-" or has_yaml_suffix(path):
        return False
    try:
        return MIN_BYTES <= Path(path).stat().st_size <= MAX_JSON_BYTES
    except OSError:
        return False


def long_list_items(path: StrPath) -> Iterator[tuple[Any, str]]:
    """Each item of a `List`, and the list's kind."""
    try:
        with Path(path).open("rb") as stream:
            text = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        if _ends_within_an_item(text):
            raise msgspec.DecodeError(_TRUNCATED)
        start = len(codecs.BOM_UTF8) if text[:3] == codecs.BOM_UTF8 else 0
        kind, items = _as_kubectl_prints(text, start) or _in_any_layout(text, start)
        if not kind.endswith("List"):
            raise IrregularList
        for number, item in enumerate(items):
            if number % _ITEMS_IN_MEMORY == 0 and hasattr(text, "madvise"):
                text.madvise(mmap.MADV_DONTNEED)  # Give back the pages that were read.
            yield item, kind
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        if str(error) == _TRUNCATED:
            raise InputError(f"{source_name(path)}: {TRUNCATED_JSON}") from None
        raise IrregularList from error


def _in_any_layout(text: mmap.mmap, start: int) -> tuple[str, Iterator[Any]]:
    found = msgspec.json.decode(memoryview(text)[start:], type=_RawList)
    return found.kind, map(msgspec.json.decode, found.items)


def _as_kubectl_prints(text: mmap.mmap, start: int) -> tuple[str, Iterator[Any]] | None:
    """Its indentation shows where items end, which saves a pass over the file."""
    head = _HEAD.match(text, start)
    end = text.rfind(b"\n    ]", max(0, len(text) - 4096))
    if head is None or end < head.end():
        return None
    try:
        frame = msgspec.json.decode(head[0] + text[end:], type=_RawList)
    except msgspec.DecodeError:
        return None
    return None if frame.items else (frame.kind, _in_batches(text, head.end(), end))


def _in_batches(text: mmap.mmap, start: int, end: int) -> Iterator[Any]:
    """A cut at the wrong place leaves a batch that is not JSON, so no item is misread."""
    while start < end:
        cut = text.find(_BETWEEN_ITEMS, start + _BATCH_BYTES, end)
        stop = end if cut < 0 else cut + _BETWEEN_ITEMS.index(b",")
        try:
            yield from msgspec.json.decode(b"[%s]" % text[start:stop])
        except msgspec.DecodeError as error:
            raise IrregularList from error
        start = stop + 1


def _ends_within_an_item(text: mmap.mmap) -> bool:
    """`kubectl`'s indentation shows that at once, where parsing a large dump takes seconds."""
    last_line = text[-4096:].rstrip().rpartition(b"\n")[2]
    may_close_the_list = last_line.endswith(b"}") and last_line.strip() != b"}"
    is_json = text[:4096].removeprefix(codecs.BOM_UTF8).startswith((b"{\n", b"{\r\n"))
    return is_json and last_line.startswith(b" " * 8) and not may_close_the_list
