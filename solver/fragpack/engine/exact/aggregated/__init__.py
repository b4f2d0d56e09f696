"""The aggregated models of the machines' room, for whole GPUs."""
