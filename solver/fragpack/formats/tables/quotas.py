"""The quotas of the teams that jobs name, with their caps from a table of quotas."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from fragpack.formats.tables.links import folded
from fragpack.formats.tables.reading import Reading
from fragpack.model import InputError, InputWarning
from fragpack.model.errors import near_match
from fragpack.model.jobs import as_names

_MAX_NAMED = 10


def gather_quotas(table: Reading | None, jobs: Sequence[Reading]) -> tuple[list[Any], list[str]]:
    """The instance's quotas, and a line on them. A team with no row in the table is uncapped."""
    quotas = list(table.records) if table else []
    if table and quotas and not any(reading.having("quotas") for reading in jobs):
        raise InputError(
            f"{table.table.source}: no table of jobs says whose each job is; add a column team, "
            "or name one with --column 'HEADER=team'"
        )
    ids = _ids_by_team(quotas)
    capped, named = set(ids), set()
    for job in (job for reading in jobs for job in reading.records if "quotas" in job):
        for name in job["quotas"]:
            named.add(team := folded(name))
            if team not in ids:
                ids[team] = [name]
                quotas.append({"id": name})
        job["quotas"] = [id for name in job["quotas"] for id in ids[folded(name)]]
    uncapped = sorted(ids[team][0] for team in named - capped)
    for team in sorted(capped - named):
        if table and (hint := near_match(team, uncapped)):
            message = f"{table.table.source}: no job is of {ids[team][0]!r}{hint}"
            warnings.warn(message, InputWarning, stacklevel=2)
    names = ", ".join(map(repr, uncapped[:_MAX_NAMED])) + ", ..." * (len(uncapped) > _MAX_NAMED)
    notes = [f"quotas: {len(capped):,} teams with a row; uncapped: {names or 'none'}"]
    return quotas, notes if quotas else []


def _ids_by_team(quotas: list[dict[str, Any]]) -> dict[str, list[str]]:
    """A team may have a row for each GPU type. Its jobs count against all of them."""
    rows = Counter(folded(quota["id"]) for quota in quotas)
    ids = defaultdict(list)
    for quota in quotas:
        team = folded(quota["id"])
        if rows[team] > 1 and quota.get("gpu_type"):
            quota["id"] += "/" + "+".join(as_names(quota["gpu_type"]))
        ids[team].append(quota["id"])
    return dict(ids)
