"""From dumps and manifests to an instance."""

from collections import defaultdict
from dataclasses import dataclass

from fragpack.formats.builder import InstanceBuilder, QuotaFields
from fragpack.formats.files import StrPath, source_name
from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.assigned_nodes import AssignedNodes
from fragpack.formats.kubernetes.backlog import add_backlog
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump, read_dump
from fragpack.formats.kubernetes.eligibility import Selectors, add_volume_rules
from fragpack.formats.kubernetes.gangs.claims import add_shared_claims
from fragpack.formats.kubernetes.gangs.cliques import Cliques
from fragpack.formats.kubernetes.gangs.forms import GangFinder
from fragpack.formats.kubernetes.gangs.free_room import FreeRoom
from fragpack.formats.kubernetes.gangs.groups import JobGroups, add_gangs
from fragpack.formats.kubernetes.gangs.kueue import Workloads
from fragpack.formats.kubernetes.gangs.networks import Networks
from fragpack.formats.kubernetes.gangs.peers import add_affinities
from fragpack.formats.kubernetes.gangs.runs import add_runs
from fragpack.formats.kubernetes.gangs.spreads import Spreads
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.gpus.cards import card_memory
from fragpack.formats.kubernetes.gpus.inventory import Inventory
from fragpack.formats.kubernetes.gpus.ways import narrow_ways
from fragpack.formats.kubernetes.host_ports import add_host_ports
from fragpack.formats.kubernetes.labels import PodIndex
from fragpack.formats.kubernetes.machines import add_cut, machine_fields
from fragpack.formats.kubernetes.modelled import add_unmodelled_rules, withhold_whole_gangs
from fragpack.formats.kubernetes.new_nodes import add_new_nodes
from fragpack.formats.kubernetes.policy import disruption
from fragpack.formats.kubernetes.policy.ceilings import Ceilings
from fragpack.formats.kubernetes.policy.charges import Charges
from fragpack.formats.kubernetes.policy.cluster_queues import ClusterQueues
from fragpack.formats.kubernetes.policy.elastic_quotas import add_elastic_quotas
from fragpack.formats.kubernetes.policy.evictions import obey_policies
from fragpack.formats.kubernetes.policy.flavors import Flavors
from fragpack.formats.kubernetes.policy.kai import add_kai_queues
from fragpack.formats.kubernetes.policy.priorities import Priorities, share_ranks
from fragpack.formats.kubernetes.policy.replacements import keep_irreplaceable
from fragpack.formats.kubernetes.policy.resource_quotas import add_resource_quotas
from fragpack.formats.kubernetes.policy.volcano import add_volcano_queues
from fragpack.formats.kubernetes.requests import pod_request
from fragpack.formats.kubernetes.reservations import Reservations
from fragpack.formats.kubernetes.writer import JobWriter
from fragpack.formats.notes import Notes
from fragpack.model import InputError, Instance
from fragpack.model.errors import require_path, require_type
from fragpack.model.units import STANDARD


def import_kubernetes(
    *dumps: StrPath,
    strict: bool = False,
    daemons_as_overhead: bool = False,
    evict: bool = False,
    plan_withheld: bool = False,
    allow_restarts: bool = False,
    hami_resource: str = schemes.NVIDIA_GPU,
    recut: bool = False,
    harmless: str | list[str] | tuple[str, ...] = (),
) -> Instance:
    """Read `kubectl get` output and manifests, as JSON or YAML. `-` is standard input.

    Nodes become machines, bound pods running jobs, and pending pods, queued work and manifests the
    batch. A pod with a rule that is not modelled is withheld from every plan, with its gang. That,
    and whatever is untidy, gives an `InputWarning`.

    Args:
        strict: Raise an `InputError` for a rule that is not modelled.
        daemons_as_overhead: Take DaemonSet and static pods without a GPU off their node's
            capacity, so that a node with nothing else counts as idle.
        evict: Let a plan evict running pods, where their priorities and queues allow it.
        plan_withheld: Plan for such pods as if they had no such rule. Such a plan is not exported.
        allow_restarts: Let a plan move pods whose loss fails their Job or restarts their group.
        hami_resource: The resource under which HAMi offers its cards.
        recut: Let a plan choose the MIG layout of nodes on which no pod has a GPU.
        harmless: Keys of labels and annotations that restrict nothing, host paths that all nodes
            share, or globs of them.
    """
    for path in dumps:
        require_path("each of the dumps", path)
    require_type("hami_resource", hami_resource, str)
    if "/" not in hami_resource:
        raise InputError(
            f"hami_resource: expected a name such as nvidia.com/vgpu, not {hami_resource!r}"
        )
    globs = tuple(harmless) if isinstance(harmless, list | tuple | set) else (harmless,)
    for glob in globs:
        require_type("each of harmless", glob, str)
    choices = _Choices(
        daemons_as_overhead, evict, plan_withheld, allow_restarts, hami_resource, recut, globs
    )
    source = ", ".join(map(source_name, dumps)) or "no file"
    notes = Notes(strict_about=source if strict else None)
    builder = InstanceBuilder(source, STANDARD, notes)
    dump = read_dump(dumps, source, notes)
    _DumpImport(dump, choices, source, notes).hand_over(builder)
    return builder.build()


