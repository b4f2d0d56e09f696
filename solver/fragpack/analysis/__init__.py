"""Questions about clusters, plans and methods."""
