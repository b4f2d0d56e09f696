# The core's modules as one extension, so that calls between them can be inlined.
# The names up to the includes are those of native.py, as C sees them.

from libc.math cimport INFINITY, fabs, floor, log, sqrt
from libc.stdint cimport int16_t, int64_t, uint8_t, uint64_t

ctypedef void Void
ctypedef bint Bool
ctypedef int64_t Int
ctypedef uint64_t Word
ctypedef double Float
ctypedef uint8_t[::1] BoolArray
ctypedef int64_t[::1] IntArray
ctypedef int64_t[:, ::1] IntTable
ctypedef double[::1] FloatArray
ctypedef double[:, ::1] FloatTable
ctypedef int16_t[::1] SlotArray
ctypedef int16_t[:, ::1] SlotTable
ctypedef const uint8_t[::1] FrozenBoolArray
ctypedef const uint8_t[:, ::1] FrozenBoolTable
ctypedef const int64_t[::1] FrozenIntArray
ctypedef const int64_t[:, ::1] FrozenIntTable
ctypedef const double[::1] FrozenFloatArray

cdef enum:
    NONE = -1

# setup.py defines it, so that the fast build drops each check as it is compiled.
cdef extern from *:
    const bint CHECKED "FRAGPACK_CHECKED"

include "randomness.py"
include "fragmentation.py"
include "slices.py"
include "rooms.py"
include "containers.py"
include "counters.py"
include "limits.py"
include "guarantees.py"
include "supplies.py"
include "state.py"
include "audit.py"
include "move_order.py"
include "obstacles.py"
include "tournaments.py"
include "ranking.py"
include "victims.py"
include "preemption.py"
include "calendars.py"
include "vacancies.py"
include "idleness.py"
include "draws.py"
include "insertion.py"
include "operators.py"
include "metropolis.py"
include "overflow.py"
include "parcels.py"
include "squeeze.py"
include "columns.py"
include "simplex.py"
include "pricing.py"
include "frontiers.py"
include "load_tables.py"
include "load_knapsack.py"
