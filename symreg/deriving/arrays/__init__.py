"""Derivations with vectors and matrices, which go entry by entry and end in matrices."""
