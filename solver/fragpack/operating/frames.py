"""The jobs that run and those that wait, as data frames for the next round of a pipeline."""

from typing import TYPE_CHECKING

from fragpack.formats.job_table import job_frame
from fragpack.model import Instance, Plan
from fragpack.operating.chaining import apply

if TYPE_CHECKING:
    import pandas


def running_frame(instance: Instance, plan: Plan | None = None) -> "pandas.DataFrame":
    """Every job that runs after the plan, as `from_records` takes its `running`. Needs pandas.

    Amounts are in cores, GiB, GPUs and hours where the instance has `units`. `job` and `machine`
    are numbers if they were given as numbers, and `submission` is the id of the job's own row.
    """
    after = apply(instance, plan)
    return job_frame(after, after.running, running=True)


def waiting_frame(instance: Instance, plan: Plan | None = None) -> "pandas.DataFrame":
    """As `running_frame`, for the jobs that still wait, which keep their arrivals."""
    after = apply(instance, plan)
    return job_frame(after, after.jobs, running=False)
