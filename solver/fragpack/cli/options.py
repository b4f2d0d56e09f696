"""Arguments and options that several commands share.

Paths are text, because `-` stands for standard input or output and the readers explain a missing
file. Values are checked by the library, so that both ways in give the same message.
"""

import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Context, Option

import fragpack

# Repeated from the model, which takes too long to import for `--help`. A test keeps them equal.
METHODS = (
    *("auto", "greedy", "cpsat", "lookahead", "first-fit", "best-fit", "dot-product", "random"),
    *("horizon", "easy", "slurm", "shortest-first"),
)
DEFAULT_TIME_LIMIT = 10.0
DEFAULT_BATCH_TIME_LIMIT = 1.0

INSTANCE_PATH = "fragpack.instance_path"

_OTHER_FORMATS = (".csv", ".tsv", ".xlsx", ".xls", ".html")


def native_name(path: str | None) -> str | None:
    """Refuse a name that promises another format than the JSON or YAML that would be written."""
    if path is not None and path.lower().endswith(_OTHER_FORMATS):
        raise BadParameter(
            "this is written as JSON or YAML, so end its name in .json or .yaml. "
            "`fragpack export` turns a plan into CSV, and `fragpack report` into HTML."
        )
    return path


def table_name(path: str | None) -> str | None:
    """Refuse to write text under the name of a workbook, which no spreadsheet would open."""
    if path is not None and path.lower().endswith((".xlsx", ".xls")):
        raise BadParameter("fragpack writes no workbooks; end the name in .csv, which Excel opens")
    return path


def argument(metavar: str, help: str) -> Any:
    return Argument(metavar=metavar, help=help)


def option(metavar: str, help: str, *flags: str, **settings: Any) -> Any:
    """An option that takes a value. Without `flags`, it is named after its parameter."""
    return Option(*flags, metavar=metavar, help=help, **settings)


def output_option(metavar: str, help: str, **settings: Any) -> Any:
    return option(metavar, help, "--output", "-o", **settings)


def method_option(remark: str = "") -> Any:
    return option("METHOD", f"One of {', '.join(METHODS)}.{remark}", "--method", "-m")


def time_limit_option(help: str) -> Any:
    return option("SECONDS", help, "--time-limit", "-t")


def _note_instance_path(context: Context, path: str) -> str:
    """For the errors that arise once the instance is read, and no longer knows its file."""
    context.meta[INSTANCE_PATH] = path
    return path


InstancePath = Annotated[
    str,
    Argument(
        metavar="INSTANCE",
        help="An instance, as JSON or YAML; - is standard input.",
        callback=_note_instance_path,
    ),
]
JobsPath = Annotated[
    str | None, argument("[JOBS]", "The batch, if INSTANCE holds only the cluster.")
]
JobsOption = Annotated[
    str | None, option("JOBS", "The batch, if INSTANCE holds only the cluster.", "--jobs")
]
PlanPath = Annotated[str, argument("PLAN", "A plan for the instance.")]
PlanOutput = Annotated[
    str | None,
    output_option("PLAN", "Write the plan here; - is standard output.", callback=native_name),
]
InstanceOutput = Annotated[
    str,
    output_option(
        "INSTANCE", "Write the instance here; - is standard output.", callback=native_name
    ),
]
SavedInstance = Annotated[
    str | None,
    option(
        "INSTANCE",
        "Write the instance for which the plan is legal here.  "
        "[default: beside the plan, as NAME.instance.json]",
        callback=native_name,
    ),
]
Method = Annotated[str, method_option()]
Methods = Annotated[str, option("M,M", f"Any of {', '.join(METHODS)}, with commas.")]
TimeLimit = Annotated[float, time_limit_option("Time for the whole command.")]
ProcessCount = Annotated[int | None, option("N", "Runs at a time.  [default: as the cores allow]")]
Dask = Annotated[str | None, option("ADDRESS", "Run on the Dask scheduler at this address.")]
WorkLimit = Annotated[
    float | None,
    option(
        "WORK", "Count work, in rough seconds, in place of time, so that the plan repeats exactly."
    ),
]
FutureLoad = Annotated[
    float | None,
    option(
        "SHARE",
        "For lookahead: GPU demand still to come after a batch, as a share of capacity.  "
        "[default: enough to fill the cluster]",
    ),
]
Units = Annotated[
    str | None,
    option(
        "KIND=UNIT,...",
        "What the instance's numbers mean, where it does not say; such as "
        "cpu=millicore,memory=MiB,gpu=0.001,time=second.",
    ),
]
Columns = Annotated[
    list[str] | None,
    option("HEADER=MEANING", "Such as RAM=memory_gib or Owner=ignore; repeatable.", "--column"),
]
Ranks = Annotated[
    str | None, option("NAME,NAME", "The names of ranks, from the highest down.", "--ranks")
]
Split = Annotated[
    bool,
    Option(
        "--split",
        help="Split a job's total GPUs or GPU memory over as many cards or machines as it takes.",
    ),
]
Seed = Annotated[int, option("N", "Seeds every random choice.")]
Workers = Annotated[
    int | None, option("N", "Threads to search on.  [default: one a core, up to 8]")
]
Json = Annotated[bool, Option("--json", help="Print JSON in place of tables.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV in place of tables.")]
Report = Annotated[str | None, option("HTML", "Also write a self-contained page of the results.")]


