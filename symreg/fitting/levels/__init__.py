"""Fits with parameters for each level of a column, at a cost that grows only with the rows.

A row depends on the shared parameters and on those of its own level. So the Hessian is an arrow:
a small block for each level, and a border for what is shared.
"""
