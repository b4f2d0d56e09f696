"""What a job's request comes to on each of its nodes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fragpack.formats.builder import divide_up
from fragpack.formats.slurm.gres import GPU, Gres, cards_by_type, cards_in_tres, parse_gres
from fragpack.formats.slurm.hostlists import numbers
from fragpack.formats.slurm.records import Partition, Request
from fragpack.model.fields import MAX_MACHINES

CPU, MEMORY = "cpu", "memory"


class Tres(Counter[str]):
    """Trackable resources: CPUs, MiB of memory, and each generic resource by its name."""

    # Only ever made from a mapping, for which Counter's own constructor is ten times slower.
    __init__ = dict.__init__

    def add(self, amounts: Mapping[str, int]) -> None:
        """As `update`, without its slow test of the argument's type."""
        for name, amount in amounts.items():
            self[name] += amount


@dataclass
class GresRequest:
    """A job's request for one generic resource."""

    types: set[str] = field(default_factory=set)
    per_node: int = 0
    per_task: int = 0
    per_job: int = 0


class NodeDemand:
    """A request, spread as evenly as it can be over a given number of nodes."""

    def __init__(self, request: Request, partitions: Sequence[Partition] = ()) -> None:
        self.request = request
        self.asks: dict[str, GresRequest] = {}
        for ask, gres in self._entries(request.tres_per_node):
            ask.per_node += gres.amount
        for ask, gres in self._entries(request.tres_per_socket):
            ask.per_node = max(ask.per_node, gres.amount * max(request.sockets_per_node, 1))
        for ask, gres in self._entries(request.tres_per_task):
            ask.per_task += gres.amount
        for ask, gres in self._entries(request.tres_per_job):
            ask.per_job += gres.amount
        if GPU not in self.asks:
            if (accounted := cards_in_tres(request.tres_req_str)) and accounted.amount:
                self.asks[GPU] = GresRequest(
                    cards_by_type(request.tres_req_str).keys() - {""}, per_job=accounted.amount
                )
            elif request.tasks_per_tres:
                self.asks[GPU] = GresRequest(
                    per_job=divide_up(request.tasks, request.tasks_per_tres)
                )
        self._amounts: dict[tuple[int, int, int], Tres] = {}
        self.stated_range = _stated_range(request)
        self._cpus_per_card = _per_card(request.cpus_per_tres)
        self._memory_per_card = self._least_memory_per_card = 0
        if GPU in self.asks:
            self._apply_defaults(partitions)

    def _apply_defaults(self, partitions: Sequence[Partition]) -> None:
        """A job shows its partition's defaults for each GPU only once Slurm has tried to place it.

        It then shows them even if what its user gave wins.
        """
        request = self.request
        cpus, memory = (
            max((each.default(key) for each in partitions), default=0)
            for key in ("DefCpuPerGPU", "DefMemPerGPU")
        )
        if not request.gave_cpus:
            self._cpus_per_card = self._cpus_per_card or cpus
        if request.gave_memory:
            return
        shown = _per_card(request.memory_per_tres)
        is_own = request.memory_per_tres.startswith("gres")  # A default has no prefix.
        has_other = request.memory_per_node or request.memory_per_cpu
        if is_own or request.gave_memory is False or not has_other:
            self._memory_per_card = shown or memory
        elif request.memory_per_cpu or not shown:
            # The other amount may be the user's, or the site's default, which Slurm will drop.
            self._least_memory_per_card = shown or memory

    @property
    def states_memory(self) -> bool:
        """Without any amount, a job gets all the memory of its nodes."""
        request = self.request
        return bool(request.memory_per_node or request.memory_per_cpu or self._memory_per_card)

    @property
    def is_elastic(self) -> bool:
        """Whether its user surely gave a range. Newer Slurm shows `-n 8` alone as 1-8 nodes."""
        request = self.request
        return bool(
            request.job_size_str or (self.stated_range and request.max_nodes != request.tasks)
        )

    def may_scatter(self, fewest: int) -> bool:
        """Whether it has tasks that Slurm puts wherever there is room, for want of `--nodes`."""
        request = self.request
        is_bound = (
            request.tasks_per_node
            or request.takes_whole_nodes
            or any(ask.per_job and not ask.per_task for ask in self.asks.values())
            # The members of a shape are alike, so uneven parts would hold GPUs for nothing.
            or (request.tasks % fewest and any(ask.per_task for ask in self.asks.values()))
        )
        return request.tasks > 1 and not is_bound and not self.is_elastic

    @property
    def prefers_few_nodes(self) -> bool:
        """Slurm gives a range its most nodes, but stops adding them once it has a total of GPUs."""
        has_total = any(ask.per_job or ask.per_task for ask in self.asks.values())
        return has_total or not self.is_elastic or "PREFER_MINIMUM_NODE_COUNT" in self.request.flags

    def node_counts(self, available: int) -> Sequence[int]:
        """The numbers of nodes that Slurm may give the job, rising, if `available` exist."""
        request, asks = self.request, self.asks.values()
        # Without `--nodes` the count is Slurm's guess, and may be too high. Its TRES has the least.
        accounted = re.search(r"\bnode=(\d{1,9})\b", request.tres_req_str)
        bound = request.max_nodes or (int(accounted[1]) if accounted else request.node_count)
        least = max(
            min(request.node_count, bound) or 1,
            divide_up(request.tasks, request.tasks_per_node) if request.tasks_per_node else 1,
            *(divide_up(ask.per_job, ask.per_node) for ask in asks if ask.per_node),
        )
        if self.is_elastic:
            # Slurm adds tasks for more nodes, but each node needs its part of a total of GPUs.
            totals = (ask.per_job // (ask.per_node or 1) for ask in asks if ask.per_job)
            most = min((request.max_nodes or available, available, *totals))
        else:
            # A task sits on one node, but Slurm adds tasks to reach a total of GPUs.
            most_tasks = max((request.tasks, *(ask.per_job for ask in asks if not ask.per_task)))
            most = min(request.max_nodes or available, most_tasks)
        if request.job_size_str:
            listed = sorted(set(numbers(self.stated_range, MAX_MACHINES)))
            enough = [count for count in listed if count >= least] or [least]
            return [count for count in enough if count <= most] or enough[:1]
        return range(least, max(least, most) + 1)

    def on_node(self, index: int, node_count: int, threads: int) -> Tres:
        """What it takes on one node with that many CPUs a core. The first node gets most."""
        if (key := (index, node_count, threads)) not in self._amounts:
            self._amounts[key] = self._on_node(*key)
        return Tres(self._amounts[key])

    def _on_node(self, index: int, node_count: int, threads: int) -> Tres:
        request = self.request
        all_tasks = max(request.tasks or request.tasks_per_node * node_count, node_count)
        tasks = _portion(all_tasks, index, node_count)
        if request.tasks_per_node and self.stated_range:
            # The dump has the totals for the fewest nodes. Slurm adds as much for each further one.
            tasks = request.tasks_per_node
            all_tasks = request.tasks or tasks * (request.node_count or 1)
        amounts = Tres()
        for name, ask in self.asks.items():
            of_total = _portion(ask.per_job, index, node_count) if not ask.per_task else 0
            amounts[name] = max(ask.per_node, ask.per_task * tasks, of_total, 1)
        cpus = max(
            divide_up(request.cpus * tasks, all_tasks),
            request.minimum_cpus_per_node,
            self._cpus_per_card * amounts[GPU],
        )
        # Slurm hands out whole cores.
        cores = divide_up(cpus or 1, self._threads_used(threads))
        if request.tasks_per_core:
            cores = max(cores, divide_up(tasks, request.tasks_per_core))
        amounts[CPU] = cores * threads
        amounts[MEMORY] = self.memory(amounts[CPU], amounts[GPU], threads)
        return amounts

    def memory(self, cpus: int, cards: int, threads: int) -> int:
        """Memory per CPU does not count the threads that a job holds and leaves idle."""
        request = self.request
        return self._memory_per_card * cards or max(
            request.memory_per_node
            or request.memory_per_cpu * divide_up(cpus, threads) * self._threads_used(threads),
            self._least_memory_per_card * cards,
        )

    def _threads_used(self, threads: int) -> int:
        return min(self.request.threads_per_core or threads, threads)

    def type_of(self, name: str) -> str:
        return min(self.asks[name].types, default="") if name in self.asks else ""

    def _entries(self, text: str) -> Iterator[tuple[GresRequest, Gres]]:
        for gres in parse_gres(text):
            if gres.amount and gres.name != CPU:
                ask = self.asks.setdefault(gres.name, GresRequest())
                ask.types |= {gres.type} - {""}
                yield ask, gres


def _stated_range(request: Request) -> str:
    """Its range or list of node counts, as Slurm takes it; empty if it has neither."""
    if request.job_size_str:
        return ",".join(request.job_size_str)
    least = request.node_count or 1
    is_stated = request.max_nodes > least and "JOB_IMPLICIT_MAX_NODES" not in request.flags
    return f"{least}-{request.max_nodes}" if is_stated else ""


def _portion(total: int, index: int, count: int) -> int:
    """One node's part of a total. The first nodes get one more, until none is left over."""
    each, left_over = divmod(total, count)
    return each + 1 if index < left_over else each


def _per_card(text: str) -> int:
    return max((gres.amount for gres in parse_gres(text) if gres.name == GPU), default=0)
