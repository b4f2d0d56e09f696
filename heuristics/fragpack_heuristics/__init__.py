"""Placement heuristics on arrays."""
