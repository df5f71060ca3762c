"""Whether each line is true, and if not, why."""
