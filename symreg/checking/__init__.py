"""Compare symbolic with numeric, or a user's work with ours."""

from symreg.checking.methods import agreement
from symreg.checking.report import Finding, Report

__all__ = ["Finding", "Report", "agreement"]
