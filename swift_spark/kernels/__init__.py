"""Compiled inner loops, for the driver alone.

Importing one of these modules loads Numba, so callers import them where they first need them.
"""
