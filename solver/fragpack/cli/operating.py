"""An operator's commands: `explain`, `inspect`, `headroom`, `apply` and `defrag`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

import fragpack
from fragpack.cli import options
from fragpack.cli.options import argument, option
from fragpack.cli.outputs import Outputs, show_answer
from fragpack.cli.saving import instance_beside, save_all, say_which_instance

OptionalPlan = Annotated[
    str | None, argument("[PLAN]", "Look at the cluster as this plan leaves it.")
]


def explain(
    instance_path: options.InstancePath,
    plan_path: options.PlanPath,
    job: Annotated[str, argument("JOB", "The id of a job, a group, a service or a quota.")],
    jobs_path: options.JobsOption = None,
    top: Annotated[int, option("N", "How many spots to list.", min=0)] = 5,
    as_json: options.Json = False,
) -> None:
    """Say why a job is where it is, or nowhere.

    Shows how many machines each rule excludes, and the best spots with their scores.
    """
    from fragpack.report.content.choices import Chosen
    from fragpack.report.terminal.explanation import print_explanation

    instance = fragpack.load(instance_path, jobs_path)
    plan = options.plan_for(instance, plan_path)
    result = fragpack.explain(instance, plan, job, top=top)
    show_answer(
        lambda console: print_explanation(console, result, Chosen.of(instance, plan)),
        result.model_dump,
        as_json,
    )


def inspect(
    instance_path: options.InstancePath,
    plan_path: OptionalPlan = None,
    jobs_path: options.JobsOption = None,
    top: Annotated[int, option("N", "How many machines to list.", min=0)] = 10,
    as_json: options.Json = False,
) -> None:
    """Show where free GPU is lost, by GPU type, machine and cause."""
    from fragpack.report.terminal.capacity import print_inspection

    instance = fragpack.load(instance_path, jobs_path)
    plan = None if plan_path is None else options.plan_for(instance, plan_path)
    result = fragpack.inspect(instance, plan)
    show_answer(lambda console: print_inspection(console, result, top), result.model_dump, as_json)


def headroom(
    instance_path: options.InstancePath,
    plan_path: OptionalPlan = None,
    jobs_path: options.JobsOption = None,
    like: Annotated[str | None, option("JOB", "Start from this job's shape.")] = None,
    gpus: Annotated[str | None, option("N", "Whole GPUs, or a share of one such as 0.5.")] = None,
    cpus: Annotated[str | None, option("CORES", "Such as 8 or 500m.")] = None,
    memory: Annotated[str | None, option("SIZE", "Such as 64Gi.")] = None,
    gpu_memory: Annotated[str | None, option("SIZE", "Taken from each card.")] = None,
    min_gpu_memory: Annotated[str | None, option("SIZE", "That each card must have.")] = None,
    profile: Annotated[
        str | None, option("NAME", "An instance of a cut card, such as 3g.40gb.")
    ] = None,
    gpu_count: Annotated[int | None, option("N", "GPUs; whole ones, without --gpu-units.")] = None,
    gpu_units: Annotated[int | None, option("UNITS", "Taken from each GPU.")] = None,
    gpu_type: Annotated[
        list[str] | None, option("TYPE", "An accepted GPU type; repeatable.")
    ] = None,
    cpu_units: Annotated[int | None, option("UNITS", "CPU.")] = None,
    memory_units: Annotated[int | None, option("UNITS", "Memory.")] = None,
    resource: Annotated[
        list[str] | None, option("NAME=UNITS", "Another resource; repeatable.")
    ] = None,
    selector: Annotated[
        list[str] | None, option("LABEL=VALUE", "A label to match; repeatable.")
    ] = None,
    tolerate: Annotated[
        list[str] | None, option("TAINT", "A taint to tolerate; repeatable.")
    ] = None,
    machine_count: Annotated[
        int | None, option("N", "Machines that it spans, with all this on each.")
    ] = None,
    same_label: Annotated[
        str | None, option("LABEL", "Keep its machines within one value.")
    ] = None,
    segment: Annotated[str | None, option("LABEL=SIZE", "Take machines in whole segments.")] = None,
    quota: Annotated[list[str] | None, option("ID", "Count within this quota; repeatable.")] = None,
    units: options.Units = None,
    as_json: options.Json = False,
) -> None:
    """Count how many more jobs fit.

    For the shape that the options describe, or else for each workload type.
    """
    from fragpack.report.terminal.capacity import print_headroom

    fields: dict[str, Any] = {
        "profile": profile,
        "gpu_count": gpu_count,
        "gpu_units": gpu_units,
        "gpu_type": gpu_type or None,
        "cpu_units": cpu_units,
        "memory_units": memory_units,
        "resources": dict(map(_name_and_value, resource)) if resource else None,
        "selector": _selector(selector) if selector else None,
        "tolerations": tolerate or None,
        "machine_count": machine_count,
        "same_label": same_label,
        "quotas": quota or None,
    }
    if segment:
        label, size = _name_and_value(segment)
        fields["segment"] = {"label": label, "size": size}
    amounts = {
        "gpus": gpus,
        "cpus": cpus,
        "memory": memory,
        "gpu_memory": gpu_memory,
        "min_gpu_memory": min_gpu_memory,
    }
    instance = options.load_with_units(instance_path, jobs_path, units)
    plan = None if plan_path is None else options.plan_for(instance, plan_path)
    answers = fragpack.headroom(instance, _shape(instance, like, fields, amounts), plan)
    rows = [answer.model_dump() for answer in answers]
    noun = "replica" if any(service.id == like for service in instance.services) else "job"
    show_answer(
        lambda console: print_headroom(console, answers, instance.units, noun),
        lambda: rows,
        as_json,
    )


def apply(
    instance_path: options.InstancePath,
    plan_path: options.PlanPath,
    output: options.InstanceOutput = "-",
    jobs_path: options.JobsOption = None,
    now: Annotated[
        str | None,
        option("TIME", "The new time: 600, 10m or a date. On a clock of dates, 10m is added."),
    ] = None,
    add: Annotated[
        str | None, option("JOBS", "New jobs or services, as a table, JSON or YAML.")
    ] = None,
    finished: Annotated[
        list[str] | None, option("JOB", "A job, a gang or a service that has ended; repeatable.")
    ] = None,
    failed: Annotated[
        list[str] | None,
        option("MACHINE[:SLOT]", "A machine or a card whose jobs must wait again; repeatable."),
    ] = None,
    repaired: Annotated[
        list[str] | None, option("MACHINE[:SLOT]", "One that is back; repeatable.")
    ] = None,
    units: options.Units = None,
    column: options.Columns = None,
    ranks: options.Ranks = None,
    split: options.Split = False,
    allow_moves: Annotated[
        bool, Option("--allow-moves", help="Accept the moves of `defrag` on the instance it read.")
    ] = False,
    drop_finished: Annotated[
        bool, Option("--drop-finished", help="Drop the jobs that have ended by then.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write the instance as it stands after a plan.

    Placed jobs are running, and unplaced and evicted ones are pending, for the next batch.
    """
    from fragpack.formats.files import is_standard_output
    from fragpack.report.terminal.console import open_console, plain, print_json

    instance = options.load_with_units(instance_path, jobs_path, units)
    plan = fragpack.load_plan(plan_path) if allow_moves else options.plan_for(instance, plan_path)
    after = fragpack.apply(
        instance,
        plan,
        now=now,
        jobs=() if add is None else Path(add),
        columns=options.header_meanings(column),
        ranks=ranks,
        split=split,
        finished=finished or (),
        failed=failed or (),
        repaired=repaired or (),
        allow_moves=allow_moves,
        drop_finished=drop_finished,
    )
    fragpack.save(after, output)
    if is_standard_output(output):
        return
    running, pending = len(after.running), len(after.jobs)
    if as_json:
        print_json({"running": running, "pending": pending, "now": after.now})
    else:
        open_console().print(plain(f"Wrote {output}: {running:,} running, {pending:,} pending"))


