"""CatBoost models."""

CASES = {}
