"""Optional chapters of a derivation. Each module has `sections(context, minimum)`."""

TOPICS = (
    "expand",
    "matrix",
    "descent",
    "newton",
    "likelihood",
    "correlation",
    "uncertainty",
    "bias",
)
