"""Searches that improve a layout but prove nothing."""
