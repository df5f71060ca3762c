"""The reader's choices of symbol."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Notation:
    loss: str = "L"
    count: str = "n"
    index: str = "i"
    style: Literal["subscript", "superscript"] = "subscript"  # x_i or x^(i)
