"""What outlives a run: the monitor file, the count and result tables, and MLflow runs."""
