"""Optional chapters of a derivation. Each module has `sections(context)`."""

TOPICS = ("expand", "matrix", "descent", "likelihood", "correlation", "uncertainty")
