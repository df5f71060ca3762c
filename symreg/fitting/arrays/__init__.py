"""Fits of problems with vectors and matrices. Their theta is flat: each array's entries in C order.

A generalised linear model is fitted by `scoring`, whether it is written in arrays or in scalars.
Any other small regression is written out in `scalars`, and fitted as such. The rest are solved as
arrays: by `squares` if they are linear, by `newton`, or by `quasi_newton` or `descent`.
"""
