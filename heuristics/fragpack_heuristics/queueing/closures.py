"""Spans of time in which machines are spoken for."""

from dataclasses import dataclass

import numpy as np

from fragpack_heuristics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Closures:
    """A row for each. A span includes its beginning, but not its end."""

    machine: Ints
    begin: Floats
    end: Floats
    name: Ints
    tolerance: Ints
    """Per job, a number shared by those that tolerate the same names."""
    binds: Bools
    """[tolerance, name]"""

    def __len__(self) -> int:
        return len(self.machine)

    def closed(self, jobs: Ints, begin: float, end: float) -> Ints:
        """The machines that are closed to some of these jobs at any time of that span."""
        return self.machine[self._binding(jobs) & (self.begin < end) & (self.end > begin)]

    def put_off(self, jobs: Ints, ready: Floats, span: float) -> Floats:
        """Per machine, the end of a closure that jobs would meet from `ready`; or else `ready`."""
        begin, later = ready[self.machine], ready.copy()
        met = self._binding(jobs) & (self.begin < begin + span) & (self.end > begin)
        np.maximum.at(later, self.machine[met], self.end[met])
        return later

    def _binding(self, jobs: Ints) -> Bools:
        return np.asarray(self.binds[self.tolerance[jobs]].any(0))[self.name]
