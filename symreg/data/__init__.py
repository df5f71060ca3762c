"""Tables: from a file, a frame or a mapping of columns to blocks of float64 numbers."""

from symreg.data.constants import Constants, constant_arrays
from symreg.data.mapped import Mapped
from symreg.data.opening import open_table
from symreg.data.rows import Adjustments, Rows, from_block
from symreg.data.selection import Block
from symreg.data.source import Bar
from symreg.data.table import Table

__all__ = [
    "Adjustments",
    "Bar",
    "Block",
    "Constants",
    "Mapped",
    "Rows",
    "Table",
    "constant_arrays",
    "from_block",
    "open_table",
]
