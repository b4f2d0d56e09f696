"""Feeding a workload to a method batch by batch, and measuring what gets served."""
