"""A program as machine code: one fused, vectorised loop over the rows."""
