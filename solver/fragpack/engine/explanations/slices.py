"""How the cut cards stand for a profile: which have room, and why the others have none."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fragpack.model import Demand, Machine
from fragpack.model.fields import Record
from fragpack.model.phrases import Phrases
from fragpack.model.room import Room
from fragpack.wording import counted, joined, listed

TRY_DEFRAG = "defrag may make room"


class MisalignedCard(Record):
    machine: str
    slot: int
    starts: list[int]
    """Where the profile may start on it."""
    in_the_way: list[str]
    """The jobs that cover some of each of those instances."""


class SliceSurvey(Record):
    """Counts of cards, by what they could do for one more instance of a profile."""

    profile: str
    usable: int = 0
    """With a free start."""
    misaligned: int = 0
    """With enough slices free, but not from any start."""
    not_offered: int = 0
    """With enough slices free, where their `offers` never allow it."""
    example: MisalignedCard | None = None
    """The misaligned card with the fewest jobs in the way."""


class SliceCount(NamedTuple):
    """Of one machine, for one profile. Free slices count only where it could ever use them."""

    survey: SliceSurvey
    size: int = 0
    most_free: int = 0
    free: int = 0


def count_slices(room: Room, profile: str) -> SliceCount:
    machine, geometry = room.machine, room.card.geometry
    if geometry is None or profile not in geometry.profiles:
        return SliceCount(SliceSurvey(profile=profile))
    demand, size = Demand(profile=profile), geometry.profiles[profile].size
    usable, not_offered, misaligned, frees = 0, 0, [], [0]
    for slot, holders in enumerate(room.holders):
        free = holders.count([]) if machine.gpu_slots[slot] else 0
        starts = room.free_starts(demand, slot) if free >= size else []
        usable += bool(starts)
        is_misaligned = free >= size and not starts and room.is_misaligned(demand, slot)
        is_open = bool(starts) or free < size or is_misaligned
        could_host = is_open and machine.is_contested(profile, slot)
        frees.append(free if could_host else size * len(starts))
        if is_misaligned:
            misaligned.append(slot)
        elif free >= size and not starts:
            not_offered += 1
    survey = SliceSurvey(
        profile=profile,
        usable=usable,
        misaligned=len(misaligned),
        not_offered=not_offered,
        example=_easiest(_misaligned_card(room, profile, size, slot) for slot in misaligned),
    )
    return SliceCount(survey, size, max(frees), sum(frees))


def _misaligned_card(room: Room, profile: str, size: int, slot: int) -> MisalignedCard:
    starts = sorted(set(room.machine.starts_of(profile, slot)))
    slices = (holders for at in starts for holders in room.holders[slot][at : at + size])
    jobs = list(dict.fromkeys(job for holders in slices for job in holders))
    return MisalignedCard(machine=room.machine.id, slot=slot, starts=starts, in_the_way=jobs)


def _easiest(cards: Iterable[MisalignedCard]) -> MisalignedCard | None:
    return min(cards, key=lambda card: len(card.in_the_way), default=None)


def survey_slices(rooms: Iterable[Room], profile: str) -> SliceSurvey:
    return summed([count_slices(room, profile) for room in rooms if room.holders], profile)


def summed(counts: Sequence[SliceCount], profile: str) -> SliceSurvey:
    surveys = [count.survey for count in counts]
    return SliceSurvey(
        profile=profile,
        usable=sum(each.usable for each in surveys),
        misaligned=sum(each.misaligned for each in surveys),
        not_offered=sum(each.not_offered for each in surveys),
        example=_easiest(each.example for each in surveys if each.example),
    )


def pooled_instances(counts: Sequence[SliceCount]) -> float:
    """How many would fit if the free slices were all in one row."""
    return math.fsum(count.free / count.size for count in counts if count.size)


def gap_text(demand: Demand, counts: Sequence[SliceCount], phrases: Phrases) -> str:
    """For a demand that has too few free starts on each of these machines."""
    survey, wants = summed(counts, demand.profile or ""), f"wants {phrases.gpu_demand(demand)}"
    causes = cause_texts(survey)
    if survey.usable:
        most = max(count.survey.usable for count in counts)
        best = f"the best machine has a free start on {most:,}, {survey.usable:,} in all"
        return "; ".join([f"{wants}, {best}", *causes])
    if causes:
        return f"{wants}, {'; '.join(causes)}"
    if not (free := sum(count.free for count in counts)):
        return f"{wants}, no card that offers it has a slice free for it"
    best_card = max((each for each in counts if each.size), key=lambda c: c.most_free - c.size)
    lack = f"the best card has {best_card.most_free} of the {best_card.size} slices free"
    return f"{wants}, {lack}, {free:,} {'is' if free == 1 else 'are'} free in all"


def cause_texts(survey: SliceSurvey) -> list[str]:
    """A clause for each way in which cards have the slices free, and yet no room."""
    texts = []
    if card := survey.example:
        where = f"on slot {card.slot} of {card.machine!r} it may start only at {starts_text(card)}"
        jobs = listed([repr(job) for job in card.in_the_way])
        blockers = f"{jobs} {'are' if card.in_the_way[1:] else 'is'} in the way"
        cards = _with_enough(survey.misaligned)
        texts.append(f"{cards}, but misaligned: {where}, and {blockers}; {TRY_DEFRAG}")
    if count := survey.not_offered:
        texts.append(f"{_with_enough(count)}, but not where the profile is offered")
    return texts


def starts_text(card: MisalignedCard) -> str:
    return joined(list(map(str, card.starts)), "or")


def _with_enough(cards: int) -> str:
    return f"{counted(cards, 'card')} {'has' if cards == 1 else 'have'} enough slices free"


def cut_mismatch(demand: Demand, machines: Iterable[Machine]) -> str | None:
    """Say so if no card at all is cut, or left whole, as the demand needs."""
    with_gpus = [machine for machine in machines if any(machine.gpu_slots)]
    is_whole = any(not machine.geometry for machine in with_gpus)
    if not demand.gpu_count or (not demand.profile and (is_whole or not with_gpus)):
        return None
    offered = list(dict.fromkeys(name for each in with_gpus for name in each.offered_profiles))
    others = f"the profiles on offer are {listed(offered, 8)}" if offered else "none is on offer"
    if not demand.profile:
        return f"has no profile, but every card is cut; {others}"
    if demand.profile in offered:
        return None
    if not any(machine.geometry for machine in with_gpus):
        others = "no machine has a geometry"
    return f"wants the profile {demand.profile}, which no machine offers; {others}"
