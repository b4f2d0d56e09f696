"""The quotas of an import: those of its table, in their trees, and the teams that jobs name."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

from fragpack.formats.builder import QuotaFields
from fragpack.formats.gpu_products import whole_type
from fragpack.formats.notes import Notes
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.reading import Reading, Readings
from fragpack.formats.tables.table import column_key
from fragpack.formats.tables.vocabulary import UPPER_LEVELS
from fragpack.model import InputError, Instance, Quota
from fragpack.model.errors import near_match
from fragpack.model.fields import MAX_QUOTA_DEPTH
from fragpack.model.jobs import as_names
from fragpack.model.phrases import Phrases

_Quota = TypeVar("_Quota", bound=Quota | QuotaFields)
_TEAMS_SHOWN = 10
_Ids = dict[str, list[str]]
"""The quotas that each folded name stands for."""


def gather_quotas(
    readings: Readings, existing: Sequence[Quota], notes: Notes, account: list[str]
) -> list[QuotaFields]:
    """A quota for each row of the table of quotas, and an uncapped one for each new team."""
    quotas = list(readings.quotas.records) if readings.quotas else []
    source = readings.quotas.table.source if readings.quotas else ""
    has_jobs = any(reading.entries for reading in readings.jobs)
    if quotas and has_jobs and not any(reading.having("quotas") for reading in readings.jobs):
        raise InputError(
            f"{source}: no table of jobs says whose each job is; add a column team, "
            "or name one with --column 'HEADER=team'"
        )
    ids = _ids_by_team(quotas)
    for quota in existing:
        ids.setdefault(_team_of(quota), []).append(quota.id)
    for quota_id in (*(quota.id for quota in existing), *(quota.id for quota in quotas)):
        ids.setdefault(folded(quota_id), [quota_id])
    capped, with_jobs = set(ids), set()

    def add(name: str) -> None:
        if folded(name) not in ids:
            ids[folded(name)] = [name]
            quotas.append(QuotaFields(name))

    if readings.quotas:
        for name in _departments_without_rows(readings.quotas, ids):
            add(name)
        _settle_parents(readings.quotas, {quota.id: quota for quota in quotas}, ids)
    beside = _rows_beside_the_parents([*existing, *quotas], ids)
    for entry in (entry for reading in readings.jobs for entry in reading.entries):
        for name in entry.teams:
            with_jobs.add(folded(name))
            add(name)
        own = [id for name in entry.teams for id in ids[folded(name)]]
        entry.record.quotas = list(dict.fromkeys([*own, *(o for id in own for o in beside[id])]))
    uncapped = sorted(ids[team][0] for team in with_jobs - capped)
    parents = {quota.parent for quota in quotas}
    for team in sorted(capped - with_jobs):
        if parents.isdisjoint(ids[team]) and (hint := near_match(team, uncapped)):
            notes.warn(f"{source}: no job is of {ids[team][0]!r}{hint}")
    if quotas:
        names = ", ".join(map(repr, uncapped[:_TEAMS_SHOWN])) or "none"
        more = ", ..." if len(uncapped) > _TEAMS_SHOWN else ""
        account.append(f"quotas: {len(capped):,} teams with a row; uncapped: {names}{more}")
    return quotas


def warn_of_guarantees_beyond_the_fleet(instance: Instance, source: str, notes: Notes) -> None:
    """A guarantee below another is a part of that one. Those that name a type need that type."""
    by_id = {quota.id: quota for quota in instance.quotas}
    owed: Counter[tuple[str, ...]] = Counter()
    for quota in instance.quotas if instance.machines else ():
        if quota.guarantee and not any(upper.guarantee for upper in _line(quota, by_id)[1:]):
            owed[as_names(quota.gpu_type)] += quota.guarantee
    # A team's rows for single types may count the same GPUs as its row for all.
    for types in dict.fromkeys([(), *owed]):
        total = owed[types] if types else max(owed[()], owed.total() - owed[()])
        fleet = sum(sum(m.gpu_slots) for m in instance.machines if not types or m.gpu_type in types)
        if total > fleet:
            phrases = Phrases(instance.units)
            promised, there = phrases.amounts("gpu", total, fleet)
            notes.warn(
                f"{source}: the guarantees{' of ' * bool(types)}{', '.join(types)} "
                f"add up to {promised}{phrases.noun('gpu')}, and the machines have {there}; "
                "they cannot all be kept at once"
            )
            return


def _ids_by_team(quotas: list[QuotaFields]) -> _Ids:
    """A team may have a row for each GPU type, which then joins its id. Its jobs name them all."""
    rows = Counter(folded(quota.id) for quota in quotas)
    ids = defaultdict(list)
    for quota in quotas:
        team = folded(quota.id)
        if rows[team] > 1 and quota.gpu_type:
            quota.id += _suffix(quota)
        ids[team].append(quota.id)
    return dict(ids)


def _suffix(quota: Quota | QuotaFields) -> str:
    """`A100/mig` goes without saying beside `A100`."""
    names = as_names(quota.gpu_type)
    return "/" + "+".join(n for n in names if n == whole_type(n) or whole_type(n) not in names)


def _team_of(quota: Quota | QuotaFields) -> str:
    return folded(quota.id.removesuffix(_suffix(quota)))


def _departments_without_rows(reading: Reading[QuotaFields], ids: _Ids) -> list[str]:
    """They may only group the teams. But where some have a row, one without is likely a slip."""
    names = [quota.parent for quota in reading.records if quota.parent]
    may_group = any(column_key(c.header) in UPPER_LEVELS for c in reading.having("parent"))
    return names if may_group and ids.keys().isdisjoint(map(folded, names)) else []


def _settle_parents(
    reading: Reading[QuotaFields], by_id: Mapping[str, QuotaFields], ids: _Ids
) -> None:
    """Of a parent's rows, take the narrowest that counts all the child's GPU types."""
    for row, quota in enumerate(reading.records):
        if quota.parent and folded(quota.parent) not in ids:
            raise InputError(
                f"{reading.place((row, 'parent'))}: quota {quota.id!r} has unknown parent "
                f"{quota.parent!r}"
                + (near_match(quota.parent, by_id) or "; give it a row, whose amounts may be blank")
            )
        rows = [by_id[id] for id in ids.get(folded(quota.parent or ""), ()) if id in by_id]
        types = set(as_names(quota.gpu_type))
        typed = [each for each in rows if types and types <= set(as_names(each.gpu_type))]
        typed.sort(key=lambda each: len(as_names(each.gpu_type)))
        fitting = typed or [each for each in rows if not each.gpu_type or len(rows) == 1]
        if rows and not fitting:
            raise InputError(
                f"{reading.place((row, 'parent'))}: no row of {quota.parent!r} counts all the GPU "
                f"types of {quota.id!r}; add one with a blank gpu_type"
            )
        quota.parent = fitting[0].id if fitting else quota.parent


def _line(quota: _Quota, by_id: Mapping[str, _Quota]) -> list[_Quota]:
    """The quota and those above it. A cycle is reported later."""
    line = [quota]
    while (parent := by_id.get(line[-1].parent or "")) and len(line) < MAX_QUOTA_DEPTH:
        line.append(parent)
    return line


def _rows_beside_the_parents(
    quotas: Sequence[Quota | QuotaFields], ids: _Ids
) -> defaultdict[str, list[str]]:
    """Per quota, the rows of the teams above it that its line of parents passes by.

    Its jobs must name those, or they would escape a department's cap on one GPU type.
    """
    by_id, beside = {quota.id: quota for quota in quotas}, defaultdict(list)
    for quota in quotas:
        line = _line(quota, by_id)
        rows = (id for upper in line[1:] for id in ids.get(_team_of(upper), ()))
        beside[quota.id] = [id for id in rows if all(id != each.id for each in line)]
    return beside
