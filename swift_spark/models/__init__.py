"""One small reader per library, each of which yields a `Forest`."""
