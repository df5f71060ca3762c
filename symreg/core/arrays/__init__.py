"""Vectors and matrices in a model: how they are typed, their shapes, and their algebra."""
