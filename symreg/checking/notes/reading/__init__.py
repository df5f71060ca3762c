"""Text to trees as written."""
