"""Minima by Newton's method and by linear programming, and the checks that they are minima."""
