"""Made-up workloads, and trying methods on workloads over time."""
