"""From an instance to arrays, so that no search knows about any rule singly."""

from fragpack.engine.compiling.expansion import expanded
from fragpack.engine.compiling.problem import (
    ColumnNames,
    changeable_jobs,
    compile_for_fragmentation,
    compile_instance,
    extra_resources,
    with_bare_machines,
    with_every_job_changeable,
    with_unweighted_estimate,
)

__all__ = [
    "ColumnNames",
    "changeable_jobs",
    "compile_for_fragmentation",
    "compile_instance",
    "expanded",
    "extra_resources",
    "with_bare_machines",
    "with_every_job_changeable",
    "with_unweighted_estimate",
]
