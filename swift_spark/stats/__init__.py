"""Distances and tests on counts.

The compiled modules load Numba, so callers import them where they first need them.
"""
