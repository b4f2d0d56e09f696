"""From the tables of one import to one instance."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from fragpack.formats.tables.account import describe
from fragpack.formats.tables.gpu_memory import settle_gpu_memory
from fragpack.formats.tables.groups import gather_groups
from fragpack.formats.tables.links import locate_running, match_gpu_types
from fragpack.formats.tables.quotas import gather_quotas
from fragpack.formats.tables.reading import Reading
from fragpack.formats.tables.table import Table
from fragpack.formats.tables.units import settle_amounts, settle_times
from fragpack.formats.tables.vocabulary import IGNORE, Vocabulary
from fragpack.formats.validation import place_in, validate
from fragpack.model import InputError, InputWarning, Instance
from fragpack.model.fields import Location


@dataclass(frozen=True)
class Import:
    """The tables by kind, and what the user said about them."""

    tables: dict[str, Table]
    renamed: Mapping[str, str]
    decimal: str | None
    ranks: tuple[str, ...]
    settings: dict[str, Any]


@dataclass
class _Attempt:
    """One way to read the tables, with all that it would say."""

    instance: Instance | None = None
    error: InputError | None = None
    account: list[str] = field(default_factory=list)
    warned: list[Warning | str] = field(default_factory=list)
    tentative: dict[str, list[str]] = field(default_factory=dict)
    """The headers of the tentative columns that it read, by meaning."""


def assemble(given: Import, account: Callable[[str], object] | None) -> Instance:
    attempt = _attempt(given)
    if attempt.error:
        attempt = next(_without_tentative_columns(given, attempt), attempt)
    for message in attempt.warned:
        warnings.warn(message, stacklevel=2)
    if account:
        for line in attempt.account:
            account(line)
    if attempt.error:
        raise attempt.error
    assert attempt.instance
    return attempt.instance


def _without_tentative_columns(given: Import, failed: _Attempt) -> Iterator[_Attempt]:
    """The attempts that succeed without one meaning's columns, and then without all of them."""

    def without(headers: list[str]) -> _Attempt:
        renamed = {**given.renamed, **dict.fromkeys(headers, IGNORE)}
        attempt = _attempt(replace(given, renamed=renamed), is_retry=True)
        names = ", ".join(map(repr, dict.fromkeys(headers)))
        attempt.warned.append(InputWarning(f"{failed.error}; so these are not read: {names}"))
        return attempt

    every = [header for headers in failed.tentative.values() for header in headers]
    if every and (plainest := without(every)).instance:
        if len(failed.tentative) > 1:
            yield from (one for one in map(without, failed.tentative.values()) if one.instance)
        yield plainest


def _attempt(given: Import, *, is_retry: bool = False) -> _Attempt:
    attempt = _Attempt()
    is_asked_for = {"rank": bool(given.ranks), "quotas": "quotas" in given.tables}
    for kind, table in given.tables.items():
        meanings = map(Vocabulary(kind, given.renamed).meaning, table.header)
        for header, meaning in zip(table.header, meanings, strict=True):
            if meaning and meaning.tentative and not is_asked_for.get(meaning.name):
                attempt.tentative.setdefault(meaning.name, []).append(header)
    # Catching warnings is not safe among threads, so it is left out where there is one way to read.
    catching = warnings.catch_warnings(record=True, action="always")
    with catching if attempt.tentative or is_retry else nullcontext(None) as caught:
        try:
            attempt.instance = _instance(given, attempt.account)
        except InputError as error:
            attempt.error = error
    attempt.warned = [warning.message for warning in caught or ()]
    return attempt


def _instance(given: Import, account: list[str]) -> Instance:
    readings: dict[str, Reading] = {}
    for kind, table in given.tables.items():
        vocabulary, machines = Vocabulary(kind, given.renamed), readings.get("machines")
        readings[kind] = Reading(table, vocabulary, given.decimal, given.ranks, machines)
    if given.ranks and not any(reading.having("rank") for reading in readings.values()):
        raise InputError("ranks: no table has a column rank; name one with --column 'HEADER=rank'")
    data = {kind: reading.records for kind, reading in readings.items()}
    data.setdefault("machines", [])
    settings = {name: value for name, value in given.settings.items() if value is not None}
    notes = _reconcile(readings, settings)
    account += [line for reading in readings.values() for line in describe(reading)]
    account += ["In the instance:"] * bool(notes) + [f"  {note}" for note in notes]

    def place(location: Location) -> str:
        reading = readings.get(str(location[0])) if location else None
        if reading:
            return reading.place(location[1:])
        if location[:1] == ("groups",) and "groups" not in given.settings and "jobs" in readings:
            return readings["jobs"].table.source
        return place_in("the settings", location)

    return validate(Instance, data | settings, place)


def _reconcile(readings: dict[str, Reading], settings: dict[str, Any]) -> list[str]:
    """Make the records and the settings agree with one another; returns what was decided."""
    every, machines = list(readings.values()), readings.get("machines")
    others = [reading for reading in every if reading is not machines]
    jobs = [reading for reading in others if reading.kind in ("jobs", "running")]
    notes = settle_amounts(every) + settle_times(every, settings)
    if machines and machines.records:
        match_gpu_types(machines, others)
    notes += settle_gpu_memory(machines, others)
    if machines and "running" in readings:
        notes += locate_running(machines, readings["running"])
    if (groups := gather_groups(jobs)) and "groups" not in settings:
        settings["groups"] = groups
        notes.append(_describe_groups(groups))
    elif groups and (ruled := [c for r in jobs for c in r.having("workers", "max_per_machine")]):
        raise InputError(f"groups: given, but the column {ruled[0].header!r} makes its own")
    quotas, lines = gather_quotas(readings.get("quotas"), jobs)
    if quotas:
        settings["quotas"] = quotas
    return notes + lines


def _describe_groups(groups: list[dict[str, Any]]) -> str:
    gangs = sum(bool(group["min_placed"]) for group in groups)
    capped = sum(bool(group["max_per_machine"]) for group in groups)
    plain = sum(not group["min_placed"] and not group["max_per_machine"] for group in groups)
    caps = f"{capped:,} with a cap on one machine, " if capped else ""
    return f"groups: {gangs:,} all-or-nothing, {caps}{plain:,} without rules"
