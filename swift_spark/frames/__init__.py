"""pandas and Spark behind one small interface: sample, count, transform.

`counting` and the modules that it imports, and `packing`, also run on executors, which have only
NumPy, pandas and pyarrow.
"""
