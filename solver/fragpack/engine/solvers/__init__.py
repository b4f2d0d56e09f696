"""OR-Tools under a run's clock. Every call to a solver goes through here."""
