"""Rewrite SymPy expressions so that floating point gives their values at the edges."""
