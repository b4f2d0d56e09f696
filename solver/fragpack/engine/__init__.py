"""Search: from an instance to a checked plan."""
