"""For each hard rule: an instance, a plan that keeps the rule, and one that just breaks it."""

from typing import NamedTuple

from exhaustive import plan_of
from fragpack.model import Instance, Placement, Plan
from small_cases import job, machine


class RuleCase(NamedTuple):
    instance: Instance
    legal: Plan
    illegal: Plan
    complaint: str


def plan_from(instance, text):
    """A plan from steps such as "a x 0 1, b y": job, machine, slots. Running jobs move.

    A step such as "-r" evicts r, and a slot such as "0@4" has an instance that starts at 4.
    """
    steps = [step.split() for step in text.split(",") if step]
    evicted = [step[0][1:] for step in steps if step[0].startswith("-")]
    steps = [step for step in steps if not step[0].startswith("-")]
    rows = [
        Placement(
            job=name,
            machine=where,
            slots=[int(slot.split("@")[0]) for slot in slots],
            starts=[int(slot.split("@")[1]) for slot in slots if "@" in slot] or None,
        )
        for name, where, *slots in steps
    ]
    running = {job.id for job in instance.running}
    placements = [row for row in rows if row.job not in running]
    return plan_of(instance, placements, [row for row in rows if row.job in running], evicted)


def rule(legal, illegal, complaint, x=None, y=None, **fields):
    """On two machines, x and y, with two slots each."""
    machines = [machine("x", **x or {}), machine("y", **y or {})]
    instance = Instance(**{"machines": machines, "jobs": []} | fields)
    return RuleCase(instance, plan_from(instance, legal), plan_from(instance, illegal), complaint)


def mover(id, where, slot, units=100, **fields):
    return job(id, units, machine=where, slots=[slot], movable=True) | fields


def spot_job(id, where, slot, **fields):
    return job(id, 100, machine=where, slots=[slot], preemptible=True) | fields


def quota(**caps):
    return [{"id": "q"} | caps]


def members(*ids):
    return [job(id, 10, group="g") for id in ids]


def apart(complaint, **fields):
    """Jobs a and b may not share machine x."""
    return rule("a x 0, b y 0", "a x 0, b x 1", complaint, **fields)


def only_on_y(complaint, **fields):
    return rule("a y 0", "a x 0", complaint, **{"jobs": [job("a", 60)]} | fields)


RACKS = {"x": {"labels": {"rack": "1"}}, "y": {"labels": {"rack": "2"}}}
ONE_RACK = [{"id": "g", "same_label": "rack"}]
ONE_EACH = [{"id": "g", "max_per_machine": 1}]
EVENLY = [{"id": "g", "spread": {"label": "rack", "max_skew": 1}}]
TYPES = {"x": {"gpu_type": "S"}, "y": {"gpu_type": "T"}}
PAIRS = [{"id": "g", "segment": {"label": "rack", "size": 2}}]
Q = {"quotas": ["q"]}
CUT = {"x": {"geometry": "A100-80GB"}, "y": {"geometry": "A100-80GB"}}
NIC = {"resources": {"nic": 1}}


def instance_job(id, profile, **fields):
    return job(id, 0, profile=profile) | fields


def instance_mover(id, profile, where, slot, start):
    return instance_job(id, profile, machine=where, slots=[slot], starts=[start], movable=True)


