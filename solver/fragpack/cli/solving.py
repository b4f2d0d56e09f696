"""The commands that make and judge plans: `solve`, `check`, `compare` and `report`."""

import time
from typing import Annotated

from typer import BadParameter, Context, Exit

import fragpack
from fragpack.cli import options
from fragpack.cli.options import argument, option, output_option, time_limit_option
from fragpack.cli.outputs import Outputs, require_outputs, show_answer
from fragpack.cli.saving import DefaultFile, save_all, write_output


def solve(
    instance_path: options.InstancePath,
    jobs_path: options.JobsPath = None,
    output: options.PlanOutput = None,
    method: options.Method = "auto",
    time_limit: options.TimeLimit = options.DEFAULT_TIME_LIMIT,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    gap_limit: Annotated[
        float, option("SHARE", "Stop at this gap: 0.01 is 1% of the total.")
    ] = 0.0,
    work_limit: options.WorkLimit = None,
    future_load: options.FutureLoad = None,
    start: Annotated[str | None, option("PLAN", "A legal plan to improve on.")] = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Place a batch of jobs on a cluster.

    Prints a summary; with `-o -` that goes to standard error. Ctrl-C ends the search and keeps
    the best plan so far. A report is drawn after the time limit.
    """
    started = time.monotonic()
    from fragpack.engine.run import Run
    from fragpack.engine.solving.solve import solve_in
    from fragpack.model.options import checked_options
    from fragpack.operating.summary import summarize
    from fragpack.report.terminal.console import live_progress
    from fragpack.report.terminal.plans import print_plan

    settings = checked_options(
        method=method,
        time_limit=time_limit,
        seed=seed,
        workers=workers,
        gap_limit=gap_limit,
        work_limit=work_limit,
        future_load=future_load,
    )
    outputs = Outputs(output, inputs=(instance_path, jobs_path), report=report, as_json=as_json)
    settings.warn_if_ignored()
    run = Run(settings, started=started)
    with run.preparing(run.parameters.finishing.saving):
        instance = fragpack.load(instance_path, jobs_path)
    start_plan = None if start is None else fragpack.load_plan(start)
    with live_progress() as show:
        plan, cluster = solve_in(run, instance, start_plan, show)
    save_all((plan, output))
    options.warn(plan.warnings)
    summary = summarize(cluster.instance, plan, cluster)
    outputs.show(
        lambda console: print_plan(console, instance, plan, summary),
        json=summary.model_dump,
        page=[instance, plan],
        title=options.title_of(jobs_path or instance_path),
    )


def check(
    instance_path: options.InstancePath,
    paths: Annotated[
        list[str],
        argument(
            "[JOBS] PLAN", "The plan; before it the batch, if INSTANCE holds only the cluster."
        ),
    ],
    jobs_path: options.JobsOption = None,
    as_json: options.Json = False,
) -> None:
    """Check a plan's rules and recompute its figures.

    Exits with 1 if the plan breaks a rule or states a false figure.
    """
    from fragpack.report.terminal.plans import print_verdict

    *batches, plan_path = paths
    if jobs_path is not None:
        batches.append(jobs_path)
    if len(batches) > 1:
        raise BadParameter("give one plan, and at most one file of jobs")
    instance = fragpack.load(instance_path, *batches)
    plan = fragpack.load_plan(plan_path)
    verdict = fragpack.check(instance, plan)
    figures = {"ok": bool(verdict), "feasible": verdict.feasible} | verdict.model_dump()
    show_answer(
        lambda console: print_verdict(console, instance, plan, verdict), lambda: figures, as_json
    )
    if not verdict:
        raise Exit(1)


def compare(
    paths: Annotated[list[str], argument("INSTANCE...", "Instances, as JSON or YAML.")],
    methods: options.Methods = "first-fit,best-fit,greedy,auto",
    time_limit: Annotated[
        float, time_limit_option("Time for each method on each instance.")
    ] = options.DEFAULT_TIME_LIMIT,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    work_limit: options.WorkLimit = None,
    jobs_path: options.JobsOption = None,
    as_json: options.Json = False,
    as_csv: options.Csv = False,
    report: options.Report = None,
) -> None:
    """Run several methods and show them side by side.

    Each gap is the distance from the best bound that any of the methods proved.
    """
    from fragpack.formats.csv_output import csv_text
    from fragpack.report.terminal.console import live_progress
    from fragpack.report.terminal.plans import print_comparison

    outputs = Outputs(inputs=(*paths, jobs_path), report=report, as_json=as_json, as_csv=as_csv)
    instances = {
        name: fragpack.load(path, jobs_path) for name, path in options.by_title(paths).items()
    }
    with live_progress() as show:
        comparison = fragpack.compare(
            instances,
            options.comma_list(methods),
            time_limit,
            seed=seed,
            workers=workers,
            work_limit=work_limit,
            on_progress=lambda name, method, progress: show(progress, f"{name}, {method}"),
        )
    for name, plans in comparison.plans.items():
        for method, plan in plans.items():
            options.warn([f"{name}, {method}: {warning}" for warning in plan.warnings])
    outputs.show(
        lambda console: print_comparison(console, comparison),
        json=lambda: [row.model_dump() for row in comparison.rows],
        csv=lambda: csv_text(row.flat() for row in comparison.rows),
        page=[comparison],
    )
    if comparison.rows[-1].stop_reason == "interrupted":
        raise KeyboardInterrupt  # A script must not take part of a table for the whole.


def report(
    context: Context,
    instance_path: options.InstancePath,
    plan_paths: Annotated[
        list[str], argument("PLAN...", "Plans for the instance; the best one leads.")
    ],
    output: Annotated[
        str, output_option("HTML", "Write the page here; - is standard output.")
    ] = "report.html",
    jobs_path: options.JobsOption = None,
    title: Annotated[
        str | None, option("TEXT", "The page's heading.  [default: the instance's name]")
    ] = None,
) -> None:
    """Draw the cluster and its plans as one self-contained page."""

    source = context.get_parameter_source("output")
    unnamed = source is not None and source.name == "DEFAULT"
    page = DefaultFile(output, "report", "-o") if unnamed else output
    require_outputs(page, inputs=(instance_path, jobs_path, *plan_paths))
    instance = fragpack.load(instance_path, jobs_path)
    paths = options.by_title(plan_paths)
    plans = {name: options.plan_for(instance, path) for name, path in paths.items()}
    title = title or options.title_of(jobs_path or instance_path)
    write_output(page, lambda path: fragpack.write_report(path, instance, plans, title=title))
