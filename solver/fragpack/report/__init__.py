"""Showing results to people: terminal tables, plots and pages."""
