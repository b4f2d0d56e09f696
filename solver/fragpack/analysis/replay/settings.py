"""How a replay is to be run."""

from typing import Annotated, Literal

from pydantic import Field

from fragpack.model.fields import Record

DEFAULT_BATCH_TIME_LIMIT = 1.0

_Period = Annotated[float, Field(gt=0)]


class ReplaySettings(Record):
    """The settings of `fragpack.replay` that say how jobs come and go."""

    mode: Literal["fill", "timed"] = "fill"
    batch_size: Annotated[int, Field(ge=1)] | None = None
    batch_window: _Period | None = None
    shuffle: bool = False
    load: Annotated[float, Field(gt=0, le=100)] | None = None
    learn_from: Annotated[float, Field(gt=0, le=1)] | None = None
    defrag_every: _Period | None = None
    defrag_moves: Annotated[int, Field(ge=0)] | None = None

    def conflict(self) -> str | None:
        """Say which settings do not go together, if any."""
        timed, windowed = self.mode == "timed", self.batch_window is not None
        if windowed and self.batch_size is not None:
            return "give a batch size or a batch window, not both"
        if (self.shuffle or self.load) and (timed or windowed):
            return "shuffle and load ignore arrival times: use fill mode and a batch size"
        if (self.defrag_every is None) != (self.defrag_moves is None):
            return "defragmenting takes both a period and a number of moves"
        if self.defrag_every and not timed:
            return "defragmenting takes timed mode: in fill mode jobs stay where they are put"
        return None
