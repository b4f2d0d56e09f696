"""Place GPU jobs on a cluster, down to the slot."""
