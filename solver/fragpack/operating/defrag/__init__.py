"""Defragmenting and draining: which running jobs to move, and what that buys."""

from fragpack.operating.defrag.budgets import defrag
from fragpack.operating.defrag.results import (
    Blocker,
    Defragmentation,
    GoalReport,
    Obstacle,
    Outcome,
)

__all__ = ["Blocker", "Defragmentation", "GoalReport", "Obstacle", "Outcome", "defrag"]
