"""scikit-learn pipelines and wrappers."""

CASES = {}
