"""Checks of problems with vectors and matrices.

`values` computes the derived matrix form at `samples`, and `mistakes` changes that form as people
do by accident. `formulas`, `functions` and `methods` are the three kinds of check.
"""
