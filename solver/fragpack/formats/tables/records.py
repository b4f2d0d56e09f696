"""The builder's records, with the keys that only tables give."""

from typing import Any

from fragpack.formats.builder import GroupFields, JobFields


class TableJob(JobFields):
    """A job or a service. Until its rows are joined, it is one of its shapes."""

    joined_shapes: list[dict[str, Any]] | None = None
    throughput: float | None = None
    # Only a running job has this.
    service: str | None = None
    # Only a service has these.
    demand: float | None = None
    survive: str | None = None

    def stated(self) -> dict[str, Any]:
        fields = super().stated()
        if self.joined_shapes:
            fields["shapes"] = fields.pop("joined_shapes")
            if not self.cpu_units:
                del fields["cpu_units"]  # Its shapes may state theirs.
        return fields


class TableGroup(GroupFields):
    spread: Any = None
    apart_labels: list[str] | None = None
