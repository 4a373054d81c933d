"""The one form of all tree models, `Forest`, and the ways to it."""
