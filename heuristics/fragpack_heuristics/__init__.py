"""fragpack's heuristics: arrays in, arrays out. Internal; programs should use `fragpack`."""
