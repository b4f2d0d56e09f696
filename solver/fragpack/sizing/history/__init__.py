"""Sizing for jobs that come and go: the cheapest purchase with which they start in time."""
