"""A quadratic loss reduced to sums of the data: one pass, and then O(p²) a step at any n."""

from symreg.kernels.quadratic.loss import Quadratic, reduce_quadratic

__all__ = ["Quadratic", "reduce_quadratic"]
