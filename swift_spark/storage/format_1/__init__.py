"""The migration from format 1, and the only code that knows that format."""
