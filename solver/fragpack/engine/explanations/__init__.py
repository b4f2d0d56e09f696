"""Why a job is left out, and how much room there is for more."""
