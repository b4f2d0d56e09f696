"""A cluster over time: jobs come, wait, start, and end or are evicted."""
