"""What stands before the trees, and how it turns them into a `Forest` over raw columns."""
