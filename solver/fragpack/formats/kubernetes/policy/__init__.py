"""Who comes first, how much a queue may hold, and which pods may be disrupted."""
