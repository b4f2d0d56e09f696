"""Shapes, services and the causes of what a plan could not do, printed for people."""

from collections.abc import Iterable, Iterator, Sequence

from fragpack.model import Unplaced
from fragpack.model.phrases import Phrases
from fragpack.operating.service_summary import ServiceSummary
from fragpack.operating.shape_summary import ChosenShape
from fragpack.report.content import choices
from fragpack.report.content.blocks import Line, Listing, the_rest
from fragpack.report.content.plans import by_reason, cause_by_shape, reason_text
from fragpack.wording import counted, listed

_MAX_CAUSES = 5
_MAX_ROWS = 12
_MAX_REPLICA_ROWS = 24


def cause_lines(
    rows: Iterable[Unplaced | ChosenShape], state: str, noun: str = "job"
) -> Iterator[Line]:
    """Jobs by reason and cause, under headings such as "3 jobs unplaced, too big:"."""
    for reason, jobs, causes in by_reason(rows):
        yield Line("")
        yield Line(f"{counted(jobs, noun)} {state}, {reason}:", "yellow")
        for detail, names in causes[:_MAX_CAUSES]:
            yield from detail_lines(listed(names), detail)
        if rest := causes[_MAX_CAUSES:]:
            others = the_rest(sum(len(cause.jobs) for cause in rest), "the plan")
            yield Line(f"{others} with their own causes", indented=True)


def detail_lines(subject: str, detail: str) -> Iterator[Line]:
    """A cause that differs by shape has a line for each."""
    if len(parts := cause_by_shape(detail)) > 1:
        yield from [Line(f"{subject}:", indented=True)] if subject else ()
        yield from (Line(part, indented=True, hanging=True) for part in parts)
    else:
        yield Line(": ".join(filter(None, (subject, detail))), indented=True)


def shape_blocks(shapes: Sequence[ChosenShape]) -> Iterator[Line | Listing]:
    yield choices.shapes_listing(shapes).first(_MAX_ROWS, "a report")
    yield from cause_lines(choices.in_later_shapes(shapes), "not in the first shape")


def service_blocks(
    services: Sequence[ServiceSummary], phrases: Phrases
) -> Iterator[Line | Listing]:
    services = choices.shortest_first(services)
    yield choices.services_listing(services, phrases).first(_MAX_ROWS, "a report")
    yield choices.replicas_listing(services).first(_MAX_REPLICA_ROWS, "a report")
    short = [row for row in services if row.unmet]
    for row in short[:_MAX_CAUSES]:
        yield Line("")
        yield Line(f"Service {row.service} is short, {reason_text(row.reason)}:", "yellow")
        yield Line(choices.supply_text(row), indented=True)
        yield from detail_lines("", row.detail) if row.detail else ()
    if len(short) > _MAX_CAUSES:
        yield Line(f"{the_rest(len(short) - _MAX_CAUSES, 'the plan')} with their own causes")
