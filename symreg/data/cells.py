"""What one cell means: a number as people write it, a missing value, or something else."""

import datetime
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from numbers import Real
from typing import NamedTuple

MISSING = (
    *("", "NA", "N/A", "n/a", "na", "null", "NULL", "#N/A", "<NA>", "."),
    *("NaN", "nan", "NAN", "-NaN", "-nan", "-NAN", "-nan(ind)"),
)
ENCODINGS = "Name its encoding with --encoding: Excel saves cp1252 (Western) or cp949 (Korean)."
TRUTH = {"true": "True", "false": "False"}

# Typographic dashes and full-width forms. NFKC would do more, and make 10² into 102.
_ASCII = str.maketrans("−–－＋．，％０１２３４５６７８９", "---+.,%0123456789")
_CURRENCY = "[$€£¥₩₹]"
_DRESSED = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<before>{_CURRENCY})\s?(?P<inner>-?))?"
    rf"(?P<digits>[0-9.,][-+0-9.,'’\seE]*?)\s?(?P<after>%|{_CURRENCY})?"
)
_DATE = re.compile(
    r"\d{1,4}([-/.]) ?\w{1,9}\1 ?\d{1,4}\.?([ T].*)?|\d{4}-\d\d|\d\d?:\d\d(:[\d.]+)?( ?[AP]M)?"
    r"|-?(\d+( days?,? \+?|[.:d-] ?))?\d+:\d\d(:[\d.]+)?|-?\d+ days?|(\d+ ?[dhms] ?){2,}"
    r"|P(\d+D)?T([\d.]+[HMS])+"
    r"|\d\d? [A-Z][a-z]+ \d{4}|[A-Z][a-z]+ \d\d?, \d{4}"
)
_QUANTITY = re.compile(r"[-+<>~]? ?\d[\d.,]* ?(?!(st|nd|rd|th)$)[^\d\s+-]{0,8}")


def _digits(point: str, group: str) -> re.Pattern[str]:
    # Groups of two, before the last group of three, are India's.
    grouped = rf"[1-9]\d{{0,2}}(?P<group>[{group}'’\s])(?:\d{{2,3}}(?P=group))*\d{{3}}"
    whole = rf"(?:{grouped}|\d+)"
    return re.compile(rf"(?:{whole}(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][-+]?\d{{1,4}})?")


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,4})?")


class Number(NamedTuple):
    text: str  # as `float` and `Decimal` read it
    unit: str = ""  # a currency sign or %


def read_number(text: str, decimal: str | None) -> Number | None:
    """The number that a text spells. With no decimal mark known, only if it does not matter."""
    if decimal is None:
        readings = {read_number(text, mark) for mark in _DIGITS} - {None}
        return readings.pop() if len(readings) == 1 else None
    if decimal == "." and _PLAIN.fullmatch(text):
        return Number(text)
    text = text.translate(_ASCII)
    owed = text.startswith("(") and text.endswith(")")
    text = f"-{text[1:-1].strip()}" if owed else text
    parts = _DRESSED.fullmatch(text) if len(text) < 400 else None
    digits = parts and _DIGITS[decimal].fullmatch(parts["digits"])
    if not parts or not digits or (parts["sign"] and parts["inner"]):
        return None
    plain = digits[0].replace(digits["group"] or " ", "").replace(",", ".")
    plain = (parts["sign"] or parts["inner"] or "") + plain
    if parts["after"] == "%":
        plain = str(Decimal(plain).scaleb(-2))
    return Number(plain, parts["before"] or parts["after"] or "")


def is_number(cell: object) -> bool:
    """Whether a cell is a number under either decimal mark."""
    if isinstance(cell, str):
        text = cell.strip()
        return bool(_PLAIN.fullmatch(text)) or any(read_number(text, mark) for mark in _DIGITS)
    return isinstance(cell, Real | Decimal)


def is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING
    # By spelling, since pandas' NA cannot be compared and NumPy's masked value is its own type.
    return str(cell) in ("None", "nan", "NaN", "NaT", "<NA>", "--")


def is_garbled(text: str) -> bool:
    """Whether it holds a byte that the file's encoding could not read."""
    return "\ufffd" in text or "\0" in text


def is_word(cell: object) -> bool:
    return isinstance(cell, str) and not is_missing(cell) and not is_number(cell)


def is_date(cell: object) -> bool:
    if isinstance(cell, str):
        return bool(_DATE.fullmatch(cell.strip()))
    return isinstance(cell, datetime.date | datetime.time | datetime.timedelta)


def is_measurement(cell: object) -> bool:
    """Whether a cell is meant as an amount, readable or not: 12, "12 kg", "<0.5", a date."""
    text = str(cell).strip()
    return is_number(text) or is_date(cell) or is_date(text) or bool(_QUANTITY.fullmatch(text))


def marks_shown(cells: Iterable[object]) -> list[str]:
    """The decimal mark of each of the first cells that can be read in only one way."""
    texts = (c.strip() for c in cells if isinstance(c, str) and ("." in c or "," in c))
    return list(islice(filter(None, map(_only_mark, texts)), 25))


@lru_cache(maxsize=2**14)
def _only_mark(text: str) -> str | None:
    marks = [mark for mark in _DIGITS if read_number(text, mark)]
    return marks[0] if len(marks) == 1 else None
