"""pandas and Spark behind one small interface: sample, count, transform.

`times`, `counting` and `packing` run on executors, which have only NumPy, pandas and pyarrow.
"""
