"""An array program as machine code that takes the rows in tiles, and reads the data once."""
