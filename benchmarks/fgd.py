"""Reproduce the allocation figures of the FGD paper (Weng et al., USENIX ATC 2023).

The pod list is shuffled and padded with draws from itself, and pods come one at a time. Each cell
is the GPU allocation when arrived demand reaches 100% / 130% of capacity, as a mean over seeds.
"""

import argparse
import random
import sys
from pathlib import Path

import numpy as np

import fragpack
from benchmarks.running import print_header, print_row
from benchmarks.suite import read_machines, read_pods
from fragpack.engine.compiling import compile_instance
from fragpack.model.workload import learn_workload_types
from fragpack.operating.gpus import gpu_capacity
from fragpack_heuristics.arrays import NONE, Floats
from fragpack_heuristics.core import Ranking, State

LOADS = (1.0, 1.3)
TOLERANCE = 0.5
# From the expected results of github.com/hkust-adsl/kubernetes-scheduler-simulator.
PUBLISHED_FGD = {
    "default": (95.23, 95.39),
    "cpu250": (93.20, 93.41),
    "gpushare100": (86.64, 86.90),
    "gpuspec33": (87.84, 94.55),
    "multigpu50": (97.09, 97.18),
}
PUBLISHED_BEST_FIT = {
    "default": (92.86, 93.08),
    "cpu250": (91.21, 91.45),
    "gpushare100": (84.62, 85.01),
    "gpuspec33": (80.40, 93.09),
    "multigpu50": (95.62, 95.74),
}


def paper_instance(trace: Path, pod_list: str, seed: int) -> fragpack.Instance:
    """The trace under the paper's conventions, all of which an instance can state."""
    pods, machines = read_pods(trace, pod_list), read_machines(trace)
    random.Random(seed).shuffle(machines)  # Its simulator breaks ties by a random machine order.
    # Its estimate ignores memory, and counts all free GPU as lost to a type that wants another
    # model or none. Here the latter ask for a model that no machine has.
    types = learn_workload_types([pod.model_copy(update={"memory_units": 0}) for pod in pods])
    types = [t if t.gpu_count else t.model_copy(update={"gpu_type": "no GPU"}) for t in types]
    return fragpack.Instance(
        machines=machines,
        jobs=pods,
        workload_types=types,
        incompatible_types="stranded",
        weights=fragpack.Weights(activation=0),
    )


def placed_as_the_simulator_does(instance: fragpack.Instance) -> list[bool]:
    """Greedy with the score as the paper's simulator rounds it; the first machine and slot win.

    Kubernetes takes whole scores from 0 to 100, so the change in the estimate goes through a
    sigmoid and is rounded down. Spots within about 40 GPU units of each other then tie.
    """
    problem = compile_instance(instance)
    state = State(problem)
    ranking = Ranking(state)

    def points(scores: Floats) -> Floats:
        return np.floor(100 / (1 + np.exp((problem.unit * scores).round(4) / 1000)))

    for job in problem.batch.tolist():
        scores = ranking.scores_by_machine(job)
        if len(hosts := np.flatnonzero(scores < np.inf)):
            machine = hosts[points(scores[hosts]).argmax()]
            choices = sorted(state.rooms.slot_choices(problem.jobs.shape[job], machine), key=sum)
            scores = np.array([state.score(job, machine, slots) for slots in choices])
            state.put_at(job, machine, choices[points(scores).argmax()])
            state.commit()
    return (state.machines != NONE).tolist()


def allocations(instance: fragpack.Instance, placed: list[bool]) -> list[float]:
    """The percentage of GPU allocated at each load, given which jobs were placed."""
    sizes = np.array([job.gpu_size for job in instance.jobs])
    capacity = gpu_capacity(instance)
    reached = sizes.cumsum().searchsorted(np.array(LOADS) * capacity)
    return (100 * (sizes * placed).cumsum()[reached] / capacity).tolist()


def one_seed(trace: Path, pod_list: str, seed: int) -> list[list[float]]:
    """The allocations of greedy, of greedy with the simulator's rounding, and of best-fit."""
    instance = paper_instance(trace, pod_list, seed)
    greedy, best_fit = (
        fragpack.replay(instance, method, shuffle=True, load=max(LOADS), seed=seed)
        for method in ("greedy", "best-fit")
    )
    outcomes = (
        [row.machine is not None for row in greedy.jobs],
        placed_as_the_simulator_does(greedy.instance),
        [row.machine is not None for row in best_fit.jobs],
    )
    return [allocations(greedy.instance, placed) for placed in outcomes]


def cell(figures: Floats, published: tuple[float, float] | None = None) -> str:
    """Two figures, in bold where they are further from the published ones than the tolerance."""
    return " / ".join(
        f"**{figure:.2f}**" if abs(figure - target) > TOLERANCE else f"{figure:.2f}"
        for figure, target in zip(figures, published or figures, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="the folder with the trace's CSV files")
    parser.add_argument("--seeds", type=int, default=10, help="how many, from 1")
    parser.add_argument("--lists", nargs="+", choices=PUBLISHED_FGD, default=list(PUBLISHED_FGD))
    args = parser.parse_args()
    print_header(
        "Pod list", "FGD, published", "greedy", "greedy, rounded", "Best fit, published", "best-fit"
    )
    for name in args.lists:
        runs = np.array([one_seed(args.trace, name, seed + 1) for seed in range(args.seeds)])
        print(f"{name}: standard deviations {runs.std(0).round(2).tolist()}", file=sys.stderr)
        (greedy, rounded, best_fit), fgd = runs.mean(0), PUBLISHED_FGD[name]
        cells = [cell(fgd), cell(greedy, fgd), cell(rounded, fgd)]
        cells += [cell(PUBLISHED_BEST_FIT[name]), cell(best_fit, PUBLISHED_BEST_FIT[name])]
        print_row([name, *cells])
    print(
        f"\nMeans of {args.seeds} seeds. Bold: over {TOLERANCE} points from the published figure."
    )


if __name__ == "__main__":
    main()
