"""The checked build holds each trial's predicted cost to one that is summed afresh."""

from typing import TYPE_CHECKING

import cython

if not cython.compiled:
    from fragpack_heuristics.core.native import NONE, Bool, Float, Int, Void, fabs

    if TYPE_CHECKING:
        from fragpack_heuristics.core.state import State
    else:
        State = object  # It imports this module, and Cython wants no quoted types.


@cython.cfunc
@cython.nogil
def begin_audit(state: State) -> Void:
    for level in range(state.levels_before.shape[0]):
        state.levels_before[level] = _value_afresh(state, level)


@cython.cfunc
@cython.nogil
def audit_delta(state: State, predicted: Float) -> Void:
    total: Int = state.levels_before.shape[0] - 1
    if state.trial_job_count and _is_off(state, total, predicted):
        _refute(total, predicted, _value_afresh(state, total) - state.levels_before[total])


@cython.cfunc
@cython.nogil
def audit_stage_delta(state: State, predicted: Float) -> Void:
    """The prediction is for the first stage that changes, and 0 if none does."""
    stages: Int = state.levels_before.shape[0] - 1
    for stage in range(stages if state.trial_job_count else 0):
        if not _is_off(state, stage, predicted):
            if predicted:
                return
        elif _is_off(state, stage, 0.0):
            _refute(stage, predicted, _value_afresh(state, stage) - state.levels_before[stage])
    if predicted:
        _refute(stages - 1, predicted, 0.0)


@cython.cfunc
@cython.nogil
def _is_off(state: State, level: Int, change: Float) -> Bool:
    """Whether the trial changes the level by anything else, rounding apart."""
    before: Float = state.levels_before[level]
    after: Float = _value_afresh(state, level)
    return fabs(after - before - change) > 1e-9 * (before + after)


@cython.cfunc
@cython.nogil
def _value_afresh(state: State, level: Int) -> Float:
    """A stage's value or, one past the last stage, the total. No cached cost is read."""
    is_total: Bool = level == state.levels_before.shape[0] - 1
    value: Float = state.scatter_cost * state.groups.scatter if is_total else 0.0
    for job in range(state.machine.shape[0]):
        if state.machine[job] != NONE:
            own = state.away[job] * state.move_cost[job] + state.preference[job]
            value += own if is_total else 0.0
        elif state.is_alternative[job]:
            continue
        elif is_total:
            value += state.penalty[job]
        elif state.stage[job] == level:
            value += state.stage_cost[job]
    for need in range(state.trial_needs.shape[0]):
        if is_total:
            value += state.supplies.unmet(need) * state.supplies.penalty[need]
        elif state.supplies.stage[need] == level:
            value += state.supplies.unmet(need) * state.supplies.stage_cost[need]
    for machine in range(state.rooms.machine_count if is_total else 0):
        # An overfull machine has no estimate.
        value += 0.0 if state.rooms.overfull(machine) else state.rooms.fragmentation(machine)
        value += state.activation[machine] if state.hosted[machine] else 0.0
    return value


@cython.cfunc
@cython.nogil
def _refute(level: Int, predicted: Float, real: Float) -> Void:
    with cython.gil:
        raise AssertionError(f"a trial was to add {predicted} at level {level}, but adds {real}")
