"""The checker: plain code that defines what a legal plan is and what it costs."""

from fragpack.checker.cluster import Cluster
from fragpack.checker.verdict import Verdict, check, fragmentation, objective_of, stages_of

__all__ = ["Cluster", "Verdict", "check", "fragmentation", "objective_of", "stages_of"]
