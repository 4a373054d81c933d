"""Measures the quality of the alarms. Run ``python -m benchmarks.alarms``."""
