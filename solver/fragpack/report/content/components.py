"""The objective's components in tables: each in its own unit, and its weight by what it is for."""

from collections.abc import Sequence

from fragpack.model import COMPONENTS, Instance, Objective, Weights
from fragpack.model.phrases import Phrases
from fragpack.report.content.blocks import Listing
from fragpack.wording import score, scores

_TIMES = ("waiting", "lateness")


def component_values(name: str, objectives: Sequence[Objective], phrases: Phrases) -> list[str]:
    values = [getattr(objective, name) for objective in objectives]
    if name == "fragmentation":
        return list(map(phrases.gpu_estimate, values))
    if name == "price":
        return [phrases.price(value, values) for value in values]
    if name in _TIMES and phrases.knows("time"):
        return [phrases.span(value) if value else "0" for value in values]
    return scores(*values)


def weight_text(name: str, weights: Weights, phrases: Phrases) -> str:
    """Such as "1 per 0.001 GPU": the weight as an instance states it, and for how much."""
    weight, units = getattr(weights, name), phrases.units
    per = {
        "fragmentation": units.gpu,
        "price": units.currency and phrases.in_currency("1"),
        **dict.fromkeys(_TIMES, units.time or ("second" if phrases.knows("time") else None)),
    }.get(name)
    return f"{score(weight)} per {per}" if weight and per else score(weight)


def component_rows(
    instance: Instance, weights: Weights, objectives: Sequence[Objective]
) -> list[list[str]]:
    """Each component's weight, its value in each objective, and its weighted value in the last."""
    phrases = Phrases(instance.units, instance.now)
    shapes = [job.shapes for job in instance.jobs if job.shapes]
    shapes += [service.shapes for service in instance.services]
    can_matter = {
        "price": any(machine.price is not None for machine in instance.machines),
        "preference": any(shape.cost for each in shapes for shape in each),
    }
    return [
        [
            name,
            weight_text(name, weights, phrases),
            *component_values(name, objectives, phrases),
            score(getattr(weights, name) * getattr(objectives[-1], name)),
        ]
        for name in COMPONENTS
        if can_matter.get(name, True)
    ]


def plans_by_component(
    objectives: dict[str, Objective], weights: Weights, phrases: Phrases
) -> Listing:
    """A row for each plan and one of weights, without the components that are 0 in all."""
    each = list(objectives.values())
    columns = {"Plan": [*objectives, "× weight"]}
    for name in COMPONENTS:
        if any(getattr(objective, name) for objective in each):
            values = component_values(name, each, phrases)
            columns[name.capitalize()] = [*values, weight_text(name, weights, phrases)]
    columns["Weighted total"] = [*scores(*(objective.total for objective in each)), ""]
    return Listing.of_columns(columns)
