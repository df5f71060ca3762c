"""Gradient descent, stochastic gradient descent and Adam."""
