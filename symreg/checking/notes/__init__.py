"""A user's page of algebra: text to chains of trees, names to meanings, then a verdict a line."""
