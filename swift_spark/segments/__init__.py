"""Finds the rows behind a feature's drift."""
