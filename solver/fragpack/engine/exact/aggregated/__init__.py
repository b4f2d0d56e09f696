"""The aggregated model of the machines' room: for whole GPUs, with equal machines merged."""
