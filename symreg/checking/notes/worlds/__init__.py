"""Made-up tables and parameters, and the value that a line of notes has on them."""
