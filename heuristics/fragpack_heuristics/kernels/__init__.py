"""Inner loops, compiled by Numba. Import them only once `fragpack_heuristics.cache` is ready."""
