"""The mathematical models. `models.py` and `stages.py` load OR-Tools only to solve one."""
