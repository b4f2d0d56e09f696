"""Telling the text of `sacct` from other files, and cutting its lines into cells."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise

_SEARCHED_LINES = 100
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_WORD = re.compile(r"\w")
_RULE = re.compile(r"-+(?: -+)+ *")
_IDS = {"jobid", "jobidraw"}
# No table of `squeue` has these.
_OWN_FIELDS = {
    *("submit", "eligible", "start", "end", "elapsed", "elapsedraw", "timelimit", "exitcode"),
    *("alloctres", "reqtres", "alloccpus", "ncpus", "nnodes", "reqmem", "jobname", "maxrss"),
}
# Slurm does not quote a delimiter in these.
_FREE_TEXT = {
    *("jobname", "comment", "admincomment", "systemcomment", "constraints", "extra", "submitline"),
    *("workdir", "stdin", "stdout", "stderr", "nodelist"),
}


@dataclass(frozen=True)
class ColumnLayout:
    fields: list[str]
    """The header's, in lower case."""
    header_line: int
    delimiter: str = ""
    widths: tuple[int, ...] = ()
    """Of the columns, where there is no delimiter."""

    def rows(self, text: str) -> Iterator[tuple[int, str]]:
        """Each line under the header, with its number. Joined dumps repeat their header."""
        lines = enumerate(_lines(text), 1)
        _, header = next(islice(lines, self.header_line - 1, None))
        return (each for each in lines if each[1] != header and _WORD.search(each[1]))

    def cells(self, line: str, needed: Collection[int]) -> list[str]:
        """One for each field. Only those at the `needed` places are sure to be right."""
        if self.widths:
            return _cut_at_widths(line, self.widths)
        cells = _split(line, self.delimiter)
        if self.delimiter == "," and len(cells) > len(self.fields):
            cells = _with_whole_tres(cells)
        if not (surplus := len(cells) - len(self.fields)):
            return cells
        if surplus == -1 and not self.fields[-1]:  # The header ends with the delimiter.
            return [*cells, ""]
        free = [at for at, name in enumerate(self.fields) if name in _FREE_TEXT]
        if surplus < 0 or not free or any(free[0] < at < free[-1] for at in needed):
            raise ValueError(f"it has {'fewer' if surplus < 0 else 'more'} cells than the header")
        return cells[: free[0]] + cells[free[0] + surplus :]


def layout_of(text: str) -> ColumnLayout | None:
    """None unless the text has a header of `sacct`."""
    head = [*islice(_lines(text), _SEARCHED_LINES), ""]
    for number, (line, below) in enumerate(pairwise(head), 1):
        words = set(re.findall(r"\w+", line[:5000].lower()))
        if "=" in line or len(words & _OWN_FIELDS) < (1 if words & _IDS else 3):
            continue
        if _RULE.fullmatch(below):
            widths = tuple(map(len, below.split()))
            layout = ColumnLayout(_names(_cut_at_widths(line, widths)), number, widths=widths)
        else:
            between = re.search(r"\w(\W+)\w", line)
            delimiter = (between[1].strip(' "') if between else "") or "|"
            layout = ColumnLayout(_names(_split(line, delimiter)), number, delimiter)
        # A command above its output names the fields too.
        if layout.fields[1:] and all(re.fullmatch(r"\w*", name) for name in layout.fields):
            return layout
    return None


def lacks_header(text: str) -> bool:
    """Whether it looks like the output of `sacct --noheader`."""
    return bool(re.match(r"\s*\d[^\n]*\W(COMPLETED\W.*\bcpu=\d|cpu=\d+,.*\bnode=\d)", text[:5000]))


def _lines(text: str) -> Iterator[str]:
    return (found[1] for found in _LINE.finditer(text))


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _split(line: str, delimiter: str) -> list[str]:
    """Slurm writes no quotes, but a spreadsheet that saves the file does."""
    if '"' in line and len(delimiter) == 1:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True))
    return line.split(delimiter)


def _with_whole_tres(cells: list[str]) -> list[str]:
    """Join `cpu=4` and `mem=8G` again. A name that comes twice starts the next list."""
    joined, names = list[str](), set[str]()
    for cell in cells:
        name, is_entry, _ = cell.partition("=")
        if is_entry and names and name not in names:
            joined[-1] += f",{cell}"
            names.add(name)
        else:
            joined.append(cell)
            names = {name} if is_entry else set()
    return joined


def _cut_at_widths(line: str, widths: tuple[int, ...]) -> list[str]:
    """Widths are in bytes. Slurm cuts text to fit, but lets a long number push the rest along."""
    data, cells, start = line.encode() + b" ", [], 0
    for width in widths:
        end = max(data.find(b" ", start + width), start + width)
        cells.append(data[start:end].decode(errors="replace").strip())
        start = end + 1
    return cells
