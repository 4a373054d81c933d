"""Drift over time: windows, slices, baselines and the status of each column."""
