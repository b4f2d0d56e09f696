"""Planning over time: the order of a queue, reservations, and backfill."""
