"""A fit as its user sees it: the result, its predictions and its summary."""
