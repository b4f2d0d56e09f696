"""The sentences and tables of teams that lend and reclaim."""

from collections.abc import Collection, Iterable, Sequence

from fragpack.model import Eviction, Unplaced
from fragpack.model.phrases import IN_GPUS, Phrases
from fragpack.model.units import Units
from fragpack.operating.teams import ClaimTally, Reclaim, Team
from fragpack.report.content.blocks import Listing, the_rest
from fragpack.wording import MISSING, amount, counted, listed

_LENDING = "What a team lends, others may use."


def claims_sentence(claims: ClaimTally) -> str:
    """Such as "Entitled jobs: 6 of 8 GPUs served, with 2 jobs evicted for them"."""
    if not claims.gpus:
        return "No waiting job is entitled by a guarantee"
    text = f"Entitled jobs: {IN_GPUS.part_of('gpu', claims.gpus_served, claims.gpus)} served"
    evicted = f", with {counted(len(claims.reclaims), 'job')} evicted for them"
    return text + (evicted if claims.reclaims else "")


def claims_first(
    unplaced: Sequence[Unplaced], failed: Iterable[str]
) -> tuple[list[Unplaced], list[Unplaced]]:
    """The entitled jobs, and the others."""
    entitled = set(failed)
    return (
        [row for row in unplaced if row.job in entitled],
        [row for row in unplaced if row.job not in entitled],
    )


def teams_listing(teams: Sequence[Team], units: Units, most: int | None = None) -> Listing:
    """A tree, in which each team is set in below its parent."""
    phrases = Phrases(units)
    shown = teams if most is None else _most_affected(teams, most)
    by_size = not phrases.knows("gpu") and all(team.gpu_size for team in shown)

    def figures(key: str) -> list[str]:
        def figure(count: int | None, size: int | None) -> str:
            if count is None:
                return MISSING
            return amount(count / size) if by_size and size else phrases.amount("gpu", count).figure

        return [figure(getattr(team, key), team.gpu_size) for team in shown]

    has_guarantees = any(team.guarantee is not None for team in teams)
    columns = {"Team": ["  " * team.depth + team.quota for team in shown]}
    columns |= {"Guarantee": figures("guarantee")} if has_guarantees else {}
    columns |= {"Reserves": figures("reserved")} if any(team.reserved for team in teams) else {}
    columns |= {"Held": figures("held_before"), "Holds": figures("held")}
    if has_guarantees:
        columns |= {"Borrows": figures("borrowed"), "Lends": figures("lent")}
    if any(team.entitled_gpus for team in teams):
        columns["Entitled served"] = list(map(_entitled_served, shown))
    unit = "GPUs" if by_size else phrases.gpu_unit
    notes = [f"{the_rest(len(teams) - len(shown))}."] if len(shown) < len(teams) else []
    notes.append(f"In {unit}. Held is before the plan.")
    notes += [_LENDING] if has_guarantees else []
    return Listing.of_columns(columns, note=" ".join(notes))


def _entitled_served(team: Team) -> str:
    if not team.entitled_gpus:
        return MISSING
    return IN_GPUS.part_of("gpu", team.entitled_gpus_served, team.entitled_gpus)


def _most_affected(teams: Sequence[Team], most: int) -> list[Team]:
    """Those with failed claims, and then those that change most; each with all above it."""

    def urgency(team: Team) -> tuple[float, int]:
        return team.entitled_gpus - team.entitled_gpus_served, abs(team.held - team.held_before)

    parents, chosen = {team.quota: team.parent for team in teams}, set[str]()
    for team in sorted(teams, key=urgency, reverse=True):
        name = team.quota if len(chosen) < most else None
        while name is not None:
            chosen.add(name)
            name = parents[name]
    return [team for team in teams if team.quota in chosen]


def evictions_listing(evictions: Sequence[Eviction], reclaims: Collection[Reclaim]) -> Listing:
    """Where some are for claims, those name the teams."""
    columns = {
        "Evict first": [row.job for row in evictions],
        "To make room for": [listed(row.makes_room_for) or MISSING for row in evictions],
    }
    if by_job := {row.job: row for row in reclaims}:
        found = [by_job.get(row.job) for row in evictions]
        columns["Reclaimed from"] = [(row and row.team) or MISSING for row in found]
        columns["By"] = [listed(claimants([row])) if row else MISSING for row in found]
    return Listing.of_columns(columns, words=range(len(columns)))


def claimants(reclaims: Iterable[Reclaim]) -> list[str]:
    """The quotas whose guarantees these are for."""
    return list(dict.fromkeys(quota for row in reclaims for quota in row.claims.values()))