def _shape(
    instance: "fragpack.Instance", like: str | None, fields: dict[str, Any], amounts: dict[str, Any]
) -> "fragpack.Job | None":
    from fragpack.operating.capacity import shape_of

    given = {name: value for name, value in fields.items() if value is not None}
    cells = {name: value for name, value in amounts.items() if value is not None}
    return shape_of(instance, like, given, cells) if given or cells or like is not None else None


def _selector(texts: list[str]) -> dict[str, list[str]]:
    """A label that is given twice accepts either value."""
    selector: dict[str, list[str]] = {}
    for label, value in map(_name_and_value, texts):
        selector.setdefault(label, []).append(value)
    return selector


def _name_and_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise BadParameter(f"expected NAME=VALUE, not {text!r}")
    return name, value


def defrag(
    instance_path: options.InstancePath,
    jobs_path: options.JobsPath = None,
    max_moves: Annotated[
        str | None,
        option(
            "N,N",
            "A move budget, or several to compare; the plan is that of the largest.  "
            "[default: the instance's max_moves, or no limit]",
        ),
    ] = None,
    pin: Annotated[
        list[str] | None, option("GLOB", "Running jobs that must stay; repeatable.")
    ] = None,
    drain: Annotated[
        list[str] | None,
        option(
            "MACHINE",
            "A machine, or a pattern of machines, to empty; repeatable. Without "
            "--max-moves, nothing moves but what that takes.",
        ),
    ] = None,
    admit: Annotated[
        list[str] | None,
        option("JOB...", "Pending jobs, groups or patterns to place, by the cheapest moves."),
    ] = None,
    free_machines: Annotated[
        int | None, option("N", "Leave N fewer machines in use, by the cheapest moves.")
    ] = None,
    any_gpu_type: Annotated[
        bool, Option("--any-gpu-type", help="Let a job that names no GPU type move to another.")
    ] = False,
    output: options.PlanOutput = None,
    save_instance: options.SavedInstance = None,
    method: Annotated[str, option("METHOD", "auto or cpsat.", "--method", "-m")] = "auto",
    time_limit: options.TimeLimit = options.DEFAULT_TIME_LIMIT,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    work_limit: options.WorkLimit = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Move running jobs to admit others, or free or drain machines.

    Says what the moves buy against the best plan without any. Every running job may move, but
    those that --pin matches or that state "movable": false.
    """
    started = time.monotonic()
    from fragpack.report.terminal.console import live_progress
    from fragpack.report.terminal.defrag import print_defragmentation

    budgets = None if max_moves is None else _budgets(max_moves)
    instance_file = save_instance or instance_beside(output, "defrag")
    inputs = (instance_path, jobs_path)
    outputs = Outputs(output, instance_file, inputs=inputs, report=report, as_json=as_json)
    instance = fragpack.load(instance_path, jobs_path)
    with live_progress() as show:
        result = fragpack.defrag(
            instance,
            budgets,
            pin=pin or (),
            drain=drain or (),
            admit=admit or (),
            free_machines=free_machines,
            any_gpu_type=any_gpu_type,
            method=method,
            # Saving and printing take about as long as starting and loading did.
            time_limit=options.time_left(time_limit, 2 * (time.monotonic() - started)),
            seed=seed,
            workers=workers,
            work_limit=work_limit,
            on_progress=show,
        )
    save_all((result.plan, output), (result.instance, instance_file))
    for outcome in (result.without_moves, *result.outcomes):
        options.warn(outcome.plan.warnings)
    if result.interrupted:
        options.warn(["interrupted, so moves that pay may be missing"])
    outputs.show(
        lambda console: print_defragmentation(console, result),
        json=result.model_dump,
        page=[result],
        title=options.title_of(jobs_path or instance_path),
    )
    last = result.outcomes[-1]
    causes = [*last.blockers, *(last.goal.obstacles if last.goal else ()), *last.plan.unplaced[:1]]
    if result.interrupted and any(cause.reason == "stopped" for cause in causes):
        raise KeyboardInterrupt
    if output is not None and result.plan.moves:
        say_which_instance(output, instance_file)


def _budgets(text: str) -> list[int]:
    try:
        return [int(item) for item in options.comma_list(text)]
    except ValueError:
        cause = f"expected whole numbers with commas between, such as 5,20, not {text!r}"
        raise BadParameter(cause, param_hint="--max-moves") from None
