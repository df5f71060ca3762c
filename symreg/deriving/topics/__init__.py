"""Optional chapters of a derivation. Each module has `sections(context, minimum)`."""

TOPICS = (
    "expand",
    "matrix",
    "qr",
    "descent",
    "newton",
    "likelihood",
    "correlation",
    "uncertainty",
    "bias",
)
