"""The DaemonSets and static pods that a new node would run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import replace

from fragpack.formats.kubernetes import api
from fragpack.formats.kubernetes.drafts import Draft
from fragpack.formats.kubernetes.dump import Dump
from fragpack.formats.kubernetes.eligibility import Selectors, tolerates
from fragpack.formats.kubernetes.gpus import schemes
from fragpack.formats.kubernetes.labels import compares
from fragpack.formats.kubernetes.requests import Amounts, pod_request
from fragpack.formats.notes import Notes
from fragpack.model.fields import MAX_AMOUNT
from fragpack.model.new_machines import MachineFilter, Overhead

_CONTROL_PLANE = {"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}
_ANY_TAINT = (api.Toleration(operator="Exists"),)


def overheads(
    daemons: Iterable[Draft],
    dump: Dump,
    selectors: Selectors,
    gpu_nodes: Set[str],
    counted: Collection[str],
    notes: Notes,
) -> Iterator[Overhead]:
    sets, static = defaultdict(list), defaultdict(list)
    for draft in daemons:
        if (owner := draft.pod.owner) and owner.kind == "DaemonSet":
            sets[draft.pod.metadata.qualified(owner.name)].append(draft)
        else:
            static[draft.id.removesuffix(f"-{draft.host}")].append(draft)

    def of_spec(
        id: str, spec: api.PodSpec, requests: Iterable[Amounts], with_gpus: bool | None = None
    ) -> Iterator[Overhead]:
        most = Counter[str]()
        for request in {tuple(each.items()) for each in requests}:
            most |= Counter({name: min(amount, MAX_AMOUNT) for name, amount in request})
        cards = max(most[name] for name in schemes.PLUGIN_RESOURCES)
        amounts = {name: most[name] for name in sorted(most) if name in counted} | {"pods": 1}
        cpu, memory = amounts.pop("cpu", 0), amounts.pop("memory", 0)
        for where in filters_of(_node_rule(spec), selectors):
            yield Overhead(
                id=id,
                having=where.having,
                lacking=where.lacking,
                with_gpus=True if cards else with_gpus,
                cpu_units=cpu,
                memory_units=memory,
                gpu_count=cards,
                resources=amounts,
                tolerations=_taint_patterns(spec.tolerations),
            )

    for id, daemon_set in dump.all(api.DaemonSet).items():
        if not daemon_set.metadata.uid:
            reading = "yet to be submitted: it takes no room on the nodes of the dump"
            notes.unmodelled("DaemonSet", id, reading)
        if daemon_set.template is None:
            continue
        spec = daemon_set.template.spec
        own = pod_request(api.Pod(metadata=daemon_set.metadata, spec=spec))
        yield from of_spec(id, spec, [own, *(draft.request for draft in sets.pop(id, ()))])
    for id, pods in sets.items():
        spec = _unpinned(max(pods, key=lambda d: d.pod.metadata.creation_timestamp).pod.spec)
        with_gpus = _goes_by_gpus(spec, pods, dump, selectors, gpu_nodes)
        yield from of_spec(id, spec, (draft.request for draft in pods), with_gpus)
    workers = {name for name, own in selectors.labels.items() if _CONTROL_PLANE.isdisjoint(own)}
    for id, pods in static.items():
        if workers and workers <= {draft.host for draft in pods}:
            spec = api.PodSpec(containers=(), tolerations=_ANY_TAINT)
            yield from of_spec(id, spec, (draft.request for draft in pods))


def _unpinned(spec: api.PodSpec) -> api.PodSpec:
    """Its controller ties each pod to a node by name."""
    terms = spec.node_affinity.node_selector_terms if spec.node_affinity else ()
    rest = [term.match_expressions for term in terms]
    return replace(
        spec, node_affinity=api.NodeSelector.any_of(*rest) if all(rest) and rest else None
    )


def _goes_by_gpus(
    spec: api.PodSpec, pods: Sequence[Draft], dump: Dump, selectors: Selectors, gpu_nodes: Set[str]
) -> bool | None:
    """Pods lose their DaemonSet's node affinity, so only their nodes can tell of it."""
    if not (hosts := {draft.host for draft in pods} - {""}) or not all(d.host for d in pods):
        return None
    spared = (
        name
        for name in selectors.nodes_meeting(_node_rule(spec)) - hosts
        if all(
            any(tolerates(toleration, taint) for toleration in spec.tolerations)
            for taint in dump.nodes[name].taints
            if taint.excludes
        )
    )
    on, off = {name in gpu_nodes for name in hosts}, {name in gpu_nodes for name in spared}
    return min(on) if off and on.isdisjoint(off) else None


def _node_rule(spec: api.PodSpec) -> api.NodeSelector:
    exact = [api.Requirement(api.NODE_NAME, "Exists"), *api.exactly(spec.node_selector)]
    if spec.node_affinity is None:
        return api.NodeSelector.any_of(exact)
    terms = (t.match_expressions + t.match_fields for t in spec.node_affinity.node_selector_terms)
    return api.NodeSelector.any_of(*([*exact, *needs] for needs in terms if needs))


def filters_of(rule: api.NodeSelector, selectors: Selectors) -> Iterator[MachineFilter]:
    """One for each term that a new node could meet."""
    for term in rule.node_selector_terms:
        needs = term.match_expressions + term.match_fields
        if needs and (found := _filter_of(needs, selectors)):
            yield found


def _filter_of(needs: Iterable[api.Requirement], selectors: Selectors) -> MachineFilter | None:
    having: dict[str, list[str]] = {}
    lacking: dict[str, list[str]] = {}
    for need in needs:
        key, values = need.key, list(need.values)
        if key in (api.HOSTNAME, api.NODE_NAME):
            # It has a name, which no rule knows yet.
            if need.operator not in ("Exists", "NotIn"):
                return None
        elif need.operator == "Exists":
            having.setdefault(key, [])
        elif need.operator == "DoesNotExist":
            lacking[key] = []
        elif need.operator == "NotIn":
            if values and lacking.get(key) != []:
                lacking[key] = lacking.get(key, []) + values
        else:
            if need.operator != "In":
                known = selectors.index.values(key) if len(values) == 1 else ()
                values = [v for v in known if compares(v, need.operator, need.values[0])]
            having[key] = [value for value in values if value in (having.get(key) or values)]
            if not having[key]:
                return None
    return MachineFilter(having=having, lacking=lacking)


def _taint_patterns(tolerations: Iterable[api.Toleration]) -> list[str]:
    """Taints are named `key=value:Effect`. Those of a node's own troubles do not last."""
    patterns = set[str]()
    for each in tolerations:
        if each.key.startswith("node.kubernetes.io/"):
            continue
        if each.operator in ("", "Equal"):
            starts = [f"{each.key}={each.value}" if each.value else each.key]
        else:
            starts = [each.key, f"{each.key}=*"] if each.key else ["*"]
        patterns.update(f"{start}:{each.effect or '*'}" for start in starts)
        patterns.update(() if each.effect else starts)
    return ["*"] if "*" in patterns else sorted(patterns)
