"""All that executors run. They have only NumPy, pandas and pyarrow, and get this code by value."""
