"""What each name of a tree as written means."""
