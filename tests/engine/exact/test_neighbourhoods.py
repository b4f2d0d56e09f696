"""Neighbourhoods improve on greedy, keep every rule, and merge only where that is safe."""

import numpy as np
import pytest

from boards import checked_total, greedy_board
from fragpack.engine import neighbourhoods
from fragpack.engine.exact.direct.formulation import Formulation
from fragpack.engine.neighbourhoods import Neighbourhoods
from fragpack.engine.solving.plans import layout_of
from fragpack.model import Instance
from fragpack_heuristics.subproblem import subproblem
from random_instances import busy_instance
from rule_cases import mover, plan_from
from small_cases import job, machine


def improved(instance, steps, seed=0):
    board = greedy_board(instance, work_limit=600)
    search = Neighbourhoods(board, seed)
    for _ in range(steps):
        before = board.total
        assert search.step() == (board.total < before)
        assert checked_total(instance, board.problem, board.layout) == pytest.approx(board.total)
    return board, search


@pytest.mark.parametrize("seed", range(4))
def test_steps_improve_on_greedy_within_the_rules(seed):
    instance = busy_instance(seed)
    board, _ = improved(instance, 15)
    assert board.total < greedy_board(instance).total
    assert (board.found_by, board.bound) == ("cpsat-neighbourhood", None)


def test_steps_repeat_under_a_work_limit():
    first, second = (improved(busy_instance(0), 8)[0] for _ in range(2))
    assert first.layout.machine.tolist() == second.layout.machine.tolist()
    assert first.now() == second.now() > 0


def test_a_whole_gang_displaces_cheaper_jobs():
    instance = Instance(
        machines=[machine("m", [100], count=3)],
        jobs=[job("cheap", 60, count=3), job("rank", 100, count=3, group="g")],
        groups=[{"id": "g", "min_placed": 3}],
    )
    board, _ = improved(instance, 3)
    assert (board.layout.machine >= 0).tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("finished", [True, False])
def test_the_size_grows_on_success_and_shrinks_on_timeout(finished, monkeypatch):
    monkeypatch.setattr(Formulation, "solve", lambda *_, **__: finished)
    _, search = improved(busy_instance(0), 1)
    assert search.size != neighbourhoods.FIRST_SIZE
    assert (search.size > neighbourhoods.FIRST_SIZE) == finished


@pytest.mark.parametrize("machines", [[], [machine("m")]])
def test_an_empty_batch_or_cluster_has_nothing_to_improve(machines):
    instance = Instance(machines=machines, jobs=[] if machines else [job("a", 10)])
    assert not Neighbourhoods(greedy_board(instance), 0).step()


@pytest.mark.parametrize(
    ("meanwhile", "merged"),
    [
        ("other y 0", True),
        ("other x 0", False),  # takes the room
        ("r x 0", False),  # moves into the room
        ("mine y 0", False),  # is the same job
        ("mate y 0", False),  # binds the job's group to another rack
    ],
)
def test_a_newer_layout_is_built_on_only_if_that_is_safe(meanwhile, merged, monkeypatch):
    instance = Instance(
        machines=[machine("x", [100], labels={"rack": "1"}), machine("y", labels={"rack": "2"})],
        jobs=[
            job("mine", 100, group="g", priority=9),
            job("mate", 100, group="g"),
            job("other", 100),
        ],
        running=[mover("r", "y", 1)],
        groups=[{"id": "g", "same_label": "rack"}],
    )
    board = greedy_board(instance)
    problem = board.problem

    def post(steps):
        layout = layout_of(instance, problem, plan_from(instance, steps))
        board.offer(layout, "another thread", even_if_worse=True)

    def pick_while_another_thread_posts(_, layout):
        post(meanwhile)
        return subproblem(problem, layout, machines=np.array([0]), jobs=np.array([0]))

    post("")
    monkeypatch.setattr(Neighbourhoods, "_pick", pick_while_another_thread_posts)
    monkeypatch.setattr(neighbourhoods, "SECONDS_PER_STEP", 600)
    Neighbourhoods(board, 0).step()
    assert checked_total(instance, problem, board.layout) == pytest.approx(board.total)
    assert (board.layout.machine[:3] >= 0).tolist() == [True, False, merged]
