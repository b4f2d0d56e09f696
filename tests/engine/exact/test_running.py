"""CP-SAT under a solve's clock: it stops, repeats, stays quiet, and its faults are contained."""

import signal
import threading

import numpy as np
import pytest
from ortools.sat.python import cp_model

import fragpack
from formulations import direct_model
from fragpack.engine.exact.direct.constraints import Constraints
from fragpack.engine.exact.models import direct_size
from fragpack.engine.exact.stages import solve_exactly
from fragpack.engine.solvers.cp_sat import solve_model
from fragpack.engine.solvers.errors import SolverError
from fragpack.engine.solving.exact_regions import solve_region
from fragpack.model import Instance
from incumbents import checked_total, greedy_incumbent, run_of
from random_instances import busy_instance, fleet_instance, tiny_instance
from small_cases import job, machine


def hopeless_model():
    """A ruler with 30 marks and no two distances alike, which no one has proved shortest."""
    model = cp_model.CpModel()
    marks = [model.new_int_var(0, 2000, "") for _ in range(30)]
    distances = []
    for at, high in enumerate(marks):
        for low in marks[:at]:
            distances.append(model.new_int_var(1, 2000, ""))
            model.add(distances[-1] == high - low)
    model.add_all_different(distances)
    model.minimize(marks[-1])
    return model


@pytest.mark.parametrize("options", [{}, {"work_limit": 600}])
def test_cancelling_stops_a_running_solver(options):
    cancel = threading.Event()
    incumbent = greedy_incumbent(tiny_instance(0), cancel, **options)
    model = hopeless_model()
    threading.Timer(0.1, cancel.set).start()
    status, *_ = solve_model(model, incumbent.run, 600, 1)
    assert status != cp_model.OPTIMAL
    assert incumbent.run.remaining() > 300


def test_building_is_given_up_at_the_first_stop(monkeypatch):
    cancel, built = threading.Event(), []
    incumbent = greedy_incumbent(busy_instance(0, 60), cancel)
    monkeypatch.setattr(Constraints, "add_for_machine", lambda *_: built.append(cancel.set()))
    solve_exactly(incumbent)
    assert 0 < len(built) < 40 and incumbent.bound is None


def test_a_model_too_large_for_its_time_is_not_built():
    incumbent = greedy_incumbent(busy_instance(0, 24))
    assert not solve_exactly(incumbent, seconds=0.01)
    assert (incumbent.best.found_by, incumbent.bound) == ("greedy", None)


@pytest.mark.parametrize("seed", range(3))
def test_the_size_is_estimated_within_a_small_factor(seed):
    incumbent = greedy_incumbent(busy_instance(seed))
    formulation = direct_model(incumbent.problem, incumbent.layout)
    size = direct_size(incumbent.problem, incumbent.run.parameters.exact)
    assert 1 <= size / len(formulation.model.proto.variables) <= 5


def test_a_work_limit_repeats_exactly():
    first, second = (fragpack.solve(busy_instance(2), "cpsat", work_limit=0.8) for _ in range(2))
    assert (first.stop_reason, first.found_by) == ("work_limit", "cpsat")
    assert (first.placements, first.moves) == (second.placements, second.moves)
    assert first.lower_bound == second.lower_bound


def test_nothing_is_printed_and_ctrl_c_is_left_alone(capfd):
    incumbent = greedy_incumbent(tiny_instance(3))
    solve_exactly(incumbent)
    assert incumbent.stop_reason() == "optimal"
    assert capfd.readouterr() == ("", "")
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_a_false_infeasible_is_a_warning_and_greedy_stands(monkeypatch, tolerating_faults):
    monkeypatch.setattr(Constraints, "_moves_take_turns", lambda self: self.model.add(False))
    plan = fragpack.solve(tiny_instance(3), "cpsat")
    assert (plan.status, plan.found_by, plan.lower_bound) == ("feasible", "greedy", None)
    assert "infeasible" in plan.warnings[0]


def test_an_invalid_model_raises():
    model = cp_model.CpModel()
    model.minimize(2**62 * model.new_int_var(0, 2**40, ""))
    with pytest.raises(SolverError, match="invalid model"):
        solve_model(model, run_of(), 60, 1)


def test_an_error_in_a_callback_reaches_the_caller():
    model = cp_model.CpModel()
    model.minimize(model.new_int_var(0, 5, ""))
    with pytest.raises(ZeroDivisionError):
        solve_model(model, run_of(), 60, 2, on_solution=lambda _: 1 / 0)


@pytest.mark.parametrize("machines", [[], [machine("plain", [])], [machine("gpu")]])
@pytest.mark.parametrize("jobs", [[], [job("cpu", 0)], [job("whale", 100, gpu_count=9)]])
def test_degenerate_instances_are_proved_optimal(machines, jobs):
    plan = fragpack.solve(Instance(machines=machines, jobs=jobs), "cpsat")
    assert (plan.status, plan.warnings) == ("optimal", [])


def test_where_the_model_is_too_large_regions_are_solved():
    instance = fragpack.generate(machines=60, seed=1)
    plan = fragpack.solve(instance, "cpsat", work_limit=2)
    assert (plan.found_by, plan.stop_reason, plan.lower_bound) == ("cpsat", "work_limit", None)
    assert plan.objective.total < fragpack.solve(instance, "greedy").objective.total


@pytest.mark.parametrize("seed", range(12))
def test_regions_keep_every_rule(seed):
    instance = fleet_instance(seed, moves=seed % 2, machine_count=10)
    incumbent, rng = greedy_incumbent(instance, work_limit=100), np.random.default_rng(seed)
    for _ in range(5):
        solve_region(incumbent, rng)
    total = checked_total(instance, incumbent.problem, incumbent.layout)
    assert total == pytest.approx(incumbent.progress().total)


def test_a_model_too_large_for_the_time_says_so_if_only_moves_could_help():
    instance = fragpack.generate(machines=60, running=0.5, seed=1).replace(jobs=[])
    plan = fragpack.defrag(instance, method="cpsat", work_limit=0.1).plan
    assert (plan.found_by, plan.stop_reason, plan.lower_bound) == ("greedy", "too_large", None)
