"""No pattern bound exceeds the exhaustive optimum, at any prices and in any detail."""

import numpy as np
import pytest

from bound_cases import FAMILIES, share_tight
from fragpack.engine.bounds.job_side import Prices
from fragpack.engine.bounds.patterns import PatternBound
from fragpack_heuristics.parameters import PatternDetail

DETAILS = {
    "fine": PatternDetail(levels=(32, 32)),
    "second resource": PatternDetail(weighed=1),
    "coarse": PatternDetail(items=2, pools=1, bundles=1, weights=3, levels=(2, 1)),
}


def converged(incumbent, demand, detail):
    problem, rng = demand.problem, np.random.default_rng(0)
    patterns = PatternBound(incumbent, demand, detail)
    sizes = (len(problem.jobs), len(demand.side_rows), problem.machines.free.shape, None)
    patterns.try_prices(Prices(*(rng.normal(0, demand.typical_cost, size) for size in sizes)))
    patterns.add_layout(incumbent.layout)
    assert not all(patterns.step() for _ in range(200))
    return patterns.bound


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("detail", DETAILS)
def test_the_bound_never_exceeds_the_optimum(detail, family):
    within = 0.5 if detail == "coarse" else 1e-4
    share = share_tight(family, lambda *question: converged(*question, DETAILS[detail]), within)
    assert share > (0.1 if detail == "coarse" else 0.3)
