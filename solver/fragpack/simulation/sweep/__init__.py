"""Many solves or replays, run side by side into one table."""
