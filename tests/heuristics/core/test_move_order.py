"""A trial is legal only if all moves can still be made in their order."""

from fragpack import Instance
from fragpack.engine.compiling import compile_instance
from fragpack_heuristics.core import State
from small_cases import job, machine


def test_an_evicted_job_cannot_move_after_another_has_moved_into_its_room():
    running = [
        job("evicted", 100, machine="m-0", slots=[0], movable=True, preemptible=True),
        job("mover", 100, machine="m-1", slots=[0], movable=True),
    ]
    instance = Instance(machines=[machine("m", [100], count=3)], jobs=[], running=running)
    state = State(compile_instance(instance))
    state.lift(0)
    state.lift(1)
    assert state.put_at(1, 0, [0])
    state.take_last_turn(1)
    assert state.legal()
    state.commit()
    assert state.put_at(0, 2, [0])
    state.take_last_turn(0)
    assert not state.legal()
