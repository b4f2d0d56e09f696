"""An operator's questions about a cluster, a plan or a method."""
