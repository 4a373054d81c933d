"""From counts to verdicts: baselines, thresholds, the state of each alarm, and the result table."""
