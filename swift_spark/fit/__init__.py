"""From a model and reference rows to buckets, levels and thresholds."""
