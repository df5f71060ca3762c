"""Problems with vectors and matrices.

`expansion` writes the matrix form by its entries, `entries` sums and differentiates those, and
`lowering` makes them the `steps` of one program, which is both run and printed.
"""
