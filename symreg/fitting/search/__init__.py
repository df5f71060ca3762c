"""Start values for a model that was given none, from the scales of its data."""
