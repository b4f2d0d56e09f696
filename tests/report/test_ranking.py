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
