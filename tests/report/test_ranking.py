from concurrent.futures import ThreadPoolExecutor

import fragpack
from fragpack.report.content.replays import ranked_variants, variants_listing
from fragpack.simulation.sweep.results import SweepRun


def test_a_sweeps_best_variant_goes_by_its_stages_before_its_total():
    machine = {"id": "m", "cpu_units": 1, "memory_units": 1, "gpu_slots": [100]}
    jobs = [{"id": f"j{rank}", "gpu_units": 100, "rank": rank} for rank in range(3)]
    with ThreadPoolExecutor(1) as pool:
        instances = {"one": fragpack.Instance(machines=[machine], jobs=jobs)}
        sweep = fragpack.sweep(instances, "greedy", executor=pool)
    [run] = sweep.runs
    assert sweep.summary[0].stage_figures == ["rank_2_unserved", "rank_1_unserved"]
    figures = run.figures | {"rank_2_unserved": 100, "rank_1_unserved": 0, "total": 0}
    cheaper = SweepRun(**dict(run) | {"method": "random", "figures": figures})
    ranking = ranked_variants(sweep.model_copy(update={"runs": [cheaper, run]}))["one"]
    assert [row.method for row in ranking.winners] == ["greedy"]
    assert variants_listing(sweep, ranking.rows, 1).header[2:4] == [
        "Rank 2 unserved",
        "Rank 1 unserved",
    ]


def test_a_baseline_that_takes_reserved_room_does_not_win_a_sweep():
    machine = {"id": "m", "cpu_units": 1, "memory_units": 1, "gpu_slots": [100, 100]}
    busy = {"id": "busy", "gpu_units": 100, "machine": "m", "slots": [0], "duration": 100}
    wide = {"id": "wide", "gpu_units": 100, "gpu_count": 2, "arrival": 0, "duration": 10}
    long = {"id": "long", "gpu_units": 100, "arrival": 50, "duration": 500}
    instance = fragpack.Instance(
        machines=[machine], running=[busy], jobs=[wide, long], now=50, patience=10
    )
    with ThreadPoolExecutor(1) as pool:
        sweep = fragpack.sweep({"one": instance}, ["first-fit", "greedy"], executor=pool)
    assert [run.figures["placed"] for run in sweep.runs] == [1, 0]
    assert [row.method for row in ranked_variants(sweep)["one"].winners] == ["greedy"]