@dataclass(frozen=True)
class _Choices:
    daemons_as_overhead: bool
    evict: bool
    plan_withheld: bool
    allow_restarts: bool
    hami_resource: str
    recut: bool
    harmless: tuple[str, ...]


class _DumpImport:
    def __init__(self, dump: Dump, choices: _Choices, source: str, notes: Notes) -> None:
        self.dump, self.choices, self.notes = dump, choices, notes
        self.workloads = Workloads(dump)
        self.runs = add_backlog(dump, self.workloads, source, notes)
        self.selectors, self.groups = Selectors(dump.nodes), JobGroups()
        assigned = AssignedNodes(dump, self.workloads, self.selectors.index, source, notes)
        reservations = Reservations(dump, notes)
        self.drafts = {
            id: self._draft(id, pod)
            for id, pod in dump.pods.items()
            if self._holds_or_wants_room(pod)
        }
        assigned.add_rules(self.drafts)
        reservations.add_rules(self.drafts)
        add_host_ports(self.drafts.values(), dump.nodes.values())
        self.inventory = Inventory(
            dump,
            self.drafts.values(),
            choices.hami_resource,
            notes,
            recut=choices.recut,
            harmless=choices.harmless,
        )
        self.counted = self.inventory.counted_resources(self.drafts.values())
        charges = Charges(dump, self.inventory, self.selectors)
        self.ceilings = Ceilings(charges, self.counted, source, notes)
        self.priorities = Priorities(dump, notes)
        # A pod that is being deleted holds its room, but takes part in no rule.
        self.lasting = {
            id: d for id, d in self.drafts.items() if not d.pod.metadata.deletion_timestamp
        }
        self.index = PodIndex({id: draft.pod for id, draft in self.lasting.items()})
        self.spreads = Spreads(
            self.groups, self.lasting, self.index, dump.nodes, self.selectors, notes
        )

    def hand_over(self, builder: InstanceBuilder) -> None:
        self._add_placement_rules()
        builder.quotas += self._add_policy()
        self.spreads.add_preferred()
        builder.groups += self.groups.rules.values()
        self._write_records(builder)
        drafts, kinds = self.drafts.values(), self.inventory.type_names
        add_new_nodes(builder, self.dump, drafts, self.selectors, self.counted, kinds, self.notes)
        if geometries := self.inventory.geometries.own:
            builder.settings["geometries"] = geometries

    def _add_placement_rules(self) -> None:
        """Gangs come before affinity and spread, since a pod has only one group."""
        dump, drafts, groups, notes = self.dump, self.lasting, self.groups, self.notes
        add_unmodelled_rules(
            drafts.values(), dump.nodes.values(), self.inventory.resources, self.choices.harmless
        )
        add_volume_rules(drafts.values(), dump)
        networks = Networks(dump, self.selectors)
        finder = GangFinder(dump, self.workloads, networks, notes)
        add_gangs(groups, drafts, finder, networks, notes)
        add_affinities(groups, drafts, self.index, dump.nodes)
        self.spreads.add_required()
        add_runs(self.runs, groups, drafts, notes)
        add_shared_claims(groups, drafts.values())
        free_room = FreeRoom(dump, self.inventory, self.counted)
        Cliques(groups, self.selectors, networks, free_room, notes).add_domains(drafts.values())

    def _add_policy(self) -> list[QuotaFields]:
        """Ranks, ceilings, who is withheld, and who may be disrupted. Each needs those before."""
        self.priorities.add_ranks(self.drafts.values())
        quotas = self._ceilings()
        self._settle_withheld()
        quotas += self._limits_on_disruption()
        share_ranks(self.groups.members.values())
        if self.choices.evict:
            planned = [
                d for d in self.lasting.values() if self.choices.plan_withheld or not d.unmodelled
            ]
            obey_policies(planned, self.groups, self.ceilings, self.priorities, self.notes)
        return quotas

    def _draft(self, id: str, pod: api.Pod) -> Draft:
        draft = Draft(id, pod, pod.spec.node_name, pod_request(pod))
        if draft.host and disruption.must_stay(pod):
            draft.keep_in_place()
        if pod.spec.scheduling_gates:
            draft.gated_by_kueue = self.workloads.gates(pod)
        return draft

    def _holds_or_wants_room(self, pod: api.Pod) -> bool:
        if pod.has_ended:
            return False
        if not pod.spec.node_name:
            return not pod.metadata.deletion_timestamp
        if pod.spec.node_name not in self.dump.nodes:
            self.notes.untidy("pod", pod.id, "on a node that is not in the dump: left out")
        return pod.spec.node_name in self.dump.nodes

    def _ceilings(self) -> list[QuotaFields]:
        drafts, dump, ceilings, notes = self.drafts.values(), self.dump, self.ceilings, self.notes
        add_resource_quotas(drafts, dump, ceilings)
        add_elastic_quotas(drafts, dump, ceilings, notes)
        add_kai_queues(drafts, dump, ceilings, notes, evict=self.choices.evict)
        add_volcano_queues(drafts, dump, ceilings, notes)
        flavors = Flavors(dump, self.selectors, self.inventory.gpu_types, notes)
        queues = ClusterQueues(dump, self.workloads, flavors, ceilings, notes)
        queues.add(drafts, self.groups, evict=self.choices.evict)
        narrow_ways(drafts, ceilings.charges.hosts, self.inventory.cards, notes)
        return ceilings.quotas(evict=self.choices.evict)

    def _settle_withheld(self) -> None:
        for draft in self.drafts.values():
            if (
                draft.unmodelled
                and draft.host
                and (draft.is_yet_to_bind or disruption.must_stay(draft.pod))
            ):
                draft.unmodelled = ()  # No plan touches it anyway.
        withhold_whole_gangs(self.lasting.values())

    def _limits_on_disruption(self) -> list[QuotaFields]:
        dump, notes = self.dump, self.notes
        running = [draft for draft in self.lasting.values() if draft.host]
        disruption.keep_protected(running, dump, notes)
        keep_irreplaceable(running, dump, self.choices.harmless, notes)
        quotas = list(disruption.budget_quotas(self.lasting, dump, self.index, notes))
        if not self.choices.allow_restarts:
            quotas += disruption.protect_jobs(
                running, dump, self.groups, notes, evict=self.choices.evict
            )
        return quotas

    def _write_records(self, builder: InstanceBuilder) -> None:
        dump, inventory, choices, notes = self.dump, self.inventory, self.choices, self.notes
        hosted: dict[str, list[Draft]] = defaultdict(list)
        overhead: dict[str, list[Draft]] = defaultdict(list)
        for draft in self.drafts.values():
            is_overhead = choices.daemons_as_overhead and _is_plain_daemon(draft)
            (overhead if is_overhead else hosted)[draft.host].append(draft)
        queue = sorted(hosted[""], key=lambda draft: draft.turn_in_queue)
        occupancies = {name: inventory.occupancy(name, hosted[name]) for name in dump.nodes}
        counted = self.counted
        writer = JobWriter(
            dump,
            inventory,
            self.selectors,
            occupancies,
            counted,
            notes,
            evict=choices.evict,
            plan_withheld=choices.plan_withheld,
            counts_slices=any(way.is_counted for draft in queue for way in draft.ways),
        )
        on_nodes = (draft for name in dump.nodes for draft in hosted[name])
        builder.running += (writer.running(draft) for draft in on_nodes)
        builder.running += writer.stand_ins()
        factors = self.priorities.factors(queue)
        builder.jobs += (writer.pending(draft, factors[draft.id]) for draft in queue)
        # Machines come last, since the jobs' selectors give them labels.
        nominated = {draft.pod.nominated_node for draft in queue}
        for name, node in dump.nodes.items():
            machine = machine_fields(
                node, hosted[name], overhead[name], occupancies[name], counted, notes
            )
            if ample := self.ceilings.ample:
                machine.resources = (machine.resources or {}) | ample
            if name in writer.slice_counts:
                slices = {schemes.MIG_INSTANCES: writer.slice_counts[name]}
                machine.resources = (machine.resources or {}) | slices
            machine.labels = self.selectors.labels[name] | inventory.labels(name)
            machine.gpu_type = inventory.gpu_types.get(name)
            if cards := inventory.cards.get(name):
                machine.gpu_memory = card_memory(node, cards)
                add_cut(machine, cards, occupancies[name], counted)
            if name in nominated and not choices.plan_withheld:
                reading = "on which the scheduler is making room: closed to new pods"
                notes.untidy("node", name, reading)
                machine.schedulable = False
            builder.machines.append(machine)


def _is_plain_daemon(draft: Draft) -> bool:
    is_daemon = bool(draft.host) and disruption.belongs_to_node(draft.pod)
    return is_daemon and not (draft.gpus or draft.instances or draft.group)
