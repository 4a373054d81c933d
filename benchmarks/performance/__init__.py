"""The study of performance that is estimated without labels."""
