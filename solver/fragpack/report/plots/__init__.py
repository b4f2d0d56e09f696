"""The report's plots, as matplotlib figures."""
