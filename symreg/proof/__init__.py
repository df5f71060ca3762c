"""The checker. It is given claims, and knows nothing of how they were derived."""

from symreg.proof.evaluation import evaluate
from symreg.proof.verdicts import FalseStep, equal, judge, prove

__all__ = ["FalseStep", "equal", "evaluate", "judge", "prove"]
