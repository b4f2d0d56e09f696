"""`fragpack import kubernetes`."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Argument, Option, Typer

from fragpack.cli import options
from fragpack.cli.outputs import require_outputs


def register(importers: Typer) -> None:
    importers.command("kubernetes")(import_dumps)


@contextmanager
def _without_collection() -> Iterator[None]:
    """An import keeps nearly all that it makes, so looking for garbage only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Or the next allocation would start the search that was saved.
        gc.enable()


@_without_collection()
def import_dumps(
    dumps: Annotated[
        list[str],
        Argument(metavar="DUMP...", help="JSON or YAML: dumps and manifests; - is standard input."),
    ],
    output: options.InstanceOutput = "-",
    strict: Annotated[
        bool, Option("--strict", help="Fail on a rule that is not modelled.")
    ] = False,
    daemons_as_overhead: Annotated[
        bool,
        Option(
            "--daemons-as-overhead",
            help="Take DaemonSet and static pods off their node's capacity, so nodes can be idle.",
        ),
    ] = False,
    evict: Annotated[
        bool, Option("--evict", help="Let a plan evict pods, as their priorities and queues allow.")
    ] = False,
    plan_withheld: Annotated[
        bool,
        Option(
            "--plan-withheld",
            help="For what-if work: plan for pods as if they had no rules that are not modelled.",
        ),
    ] = False,
    allow_restarts: Annotated[
        bool,
        Option(
            "--allow-restarts",
            help="Let a plan move pods whose loss fails their Job or restarts their group.",
        ),
    ] = False,
    hami_resource: Annotated[
        str, Option("--hami-resource", metavar="NAME", help="The name of HAMi's GPU resource.")
    ] = "nvidia.com/gpu",
    recut: Annotated[
        bool,
        Option("--recut", help="Let a plan choose the MIG layout of nodes with no GPU pod."),
    ] = False,
    harmless: Annotated[
        list[str] | None,
        Option(
            "--harmless",
            metavar="KEY",
            help="A label or annotation that restricts nothing, or a glob. May be repeated.",
        ),
    ] = None,
) -> None:
    """Read the output of `kubectl get nodes,pods,... -A -o json`, and manifests.

    Nodes become machines, bound pods running jobs, and pending pods, queued work and manifests
    the batch. A pod with a rule that is not modelled is withheld from every plan.
    """
    from fragpack.formats.kubernetes import import_kubernetes
    from fragpack.formats.native import save

    require_outputs(output, inputs=dumps)
    instance = import_kubernetes(
        *dumps,
        strict=strict,
        daemons_as_overhead=daemons_as_overhead,
        evict=evict,
        plan_withheld=plan_withheld,
        allow_restarts=allow_restarts,
        hami_resource=hami_resource,
        recut=recut,
        harmless=harmless or (),
    )
    save(instance, output)
    counts = {
        "machines": len(instance.machines),
        "GPUs": sum(len(machine.gpu_slots) for machine in instance.machines),
        "running jobs": len(instance.running),
        "jobs to place": len(instance.jobs),
    }
    if withheld := sum(bool(job.withheld) for job in (*instance.jobs, *instance.running)):
        counts["withheld"] = withheld
    print(", ".join(f"{name}: {count:,}" for name, count in counts.items()), file=sys.stderr)
