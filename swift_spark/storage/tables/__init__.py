"""Tables in the lake, whose rows are read and replaced by series and date."""
