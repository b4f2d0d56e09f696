"""Lower bounds that hold at any size. `bounder.py` says which is proved when."""
