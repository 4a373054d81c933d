"""NannyML and Evidently on the same windows and faults, each in its own virtual environment."""