def comma_list(text: str) -> list[str]:
    """The distinct items of `a,b,c`, in order."""
    items = (part.strip() for part in text.split(","))
    return list(dict.fromkeys(item for item in items if item))


def header_meanings(texts: Iterable[str] | None) -> dict[str, str]:
    """The values of `--column`."""
    meanings = {}
    for text in texts or ():
        header, _, meaning = (part.strip() for part in text.rpartition("="))
        if not header or not meaning:
            raise BadParameter(f"expected HEADER=MEANING, not {text!r}", param_hint="--column")
        meanings[header] = meaning
    return meanings


def units_in(text: str | None) -> "fragpack.Units":
    """The value of `--units`."""
    from fragpack.formats.validation import validate

    pairs = [item.partition("=") for item in comma_list(text or "")]
    if not all(unit for _, _, unit in pairs):
        raise BadParameter(
            f"expected such as cpu=core,memory=GiB, not {text!r}", param_hint="--units"
        )
    return validate(fragpack.Units, {name.strip(): unit for name, _, unit in pairs}, "--units")


def load_with_units(path: str, jobs_path: str | None, units: str | None) -> "fragpack.Instance":
    stated, instance = units_in(units), fragpack.load(path, jobs_path)
    merged = instance.units.filled_from(stated)
    if stated.filled_from(instance.units) != merged:
        raise BadParameter(f"{path} states other units; correct them there", param_hint="--units")
    return instance if merged == instance.units else instance.replace(units=merged)


def plan_for(instance: "fragpack.Instance", path: str) -> "fragpack.Plan":
    """Read a plan, and say what to do if it looks like one that `defrag` made."""
    plan = fragpack.load_plan(path)
    fixed = {job.id for job in instance.running if not job.movable}
    for move in plan.moves:
        if move.job in fixed:
            raise fragpack.InputError(
                f"{path}: moves job {move.job!r}, which is not movable in this instance\n"
                "for a plan of `fragpack defrag`, give the instance that it saved beside the plan"
            )
    return plan


def dask_at(address: str | None) -> Any:
    """A context that gives the cluster, or None without an address."""
    if address is None:
        return nullcontext()
    from fragpack.simulation.sweep.dask import dask_cluster

    return dask_cluster(address)


def time_left(time_limit: float, spent: float) -> float:
    """A negative limit stays as it is, for the library to refuse."""
    return time_limit if time_limit < 0 else max(time_limit - spent, 0.0)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=2)


def title_of(path: str) -> str:
    """What results call a file."""
    return "standard input" if path == "-" else Path(path).stem


def by_title(paths: Iterable[str]) -> dict[str, str]:
    """Distinct files by their titles, or by their whole paths where two titles are the same."""
    distinct = dict.fromkeys(paths)
    titled = {title_of(path): path for path in distinct}
    return titled if len(titled) == len(distinct) else {path: path for path in distinct}
