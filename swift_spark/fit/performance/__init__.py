"""Learns, from the reference's labels, how to estimate the model's metrics."""
