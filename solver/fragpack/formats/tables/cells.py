"""Cells as blanks, text, lists and pairs, whatever their column means."""

import ast
import re
from collections.abc import Callable
from typing import Any

from fragpack.formats.tables.table import UNCALCULATED, Table
from fragpack.model import InputError

BLANKS = {"-", "--", "–", "—", "n/a", "na", "null", "none", "nan", "<na>", "nat", "\\n"}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
_SEPARATOR = re.compile(r"\s*[,;|\n]\s*")


def read_cells(
    table: Table, index: int, read: Callable[[Any], Any], *, is_name: bool = False
) -> list[Any]:
    """Each cell of a column as `read` gives it, or None where it is blank."""
    values = []
    known: dict[str | None, Any] = {None: None}
    for row, cell in enumerate(table.cells(index)):
        try:
            if cell is not None and not isinstance(cell, str):
                values.append(read(cell))
                continue
            if cell not in known:  # Most columns repeat a few values.
                known[cell] = None if _is_blank(cell, is_name=is_name) else read(cell)
            values.append(known[cell])
        except ValueError as error:
            raise InputError(f"{table.place(row, index)}: {error}") from None
    return values


def _is_blank(text: Any, *, is_name: bool) -> bool:
    if text == UNCALCULATED:
        raise ValueError("a formula without a stored result; save the file in a spreadsheet first")
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"holds the spreadsheet error {text}")
    return not is_name and text.lower() in BLANKS


def as_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, dict | list | tuple | set):
        raise ValueError(f"expected one name, not {cell!r}")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def as_list(cell: Any) -> list[Any]:
    cell = _literal(cell)
    if isinstance(cell, list | tuple | set):
        return list(cell)
    return list(filter(None, _SEPARATOR.split(as_text(cell))))


def _literal(cell: Any) -> Any:
    """A list or a map that JSON or pandas wrote into a cell."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")):
        return cell
    try:
        return ast.literal_eval(cell)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell.strip("[]{}")


def as_pairs(cell: Any) -> dict[str, Any]:
    if isinstance(cell := _literal(cell), dict):
        return cell
    pairs = {}
    for item in filter(None, re.split(r"\s*[,;\n]\s*|\s+(?=[^\s=]+=)", as_text(cell))):
        pair = re.split(r"\s*=\s*" if "=" in item else r"\s*:\s*", item, maxsplit=1)
        if len(pair) != 2 or pair[0] in pairs:
            raise ValueError(f"expected name=value pairs with distinct names, not {cell!r}")
        pairs[pair[0]] = pair[1]
    return pairs
