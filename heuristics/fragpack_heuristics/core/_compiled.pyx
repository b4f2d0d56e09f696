# The core's modules as one extension, so that calls between them can be inlined.
# The names up to the includes are those of native.py, as C sees them.

from libc.math cimport INFINITY, fabs, floor, log, sqrt
from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t

ctypedef void Void
ctypedef bint Bool
ctypedef int64_t Int
ctypedef uint64_t Word
ctypedef double Float
ctypedef uint8_t[::1] BoolArray
ctypedef uint8_t[:, ::1] BoolTable
ctypedef int64_t[::1] IntArray
ctypedef int64_t[:, ::1] IntTable
ctypedef double[::1] FloatArray
ctypedef double[:, ::1] FloatTable
ctypedef int8_t[::1] SlotArray
ctypedef int8_t[:, ::1] SlotTable

cdef enum:
    NONE = -1

include "randomness.py"
include "fragmentation.py"
include "rooms.py"
include "shortage.py"
include "containers.py"
include "counters.py"
include "state.py"
include "move_order.py"
include "ranking.py"
include "preemption.py"
include "calendars.py"
include "vacancies.py"
include "draws.py"
include "insertion.py"
include "operators.py"
include "metropolis.py"
include "columns.py"
include "simplex.py"
include "pricing.py"
include "frontiers.py"
include "load_tables.py"
include "load_knapsack.py"
