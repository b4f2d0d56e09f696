"""`solve` is safe to build on: it stops when told, repeats, survives faults, and runs anywhere."""

import math
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from ortools.sat.python.cp_model import CpSolver

import fragpack
from fragpack import InputError, Instance, Placement, Plan, check, solve
from fragpack.engine.plans import layout_of
from fragpack.engine.run import FaultError
from fragpack.model import COMPONENTS
from fragpack.model.options import METHODS
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.problem import Layout
from small_cases import job, machine

# Too hard to prove soon, so that only what a test does ends the search.
HARD = fragpack.generate(30, load=0.8, running=0.15, seed=1)
SMALL = fragpack.generate(4, load=1.1, seed=3)
NO_HURRY = 300
SEARCHES = ("auto", "cpsat", "lookahead")


@pytest.fixture(scope="module")
def greedy():
    return solve(HARD, "greedy")


@pytest.fixture(scope="module")
def improved(greedy):
    plan = solve(HARD, work_limit=0.5)
    assert plan.objective.total < greedy.objective.total
    return plan


def without_times(plan):
    return plan.model_dump(exclude={"seconds": True, "history": {"__all__": {"seconds"}}})


def run_script(folder, body):
    """Run a script with HARD as `instance`. It must succeed, and print nothing."""
    fragpack.save(HARD, folder / "hard.json")
    script = folder / "script.py"
    script.write_text(
        f"import fragpack\ninstance = fragpack.load('hard.json')\n{textwrap.dedent(body)}"
    )
    result = subprocess.run(
        [sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=NO_HURRY
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("method", METHODS)
def test_cancelled_beforehand_it_returns_a_legal_plan(method):
    cancel = threading.Event()
    cancel.set()
    plan = solve(HARD, method, NO_HURRY, cancel=cancel)
    assert (plan.stop_reason, plan.placements, plan.warnings) == ("cancelled", [], [])
    assert check(HARD, plan)


@pytest.mark.parametrize("method", SEARCHES)
def test_cancelled_meanwhile_it_returns_the_best_plan_so_far(method):
    cancel, totals = threading.Event(), []

    def cancel_soon(progress):
        if progress.found_by != "none":
            totals.append(progress.total)
        if len(totals) == 3:
            cancel.set()

    plan = solve(HARD, method, NO_HURRY, on_progress=cancel_soon, cancel=cancel)
    assert plan.stop_reason == "cancelled" and plan.placements and check(HARD, plan)
    assert method == "lookahead" or plan.objective.total <= min(totals) + 1e-6


def test_progress_comes_on_the_callers_thread_and_never_worsens():
    seen, threads = [], set()

    def note(progress):
        seen.append(progress)
        threads.add(threading.current_thread())

    plan = solve(HARD, work_limit=0.5, on_progress=note)
    totals = [progress.total for progress in seen if progress.found_by != "none"]
    bounds = [progress.lower_bound for progress in seen if progress.lower_bound is not None]
    assert threads == {threading.current_thread()}
    assert totals == sorted(totals, reverse=True) and bounds == sorted(bounds)
    assert (totals[-1], bounds[-1]) == pytest.approx((plan.objective.total, plan.lower_bound))


def test_a_callback_that_raises_ends_the_search_and_leaves_no_thread():
    def fail(progress):
        if progress.lower_bound is not None:
            raise LookupError("from the callback")

    with pytest.raises(LookupError, match="from the callback"):
        solve(HARD, time_limit=math.inf, on_progress=fail)
    assert [t.name for t in threading.enumerate() if t.name.startswith("fragpack")] == []


def test_a_gap_limit_ends_the_search_without_claiming_the_optimum():
    plan = solve(HARD, work_limit=NO_HURRY, gap_limit=0.5)
    assert (plan.stop_reason, plan.status) == ("gap_limit", "feasible")
    assert 0 < plan.gap <= 0.5


@pytest.mark.parametrize("method", [method for method in METHODS if method != "lookahead"])
def test_the_result_is_never_worse_than_the_starting_plan(method, improved):
    plan = solve(HARD, method, time_limit=0, start=improved)
    assert plan.objective.total <= improved.objective.total and check(HARD, plan)


def test_a_poor_starting_plan_does_no_harm(greedy):
    plan = solve(HARD, time_limit=0, start=solve(HARD, "random"))
    assert plan.objective.total <= greedy.objective.total


def test_the_figures_of_a_starting_plan_are_not_believed(improved):
    boast = improved.model_copy(update={"status": "optimal", "lower_bound": 1e12})
    plan = solve(HARD, time_limit=0, start=boast)
    assert (plan.found_by, plan.status, plan.lower_bound) == ("start", "feasible", None)


def test_an_illegal_starting_plan_is_refused():
    instance = Instance(machines=[machine("x")], jobs=[job("a", 60), job("b", 60)])
    start = Plan(placements=[Placement(job=name, machine="x", slots=[0]) for name in "ab"])
    with pytest.raises(InputError, match="not legal for this instance: job 'b' on 'x' needs 60"):
        solve(instance, start=start)


@pytest.mark.parametrize(
    ("method", "instance"), [("auto", HARD), ("cpsat", SMALL), ("lookahead", HARD)]
)
def test_a_work_limit_repeats_the_plan_whatever_the_clock_and_workers(method, instance):
    first = solve(instance, method, time_limit=0, work_limit=0.5, seed=5, workers=1)
    second = solve(instance, method, time_limit=NO_HURRY, work_limit=0.5, seed=5, workers=4)
    assert without_times(first) == without_times(second)
    assert first.found_by != "greedy" and not first.warnings


def test_the_seed_matters():
    first, second = (solve(HARD, "random", seed=seed) for seed in (1, 2))
    assert first.placements != second.placements


@pytest.mark.parametrize("method", ["auto", "cpsat"])
def test_with_no_time_greedy_still_finishes(method, greedy):
    plan = solve(HARD, method, time_limit=0)
    assert (plan.found_by, plan.stop_reason) == ("greedy", "time_limit")
    assert plan.placements == greedy.placements


def broken(*_, **__):
    raise RuntimeError("out of order")


@pytest.mark.parametrize(
    ("method", "owner", "name"), [("cpsat", CpSolver, "solve"), ("lookahead", Annealer, "run")]
)
@pytest.mark.usefixtures("tolerating_faults")
def test_when_the_search_fails_greedys_plan_comes_back(method, owner, name, monkeypatch):
    monkeypatch.setattr(owner, name, broken)
    plan = solve(SMALL, method, NO_HURRY)
    assert (plan.found_by, plan.stop_reason) == ("greedy", "failed")
    assert plan.warnings == [f"{method} failed: RuntimeError: out of order"]
    assert check(SMALL, plan)


@pytest.mark.usefixtures("tolerating_faults")
def test_when_one_search_of_auto_fails_the_others_go_on(greedy, monkeypatch):
    monkeypatch.setattr(Annealer, "run", broken)
    plan = solve(HARD, work_limit=1)
    assert plan.warnings and all("out of order" in warning for warning in plan.warnings)
    assert plan.objective.total < greedy.objective.total and check(HARD, plan)


@pytest.mark.usefixtures("tolerating_faults")
def test_what_was_found_before_a_failure_is_kept(improved, monkeypatch):
    def find_then_fail(incumbent):
        incumbent.offer(layout_of(HARD, incumbent.problem, improved), "luck")
        broken()

    monkeypatch.setattr("fragpack.engine.solving.solve.improve", find_then_fail)
    plan = solve(HARD, time_limit=NO_HURRY)
    assert (plan.found_by, plan.stop_reason) == ("luck", "failed")
    assert plan.placements == improved.placements


@pytest.mark.usefixtures("tolerating_faults")
def test_an_illegal_layout_costs_only_itself(improved, monkeypatch):
    def cheat_after_luck(incumbent):
        incumbent.offer(layout_of(HARD, incumbent.problem, improved), "luck")
        layout = incumbent.layout.copy()
        layout.machine[layout.machine >= 0] = 0
        assert not incumbent.offer(layout, "cheating")

    monkeypatch.setattr("fragpack.engine.solving.solve.improve", cheat_after_luck)
    plan = solve(HARD, time_limit=NO_HURRY)
    assert (plan.found_by, plan.placements) == ("luck", improved.placements)
    assert plan.warnings[0].startswith("dropped an illegal layout of cheating")


@pytest.mark.usefixtures("tolerating_faults")
def test_a_layout_that_only_the_checker_refuses_gives_way_to_the_one_before(monkeypatch):
    def slip_past_the_core(incumbent):
        layout = incumbent.layout.copy()
        layout.set(1, 0, [0])
        incumbent.solutions.append(incumbent.best._replace(layout=layout, found_by="cheating"))

    monkeypatch.setattr("fragpack.engine.solving.solve.improve", slip_past_the_core)
    instance = Instance(machines=[machine("x", [100])], jobs=[job("a", 60), job("b", 60)])
    plan = solve(instance)
    assert (plan.found_by, plan.stop_reason, len(plan.placements)) == ("greedy", "failed", 1)
    assert plan.warnings[0].startswith("the checker refused the plan of cheating: job 'b'")
    assert check(instance, plan)


@pytest.mark.usefixtures("tolerating_faults")
def test_a_bound_above_a_checked_plan_is_dropped(monkeypatch):
    def boast(incumbent):
        incumbent.prove(2 * incumbent.cost.total)

    monkeypatch.setattr("fragpack.engine.solving.solve.improve", boast)
    plan = solve(SMALL)
    assert (plan.status, plan.lower_bound, plan.stop_reason) == ("feasible", None, "failed")
    assert plan.warnings[0].startswith("dropped the bound")


@pytest.mark.parametrize(
    ("misdeed", "words"),
    [
        (broken, "auto failed: RuntimeError: out of order"),
        (lambda board: board.offer(Layout.empty(board.problem), "x"), "dropped an illegal layout"),
        (lambda board: board.prove(2 * board.cost.total), "dropped the bound"),
    ],
)
def test_in_any_other_test_a_fault_raises(misdeed, words, monkeypatch):
    monkeypatch.setattr("fragpack.engine.solving.solve.improve", misdeed)
    running = job("r", 50) | {"machine": "x", "slots": [0], "movable": True}
    instance = Instance(machines=[machine("x", [100])], jobs=[job("a", 30)], running=[running])
    with pytest.raises(FaultError, match=words):
        solve(instance)


def test_threads_solving_at_once_do_not_disturb_each_other(improved):
    with ThreadPoolExecutor(3) as pool:
        plans = list(pool.map(lambda _: solve(HARD, work_limit=0.5), range(3)))
    assert [without_times(plan) for plan in plans] == [without_times(improved)] * 3


def test_a_script_needs_no_main_guard_prints_nothing_and_repeats(tmp_path, improved):
    run_script(
        tmp_path,
        """
        open("started", "x").close()  # Fails if the script is imported again.
        fragpack.save(fragpack.solve(instance, work_limit=0.5), "plan.json")
        for method in ("auto", "cpsat", "lookahead"):
            fragpack.solve(fragpack.generate(3), method, time_limit=0.3, workers=2)
        """,
    )
    assert without_times(fragpack.load_plan(tmp_path / "plan.json")) == without_times(improved)


def test_it_works_in_a_daemon_worker_process(tmp_path, improved):
    run_script(
        tmp_path,
        """
        import multiprocessing

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                plan = pool.apply(fragpack.solve, [instance], {"work_limit": 0.5})
            fragpack.save(plan, "plan.json")
        """,
    )
    assert without_times(fragpack.load_plan(tmp_path / "plan.json")) == without_times(improved)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_returns_a_plan_and_pythons_handler_works_afterwards(tmp_path):
    run_script(
        tmp_path,
        f"""
        import os, signal, threading

        # A test run in the background inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.default_int_handler)

        for method in ("auto", "cpsat"):
            ctrl_c = threading.Timer(0.03, os.kill, [os.getpid(), signal.SIGINT])

            def press_once_searching(progress):
                if progress.lower_bound is not None and ctrl_c.ident is None:
                    ctrl_c.start()

            hard = instance if method == "auto" else fragpack.generate(8, seed=1)
            plan = fragpack.solve(hard, method, {NO_HURRY}, on_progress=press_once_searching)
            assert plan.stop_reason == "interrupted", plan.stop_reason
            assert plan.placements and fragpack.check(hard, plan)

        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            pass
        else:
            raise SystemExit("Ctrl-C was swallowed")
        """,
    )


@pytest.mark.parametrize("method", ["auto", "cpsat"])
@pytest.mark.parametrize("seed", range(3))
def test_no_search_is_worse_than_greedy(method, seed):
    instance = fragpack.generate(5, running=0.2, deadlines=0.3, gangs=0.3, rack_size=2, seed=seed)
    plan = solve(instance, method, work_limit=0.15, seed=seed)
    assert plan.objective.total <= solve(instance, "greedy").objective.total
    assert check(instance, plan) and not plan.warnings


MOST = 2**53
THREE = [job("a", 60), job("b", 60), job("c", 40)]
# Each with the number of jobs that every method places, or None where leaving them out is free.
EDGES = {
    "nothing at all": ({"machines": [], "jobs": []}, 0),
    "no machines": ({"machines": [], "jobs": THREE}, 0),
    "no jobs": ({"machines": [machine("x")], "jobs": []}, 0),
    "only CPU": ({"machines": [machine("x", [])], "jobs": [job("a", 0, count=9)]}, 8),
    "jobs that want nothing": ({"machines": [machine("x")], "jobs": [{"id": "a", "count": 2}]}, 2),
    "all too big": (
        {"machines": [machine("x")], "jobs": [job("a", 101), job("b", 1, gpu_count=100)]},
        0,
    ),
    "all cordoned": ({"machines": [machine("x", schedulable=False)], "jobs": THREE}, 0),
    "no workload types": ({"machines": [machine("x")], "jobs": THREE, "workload_types": []}, 3),
    "zero weights": (
        {"machines": [machine("x")], "jobs": THREE, "weights": dict.fromkeys(COMPONENTS, 0)},
        None,
    ),
    "huge amounts": (
        {
            "machines": [machine("x", [MOST] * 2, cpu_units=MOST, memory_units=MOST)],
            "jobs": [job("a", MOST // 2 + 1, memory_units=MOST // 3 - 1, count=3)],
            "weights": {"unserved": 10},
        },
        2,
    ),
    "huge and tiny weights": (
        {
            "machines": [machine("x", count=2)],
            "jobs": [job("a", 60, count=5)],
            "weights": {"unserved": 1e15, "fragmentation": 1e-9},
        },
        4,
    ),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", EDGES)
def test_every_method_handles_edge_instances(name, method):
    fields, placed = EDGES[name]
    instance = Instance(**fields)
    plan = solve(instance, method, work_limit=0.1)
    assert check(instance, plan) and plan.warnings == []
    assert placed in (None, len(plan.placements))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "gready"}, "unknown method 'gready'; did you mean 'greedy'"),
        ({"time_limit": -1}, "time_limit: should be greater than or equal to 0, but is -1"),
        ({"time_limit": math.nan}, "time_limit: "),
        ({"time_limit": "soon"}, "time_limit: "),
        ({"work_limit": math.inf}, "work_limit: "),
        ({"gap_limit": 5}, "gap_limit: should be less than or equal to 1"),
        ({"seed": -1}, "seed: "),
        ({"seed": 1.5}, "seed: "),
        ({"workers": 0}, "workers: "),
        ({"future_load": -1}, "future_load: "),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        solve(SMALL, **options)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: solve(SMALL, "greedy", future_load=0.3), "future_load"),
        (lambda: solve(SMALL, "lookahead", work_limit=0.01, gap_limit=0.1), "gap_limit"),
        (lambda: fragpack.replay(SMALL, "greedy", future_load=0), "future_load"),
        (lambda: fragpack.sweep(SMALL, ["greedy", "random"], future_load=1), "future_load"),
    ],
)
def test_an_option_that_the_method_ignores_is_reported_once(call, name):
    with pytest.warns(fragpack.InputWarning, match=f"{name} has no effect") as said:
        call()
    assert [each.filename for each in said] == [__file__]


@pytest.mark.filterwarnings("error")
def test_an_option_that_the_method_uses_is_not_reported():
    assert solve(SMALL, "lookahead", work_limit=0.01, future_load=0.3).warnings == []
    assert solve(SMALL, "cpsat", gap_limit=0.5).warnings == []
