"""What only a table of services needs: rates in its headers, and rules that it cannot keep."""

import re
from collections.abc import Sequence

from fragpack.formats.tables.columns import Column
from fragpack.formats.tables.table import InputTable, column_key
from fragpack.formats.tables.unread import column_option
from fragpack.formats.tables.vocabulary import IGNORE, Vocabulary, rate_in
from fragpack.model import InputError

_GROUP_RULES = ("spread", "apart_labels", "max_per_machine", "same_label", "near_labels")


def require_one_rate(columns: Sequence[Column]) -> None:
    rated = [c for c in columns if c.meaning.name in ("demand", "throughput") and rate_in(c.header)]
    if len({rate_in(column.header) for column in rated}) > 1:
        headers = " and ".join(repr(column.header) for column in rated)
        raise InputError(f"{rated[0].table.source}: {headers} must be in one unit")


def refuse_rule_of_replicas(table: InputTable, index: int) -> None:
    """For a column that is not read."""
    header = table.header[index]
    meaning = Vocabulary("jobs", {}).meaning(header)
    counts_replicas = re.fullmatch(r"(min|max)(imum)?_replicas", column_key(header))
    if (counts_replicas or (meaning and meaning.name in _GROUP_RULES)) and any(table.cells(index)):
        raise InputError(
            f"{table.source}: column {header!r} is a rule that a service does not have. To outlast "
            f"the loss of a zone or a machine, use 'survive'; or give "
            f"{column_option(header, IGNORE)}"
        )
