"""An operator's questions: `explain`, `inspect`, `headroom` and `apply`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from fragpack.cli import options

if TYPE_CHECKING:
    from fragpack.model import Instance, Job

OptionalPlan = Annotated[
    str | None,
    typer.Argument(metavar="[PLAN]", help="Look at the cluster as this plan leaves it."),
]


def explain(
    instance_path: options.InstancePath,
    plan_path: options.PlanPath,
    job: Annotated[str, typer.Argument(metavar="JOB", help="The id of a job or of a group.")],
    jobs_path: options.JobsOption = None,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many spots to list.")] = 5,
    as_json: options.Json = False,
) -> None:
    """Say why a job is where it is, or nowhere.

    Shows how many machines each rule excludes, and the best spots with their scores.
    """
    from fragpack.formats.native import load
    from fragpack.operating import explanation
    from fragpack.report.terminal.console import open_console, print_json
    from fragpack.report.terminal.explanation import print_explanation

    instance = load(instance_path, jobs_path)
    result = explanation.explain(instance, options.plan_for(instance, plan_path), job, top=top)
    if as_json:
        print_json(result.model_dump())
    else:
        print_explanation(open_console(), result)


def inspect(
    instance_path: options.InstancePath,
    plan_path: OptionalPlan = None,
    jobs_path: options.JobsOption = None,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many machines to list.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Show where free GPU is lost, by GPU type, machine and cause."""
    from fragpack.formats.native import load
    from fragpack.operating import inspection
    from fragpack.report.terminal.console import open_console, print_json
    from fragpack.report.terminal.inspection import print_inspection

    instance = load(instance_path, jobs_path)
    plan = None if plan_path is None else options.plan_for(instance, plan_path)
    result = inspection.inspect(instance, plan)
    if as_json:
        print_json(result.model_dump())
    else:
        print_inspection(open_console(), result, top)


def headroom(
    instance_path: options.InstancePath,
    plan_path: OptionalPlan = None,
    jobs_path: options.JobsOption = None,
    like: Annotated[
        str | None, typer.Option(metavar="JOB", help="Start from this job's shape.")
    ] = None,
    gpu_count: Annotated[
        int | None, typer.Option(metavar="N", help="GPUs; whole ones, without --gpu-units.")
    ] = None,
    gpu_units: Annotated[
        int | None, typer.Option(metavar="UNITS", help="Taken from each GPU.")
    ] = None,
    gpu_type: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="An accepted GPU type; repeatable.")
    ] = None,
    cpu_units: Annotated[int | None, typer.Option(metavar="UNITS", help="CPU.")] = None,
    memory_units: Annotated[int | None, typer.Option(metavar="UNITS", help="Memory.")] = None,
    resource: Annotated[
        list[str] | None, typer.Option(metavar="NAME=UNITS", help="Another resource; repeatable.")
    ] = None,
    selector: Annotated[
        list[str] | None, typer.Option(metavar="LABEL=VALUE", help="A label to match; repeatable.")
    ] = None,
    tolerate: Annotated[
        list[str] | None, typer.Option(metavar="TAINT", help="A taint to tolerate; repeatable.")
    ] = None,
    machine_count: Annotated[
        int | None, typer.Option(metavar="N", help="Machines that it spans, with all this on each.")
    ] = None,
    same_label: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Keep its machines within one value.")
    ] = None,
    segment: Annotated[
        str | None, typer.Option(metavar="LABEL=SIZE", help="Take machines in whole segments.")
    ] = None,
    quota: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Count within this quota; repeatable.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Count how many more jobs fit.

    For the shape that the options describe, in the instance's units, or else for each workload
    type.
    """
    from fragpack.formats.native import load
    from fragpack.operating import capacity
    from fragpack.report.terminal.console import open_console, print_json
    from fragpack.report.terminal.headroom import print_headroom

    fields: dict[str, Any] = {
        "gpu_count": gpu_count,
        "gpu_units": gpu_units,
        "gpu_type": gpu_type or None,
        "cpu_units": cpu_units,
        "memory_units": memory_units,
        "resources": {name: values[-1] for name, values in _pairs(resource).items()} or None,
        "selector": _pairs(selector) or None,
        "tolerations": tolerate or None,
        "machine_count": machine_count,
        "same_label": same_label,
        "quotas": quota or None,
    }
    for label, sizes in _pairs([segment] if segment else None).items():
        fields["segment"] = {"label": label, "size": sizes[0]}
    instance = load(instance_path, jobs_path)
    plan = None if plan_path is None else options.plan_for(instance, plan_path)
    answers = capacity.headroom(instance, _shape(instance, like, fields), plan)
    if as_json:
        print_json([answer.model_dump() for answer in answers])
    else:
        print_headroom(open_console(), answers)


def apply(
    instance_path: options.InstancePath,
    plan_path: options.PlanPath,
    output: options.InstanceOutput = "-",
    jobs_path: options.JobsOption = None,
    now: Annotated[
        float | None, typer.Option(metavar="TIME", help="Advance the clock to this time.")
    ] = None,
    add: Annotated[
        str | None, typer.Option(metavar="JOBS", help="New jobs, to join those still pending.")
    ] = None,
    allow_moves: Annotated[
        bool,
        typer.Option("--allow-moves", help="Accept the moves of `defrag` on the instance it read."),
    ] = False,
    drop_finished: Annotated[
        bool, typer.Option("--drop-finished", help="Drop the jobs that have ended by then.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write the instance as it stands after a plan.

    Placed jobs are running, and unplaced and evicted ones are pending, for the next batch.
    """
    from fragpack.formats.files import is_standard_output
    from fragpack.formats.native import Batch, load, load_batch, load_plan, save
    from fragpack.operating import chaining
    from fragpack.report.terminal.console import open_console, plain, print_json

    instance = load(instance_path, jobs_path)
    plan = load_plan(plan_path) if allow_moves else options.plan_for(instance, plan_path)
    new = Batch(jobs=[]) if add is None else load_batch(add)
    after = chaining.apply(
        instance,
        plan,
        now=now,
        jobs=new.jobs,
        groups=new.groups,
        allow_moves=allow_moves,
        drop_finished=drop_finished,
    )
    save(after, output)
    if is_standard_output(output):
        return
    running, pending = len(after.running), len(after.jobs)
    if as_json:
        print_json({"running": running, "pending": pending, "now": after.now})
    else:
        open_console().print(plain(f"Wrote {output}: {running:,} running, {pending:,} pending"))


def _shape(instance: "Instance", like: str | None, fields: dict[str, Any]) -> "Job | None":
    from fragpack.operating.capacity import shape_of

    given = {name: value for name, value in fields.items() if value is not None}
    return shape_of(instance, like, given) if given or like is not None else None


def _pairs(texts: list[str] | None) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not name or not equals:
            raise typer.BadParameter(f"expected NAME=VALUE, not {text!r}")
        pairs.setdefault(name, []).append(value)
    return pairs
