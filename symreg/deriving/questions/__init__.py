"""What is asked of a fit, derived: how errors propagate, and how two models are compared."""
