"""How many of the GPU examples of upstream projects import, and are planned in full."""
