"""One pass that turns the rows of any engine into counts."""
