"""The sizes of the machines that a row's job may use. No other has a say in how it is read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from fragpack.formats.builder import MachineFields
from fragpack.formats.gpu_products import whole_type
from fragpack.formats.tables.cells import folded
from fragpack.formats.tables.vocabulary import PLAIN_AMOUNTS
from fragpack.model import Job, Machine, Units
from fragpack.model.jobs import as_names
from fragpack.model.room import excluding_rule
from fragpack.model.units import MIB

Size = Mapping[str, Fraction]
"""A machine's plain amounts and its cards' `gpu_memory`, as far as they are known."""
_Index = dict[tuple[str | None, ...], dict[str, tuple[Machine, Size]]]
"""By the values of some labels, one of each sort of machine."""

RULES = ("gpu_type", "gpu_memory", "min_gpu_memory", "selector", "tolerations", "profile")
"""The meanings of the columns that say where a job may run."""
# What stands in for the machines where a job has none yet.
_USUAL_MACHINE = {"gpus": Fraction(8)}


class HostCells(NamedTuple):
    """Amounts are as cells have them: in cores, bytes and cards, or bare."""

    machine: MachineFields | Machine
    card_memory: Fraction | None
    amounts: Mapping[str, Fraction | None]


def host_of(machine: Machine, units: Units) -> HostCells:
    amounts = {
        "cpus": machine.cpu_units * (units.size("cpu") or Fraction()),
        "memory": machine.memory_units * (units.size("memory") or Fraction()),
        "gpus": Fraction(len(machine.gpu_slots)),
    }
    card = (machine.gpu_memory or 0) * (units.size("gpu_memory") or Fraction(1))
    return HostCells(machine, card, amounts)


class Hosts:
    """`gpus_per_machine` overrules what the machines have."""

    def __init__(
        self, hosts: Iterable[HostCells] = (), gpus_per_machine: int | None = None
    ) -> None:
        self._given = hosts
        self._overruled = {"gpus": Fraction(gpus_per_machine)} if gpus_per_machine else {}
        self._known: dict[str, list[Size]] = {}
        self._by_labels: dict[tuple[str, ...], _Index] = {}

    def sizes_for(self, rules: Mapping[str, Any], *, takes_gpus: bool) -> list[Size]:
        """Of the machines that these cells allow. Cordoned ones count only if all of them are."""
        if (key := repr((rules, takes_gpus))) not in self._known:
            job = _job(rules)
            verdicts = [
                (excluding_rule(job, host), size)
                for host, size in self._candidates(job)
                if not takes_gpus or bool(host.geometry) == ("profile" in rules)
            ]
            sizes = [size for rule, size in verdicts if rule is None]
            sizes = sizes or [size for rule, size in verdicts if rule == "cordon"]
            distinct = {tuple(size.items()): size for size in sizes or [_USUAL_MACHINE]}
            self._known[key] = [{**size, **self._overruled} for size in distinct.values()]
        return self._known[key]

    def _candidates(self, job: Job) -> Iterator[tuple[Machine, Size]]:
        """Each job may name machines of its own, so those without its labels are not visited."""
        if (labels := tuple(job.selector)) not in self._by_labels:
            self._by_labels[labels] = self._index(labels)
        for values in product(*map(as_names, job.selector.values())):
            yield from self._by_labels[labels].get(values, {}).values()

    def _index(self, labels: tuple[str, ...]) -> _Index:
        index: _Index = defaultdict(dict)
        for machine, card_memory, amounts in self._hosts:
            rules: dict[str, Any] = {
                "gpu_type": folded(whole_type(str(machine.gpu_type or ""))),
                "geometry": machine.geometry,
                "gpu_memory": comparable(card_memory),
                "labels": {label: machine.labels.get(label) for label in labels},
                "taints": machine.taints or [],
                "schedulable": machine.schedulable is not False,
            }
            size = {name: amounts[name] or Fraction() for name in self._stated}
            size |= {"gpu_memory": rules["gpu_memory"]} if card_memory else {}
            alike = index[tuple(rules["labels"].values())]
            if (key := repr((rules, size))) not in alike:
                alike[key] = Machine.model_construct(**rules), size
        return index

    @cached_property
    def _hosts(self) -> list[HostCells]:
        return list(self._given)

    @cached_property
    def _stated(self) -> list[str]:
        return [name for name in PLAIN_AMOUNTS if any(host.amounts[name] for host in self._hosts)]


def _job(rules: Mapping[str, Any]) -> Job:
    cards = {name: comparable(rules.get(name)) for name in ("gpu_memory", "min_gpu_memory")}
    types = [folded(whole_type(name)) for name in as_names(rules.get("gpu_type"))]
    # Whether a machine must be cut is judged apart.
    uncut = {"profile": None, "gpu_count": 0}
    return Job.model_construct(**{"id": "", **rules, **cards, **uncut, "gpu_type": types})


def comparable(card_memory: Fraction | None) -> Fraction:
    """Bytes in whole MiB, as an instance has them. A bare number is far below one."""
    size = card_memory or Fraction()
    return size - size % MIB or size