RULES = {
    "instances do not overlap": rule(
        "a x 0@4, b x 0@3",
        "a x 0@0, b x 0@3",
        "overlaps 'a'",
        **CUT,
        jobs=[instance_job("a", "3g.40gb"), instance_job("b", "1g.10gb")],
    ),
    "a start that the profile has": rule(
        "a x 0@0", "a x 0@4", "only at 0", **CUT, jobs=[instance_job("a", "4g.40gb")]
    ),
    "a start that the card offers": rule(
        "a x 1@0",
        "a x 0@0",
        "only at 4",
        x=CUT["x"] | {"offers": [[("3g.40gb", 4)], None]},
        jobs=[instance_job("a", "3g.40gb")],
    ),
    "instances on distinct cards": rule(
        "a x 0@0 1@4",
        "a x 0@0 0@4",
        "distinct",
        **CUT,
        jobs=[instance_job("a", "3g.40gb", gpu_count=2)],
    ),
    "a profile needs a cut card": rule(
        "a x 0@0", "a y 0@0", "does not offer", x=CUT["x"], jobs=[instance_job("a", "7g.80gb")]
    ),
    "a cut card takes only profiles": only_on_y("are cut", x=CUT["x"]),
    "swap of instances": rule(
        "r x 1@0, s x 0@0",
        "r x 0@4, s x 0@0",
        "overlaps 's'",
        **CUT,
        running=[
            instance_mover("r", "3g.40gb", "x", 0, 0),
            instance_mover("s", "3g.40gb", "x", 0, 4),
        ],
    ),
    "cpu": apart("CPU", jobs=[job("a", 10, cpu_units=16), job("b", 10, cpu_units=1)]),
    "memory": apart("memory", jobs=[job("a", 10, memory_units=57), job("b", 10)]),
    "extra resource": apart("nic", x=NIC, y=NIC, jobs=[job(id, 10, **NIC) for id in "ab"]),
    "missing resource": only_on_y("nic", y=NIC, jobs=[job("a", 10, **NIC)]),
    "slot": rule("a x 0, b x 1", "a x 0, b x 0", "slot 0", jobs=[job("a", 51), job("b", 50)]),
    "slot under a running job": only_on_y(
        "slot 0", running=[mover("r", "x", 0, 41, movable=False)]
    ),
    "distinct slots": rule("a x 0 1", "a x 0 0", "distinct", jobs=[job("a", 30, gpu_count=2)]),
    "gpu type": only_on_y("GPU type", y={"gpu_type": "T"}, jobs=[job("a", 10, gpu_type="T")]),
    "type not in map": only_on_y("GPU type", y={"gpu_type": "T"}, jobs=[job("a", {"T": 10})]),
    "units by type": only_on_y(
        "101 GPU units",
        x={"gpu_type": "S"},
        y={"gpu_type": "T"},
        jobs=[job("a", {"S": 101, "T": 100})],
    ),
    "selector": only_on_y("selector", **RACKS, jobs=[job("a", 10, selector={"rack": ["2", "3"]})]),
    "taint": only_on_y(
        "taints",
        x={"taints": ["spot", "old"]},
        y={"taints": ["spot"]},
        jobs=[job("a", 10, tolerations=["spot"])],
    ),
    "cordon": only_on_y("not schedulable", x={"schedulable": False}),
    "gang": rule(
        "a x 0, b x 0",
        "a x 0",
        "min_placed",
        jobs=members(*"abc"),
        groups=[{"id": "g", "min_placed": 2}],
    ),
    "gang counts running members": rule(
        "a x 0, b x 0",
        "a x 0",
        "min_placed",
        jobs=members(*"ab"),
        running=[mover("r", "y", 0, group="g", movable=False)],
        groups=[{"id": "g", "min_placed": 3}],
    ),
    "a move touches a short gang": rule(
        "",
        "r x 0",
        "min_placed",
        jobs=members("a"),
        running=[mover("r", "y", 0, group="g")],
        groups=[{"id": "g", "min_placed": 2}],
    ),
    "spread": apart("max_per_machine", jobs=members(*"ab"), groups=ONE_EACH),
    "spread binds only where a member arrives": rule(
        "a y 0",
        "r x 1",
        "max_per_machine",
        jobs=members("a"),
        running=[mover(id, "x", 0, 10, group="g") for id in "rs"],
        groups=ONE_EACH,
    ),
    "label": rule(
        "a x 0, b x 0", "a x 0, b y 0", "label", **RACKS, jobs=members(*"ab"), groups=ONE_RACK
    ),
    "missing label": only_on_y("label", y=RACKS["y"], jobs=members("a"), groups=ONE_RACK),
    "label of a fixed member": only_on_y(
        "label",
        **RACKS,
        jobs=members("a"),
        running=[mover("r", "y", 1, group="g", movable=False)],
        groups=ONE_RACK,
    ),
    "label binds once touched": rule(
        "",
        "a x 1",
        "label",
        **RACKS,
        jobs=members("a"),
        running=[mover("r", "x", 0, group="g"), mover("s", "y", 0, group="g")],
        groups=ONE_RACK,
    ),
    "move budget": rule(
        "r x 1",
        "r x 1, s y 1",
        "max_moves",
        running=[mover("r", "x", 0), mover("s", "y", 0)],
        max_moves=1,
    ),
    "move order": rule(
        "s y 1, r y 0", "r y 0, s y 1", "slot 0", running=[mover("r", "x", 0), mover("s", "y", 0)]
    ),
    "swap of slots": rule(
        "r y 1, s x 1", "r y 0, s x 0", "slot 0", running=[mover("r", "x", 0), mover("s", "y", 0)]
    ),
    "swap of CPU": rule(
        "r x 1",
        "r y 1, s x 1",
        "CPU",
        running=[mover("r", "x", 0, cpu_units=16), mover("s", "y", 0, cpu_units=16)],
    ),
    "a cordon keeps its jobs but takes no move": rule(
        "", "r x 1", "not schedulable", x={"schedulable": False}, running=[mover("r", "x", 0)]
    ),
    "placements follow moves": rule(
        "r y 0, a x 0", "a x 0", "slot 0", jobs=[job("a", 100)], running=[mover("r", "x", 0)]
    ),
    "skew": rule(
        "a x 0, b y 0", "a x 0, b x 1", "max_skew", **RACKS, jobs=members(*"ab"), groups=EVENLY
    ),
    "skew counts running members": only_on_y(
        "max_skew",
        **RACKS,
        jobs=members("a"),
        running=[mover("r", "x", 1, group="g", movable=False)],
        groups=EVENLY,
    ),
    "skew counts a value without machines": rule(
        "a x 0",
        "a x 0, b x 1",
        "max_skew",
        x=RACKS["x"],
        y=RACKS["x"],
        jobs=members(*"ab"),
        groups=[{"id": "g", "spread": {"label": "rack", "max_skew": 1, "values": ["1", "9"]}}],
    ),
    "skew needs its label": only_on_y("rack", y=RACKS["y"], jobs=members("a"), groups=EVENLY),
    "skew binds a move": rule(
        "r x 1",
        "r y 1",
        "max_skew",
        **RACKS,
        running=[mover("r", "x", 0, group="g"), mover("s", "y", 0, group="g", movable=False)],
        groups=EVENLY,
    ),
    "one gpu type": rule(
        "a x 0, b x 0",
        "a x 0, b y 0",
        "more than one GPU type",
        **TYPES,
        jobs=members(*"ab"),
        groups=[{"id": "g", "same_gpu_type": True}],
    ),
    "segment": rule(
        "a x 0, b x 0", "a x 0, b y 0", "whole segments", **RACKS, jobs=members(*"ab"), groups=PAIRS
    ),
    "segment needs its label": rule(
        "a y 0, b y 0",
        "a x 0, b x 0",
        "whole segments",
        y=RACKS["y"],
        jobs=members(*"ab"),
        groups=PAIRS,
    ),
    "segment counts running members": only_on_y(
        "whole segments",
        **RACKS,
        jobs=members("a"),
        running=[mover("r", "y", 1, group="g", movable=False)],
        groups=PAIRS,
    ),
    "a job over several machines": rule(
        "a-0 x 0, a-1 y 0",
        "a-0 x 0, a-1 x 1",
        "max_per_machine",
        jobs=[job("a", 10, machine_count=2)],
    ),
    "withheld": rule("", "a x 0", "withheld", jobs=[job("a", 10, withheld="on hold")]),
    "placements follow evictions": rule(
        "-r, a x 0",
        "a x 0",
        "slot 0",
        jobs=[job("a", 100, rank=1)],
        running=[spot_job("r", "x", 0)],
    ),
    "moves follow evictions": rule(
        "-r, s x 0", "s x 0", "slot 0", running=[spot_job("r", "x", 0), mover("s", "y", 0)]
    ),
    "a gang is evicted whole": rule(
        "-r, -s",
        "-r",
        "min_placed",
        running=[spot_job("r", "x", 0, group="g"), spot_job("s", "y", 0, group="g")],
        groups=[{"id": "g", "min_placed": 2}],
    ),
    "an eviction binds only the size": rule(
        "-r",
        "-r, -s",
        "min_placed",
        **RACKS,
        running=[
            spot_job(*spot, group="g") for spot in (("r", "x", 0), ("s", "x", 1), ("t", "y", 0))
        ],
        groups=[{"id": "g", "min_placed": 2, "same_label": "rack"}],
    ),
    "gpu quota counts all slots": rule(
        "a x 0 1",
        "a x 0 1, b y 0",
        "holds 61 gpu_units",
        jobs=[job("a", 30, gpu_count=2, **Q), job("b", 1, **Q)],
        quotas=quota(gpu_units=60),
    ),
    **{
        f"{cap} quota counts running jobs": rule(
            "a x 0",
            "b x 0",
            f"holds 6 {cap}",
            jobs=[job("a", 10, **Q) | {cap: 2}, job("b", 10, **Q) | {cap: 3}],
            running=[mover("r", "y", 0, movable=False, **Q) | {cap: 3}],
            quotas=quota(**{cap: 5}),
        )
        for cap in ("cpu_units", "memory_units")
    },
    "quota of one gpu type": only_on_y(
        "allows 9", **TYPES, jobs=[job("a", 10, **Q)], quotas=quota(gpu_units=9, gpu_type="S")
    ),
    "each of a job's quotas": rule(
        "b x 0",
        "a x 0",
        "quota 'p'",
        jobs=[job("a", 10, quotas=["q", "p"]), job("b", 10, **Q)],
        quotas=[*quota(gpu_units=10), {"id": "p", "gpu_units": 9}],
    ),
    "an exceeded quota keeps what it has": rule(
        "r y 0",
        "a y 0",
        "allows 50",
        jobs=[job("a", 10, **Q)],
        running=[mover("r", "x", 0, **Q)],
        quotas=quota(gpu_units=50),
    ),
    "a quota binds though its sum falls": rule(
        "-r, -s, a y 0",
        "-r, a y 0",
        "allows 50",
        jobs=[job("a", 10, rank=1, **Q)],
        running=[spot_job("r", "x", 0, **Q), spot_job("s", "x", 1, **Q)],
        quotas=quota(gpu_units=50),
    ),
    "a move into a quota's gpu type": rule(
        "r y 1",
        "r x 0",
        "allows 9",
        **TYPES,
        running=[mover("r", "y", 0, **Q)],
        quotas=quota(gpu_units=9, gpu_type="S"),
    ),
    "quota of a resource": rule(
        "a x 0",
        "a x 0, b y 0",
        "nic",
        x=NIC,
        y=NIC,
        jobs=[job(id, 10, **NIC, **Q) for id in "ab"],
        quotas=quota(**NIC),
    ),
    "a parent's cap": rule(
        "a x 0",
        "a x 0, b x 0",
        "quota 'top'",
        jobs=[job("a", 10, **Q), job("b", 10, quotas=["top"])],
        quotas=[*quota(parent="top"), {"id": "top", "gpu_units": 19}],
    ),
    "an idle reserve is not lent": rule(
        "a x 0, b x 0",
        "c x 0",
        "reserved below it",
        jobs=[job("a", 20, **Q), job("b", 10, quotas=["top"]), job("c", 11, quotas=["top"])],
        quotas=[*quota(parent="top", reserved=20), {"id": "top", "gpu_units": 30}],
    ),
    "a reserve is had though the parent is over": rule(
        "a x 0",
        "b x 0",
        "quota 'top'",
        jobs=[job("a", 20, **Q), job("b", 21, **Q)],
        running=[mover("r", "y", 0, movable=False, quotas=["top"])],
        quotas=[*quota(parent="top", reserved=20), {"id": "top", "gpu_units": 30}],
    ),
    "only borrowed work is evicted": rule(
        "-r",
        "-r, -s",
        "guaranteed work",
        running=[spot_job("r", "x", 0, **Q), spot_job("s", "x", 1, **Q)],
        quotas=quota(guarantee=100),
    ),
    "a team's higher rank evicts its own": rule(
        "-r, a x 0",
        "-r, b x 0",
        "guaranteed work",
        jobs=[job("a", 10, rank=1, **Q), job("b", 10, **Q)],
        running=[spot_job("r", "x", 0, **Q)],
        quotas=quota(guarantee=200),
    ),
    "a gang that is partly borrowed goes whole": rule(
        "-r, -s",
        "-r, -s, -t",
        "guaranteed work",
        running=[
            spot_job("r", "x", 0, group="g", **Q),
            spot_job("s", "x", 1, group="g", **Q),
            spot_job("t", "y", 0, **Q),
        ],
        groups=[{"id": "g", "min_placed": 2}],
        quotas=quota(guarantee=200),
    ),
    "disruptions count moves and evictions": rule(
        "-r",
        "-r, s y 1",
        "disruptions is 1",
        running=[spot_job("r", "x", 0, **Q), mover("s", "y", 0, **Q)],
        quotas=quota(disruptions=1),
    ),
}
