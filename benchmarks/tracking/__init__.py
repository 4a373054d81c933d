"""Measures needless pages and missed faults while a monitor tracks a table over time."""
