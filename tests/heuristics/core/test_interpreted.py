"""Without the compiled extension, the same source gives the same answers and one warning."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
if sys.argv[1] == "interpreted":
    sys.modules["fragpack_heuristics.core._compiled"] = None
import numpy as np
from fragpack.engine.compiling import compile_instance
from fragpack_heuristics.annealing import Annealer
from fragpack_heuristics.greedy import greedy_layout
from fragpack_heuristics.parameters import AnnealingParameters, PatternParameters
from fragpack_heuristics.patterns import PatternMaster, PatternSpace
from fragpack_heuristics.parameters import TighteningParameters
from fragpack_heuristics.tightening import Attempt, PackingGoals
from random_instances import fleet_instance, tiny_instance

for seed in range(4):
    problem = compile_instance(fleet_instance(seed, moves=True, machine_count=8))
    annealer = Annealer(problem, greedy_layout(problem), seed, AnnealingParameters())
    annealer.run(300, 1.0, 0.5)
    print(annealer.layout().machine.tolist())
    rng, start = np.random.default_rng(seed), greedy_layout(problem)
    goals = PackingGoals(problem, TighteningParameters())
    if goal := goals.draw(start, [1e18] * (problem.stage_count + 1), rng):
        attempt = Attempt(problem, start, goal, rng, TighteningParameters())
        found = attempt.is_possible and attempt.run(3000)
        print(attempt.trades, found and found.machine.tolist())
    space = PatternSpace(compile_instance(tiny_instance(seed)))
    master = PatternMaster(space, PatternParameters(), np.random.default_rng(seed))
    master.solve(), master.price(), master.solve()
    print(master.usage.round(4).tolist())
"""


def test_interpreted_and_compiled_agree():
    compiled, interpreted = (
        subprocess.run(
            [sys.executable, "-c", SCRIPT, mode],
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            check=True,
        )
        for mode in ("as installed", "interpreted")
    )
    assert interpreted.stdout == compiled.stdout != ""
    assert (
        interpreted.stderr.count("Warning") == interpreted.stderr.count("install a C compiler") == 1
    )
