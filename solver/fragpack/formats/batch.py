"""Reading a file of jobs by itself, to add to an instance that is already loaded."""

from pydantic import Field

from fragpack.formats.files import StrPath
from fragpack.formats.native import read_native
from fragpack.formats.validation import validate
from fragpack.model import Group, Job
from fragpack.model.fields import Record


class Batch(Record):
    """New jobs, and the new groups that they name."""

    jobs: list[Job]
    groups: list[Group] = Field(default_factory=list)


def load_batch(path: StrPath) -> Batch:
    """Read a list of jobs, or an object with `jobs` and `groups`, as JSON or YAML."""
    file = read_native(path)
    return validate(Batch, file.data, file.source)
