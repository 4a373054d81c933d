"""Whether the model got worse: estimated from the inputs, and measured where labels are there."""
