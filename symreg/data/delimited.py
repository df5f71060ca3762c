"""CSV and its kin.

Python's `csv` and `cells` define what a file means. Arrow reads a large file's chunks many times
faster, and any chunk that is not plain to it goes the first way.
"""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import webencodings

from symreg.core.errors import DataError, OptionError, quote
from symreg.data import cells
from symreg.data.batch import Batch, Cells, Coded, Wanted, places
from symreg.data.grid import (
    MAX_TITLE_ROWS,
    decimal_marks,
    find_header,
    grid_batch,
    header_names,
    is_blank,
)

_SEPARATORS = (",", "\t", ";", "|", " ")
_FIRST_CHUNK = 2**17  # characters; a file that ends within it is not worth importing Arrow for
_CHUNK = 2**22
_TIGHT = r"#(?!\s|N/A|[A-Z/0]+[!?])"  # a # with no space after it, and no spreadsheet's error
_END = "\0"  # a last row of our own, which an open quote would swallow


@dataclass(frozen=True)
class Text:
    """A file of text, perhaps compressed."""

    path: Path
    label: str
    encoding: str
    compressed: bool

    @contextmanager
    def opened(self) -> Iterator[IO[str]]:
        try:
            with gzip.open(self.path) if self.compressed else self.path.open("rb") as file:
                named = webencodings.Encoding(self.encoding, codecs.lookup(self.encoding))
                encoding = webencodings.decode(file.peek(4), named)[1]  # a byte-order mark wins
                yield io.TextIOWrapper(file, encoding.codec_info.name, errors="replace")
        except UnicodeError:
            raise DataError(
                f"{self.label} is not {self.encoding} text. {cells.ENCODINGS}"
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or "its compressed data are damaged"
            raise DataError(f"cannot read {self.label}: {reason}.") from None


@dataclass(frozen=True)
class Delimited:
    text: Text
    names: tuple[str, ...]
    size: int
    separator: str
    skipped: int  # lines, to the end of the header
    first: int  # the number of the row after it
    decimal: str | None
    comment: str  # a pattern for the start of a comment

    @property
    def label(self) -> str:
        return self.text.label

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        found, row = places(self, wanted), self.first
        marks = dict.fromkeys(found, self.decimal)
        for k, chunk in enumerate(self._chunks()):
            small = k == 0 and len(chunk) < _FIRST_CHUNK
            chunk = _squeezed(chunk) if self.separator == " " else chunk
            chunk = _uncommented(chunk, self.comment, self.separator)
            if k == 0:
                lines = self._lines(chunk, row)
                if small and len(self.names) > 1:
                    self._refuse_doubtful_comment(chunk, lines, row)
                marks = marks if self.decimal else decimal_marks(lines, found, self.separator)
            is_at_hand = small or (k == 0 and not wanted.numbers)  # its lines are split already
            if not is_at_hand and (quick := self._quickly(chunk, row, wanted, found, marks)):
                batch, count = quick
            else:
                lines = self._lines(chunk, row) if k else lines
                batch, count = grid_batch(self, enumerate(lines, row), found, marks), len(lines)
            yield batch
            row += count

    def _chunks(self) -> Iterator[str]:
        """Whole rows, though a quoted value may hold line breaks."""
        with self.text.opened() as file:
            for _ in range(self.skipped):
                file.readline()
            size = _FIRST_CHUNK
            while chunk := file.read(size) + file.readline():
                more: list[str] = []
                quotes = chunk.count('"') if '"' in chunk else 0
                # A lone mark, as in 5" disk, is never closed: do not look for long.
                while quotes % 2 and len(more) < 1000 and (line := file.readline()):
                    more.append(line)
                    quotes += line.count('"')
                yield "".join([chunk, *more])
                size = _CHUNK

    def _lines(self, chunk: str, row: int) -> list[list[str]]:
        lines = _split(chunk.removesuffix("\n") + f"\n{_END}", self.separator)
        if lines.pop() != [_END]:
            raise DataError(f"{self.label}, row {row + len(lines)}: a quote is never closed.")
        width = len(self.names)
        for k, line in enumerate(lines, row) if '"' in chunk else ():
            spanned = self.separator.join(line).split("\n")
            if len(spanned) > 1 and all(s.count(self.separator) == width - 1 > 0 for s in spanned):
                raise DataError(f"{self.label}, row {k}: a stray quote takes in the next rows.")
        for k, line in enumerate(lines, row) if self.separator == " " else ():
            if 0 < len(line) < width and cells.is_number(line[-1]):
                raise DataError(
                    f"{self.label}, row {k} has {len(line)} values under {width} names, "
                    "and spaces do not show which is missing. Write NA in its place."
                )
        return lines

    def _refuse_doubtful_comment(self, chunk: str, lines: list[list[str]], row: int) -> None:
        """Among labels such as A and B, #C may be one more or a row that was commented out."""
        marked = [k for k, line in enumerate(lines) if line and re.match(_TIGHT, line[0])]
        if marked and 2 * len(marked) < len(lines) and re.search(f"(?m)^{_TIGHT}", chunk):
            raise DataError(
                f"{self.label}, row {row + marked[0]} may be a comment or data. Put a space after "
                f"the # of a comment, or quotes around the label {quote(lines[marked[0]][0])}."
            )

    def _quickly(
        self,
        chunk: str,
        row: int,
        wanted: Wanted,
        found: Mapping[str, int],
        marks: Mapping[str, str | None],
    ) -> tuple[Batch, int] | None:
        """The chunk by way of Arrow, and how many rows it spans, if it is plain."""
        columns = _arrow_columns(chunk, self.separator, len(self.names), wanted, found, marks)
        if not columns:
            return None
        empty = np.logical_and.reduce([_is_empty(column) for column in columns.values()])
        batch = Batch(self.label, range(row, row + len(empty)), columns)
        if '"' in chunk and chunk.count("\n", 0, -1) + 1 != len(empty):
            return None
        if empty.any():
            lines = chunk.split("\n")
            filled, padding = ~empty, f' \t"{self.separator}'
            filled[empty] = [bool(lines[k].strip(padding)) for k in np.flatnonzero(empty)]
            batch = batch.only(filled)
        return batch, len(empty)


def delimited(text: Text, mentions: Collection[str], decimal: str | None) -> Delimited:
    """Find the separator under which some row makes the best header."""
    try:
        io.TextIOWrapper(io.BytesIO(), text.encoding)
    except LookupError:
        raise OptionError(f"--encoding {quote(text.encoding)} is not a known encoding.") from None
    with text.opened() as file:
        head = "".join(islice(iter(lambda: file.readline(_CHUNK), ""), MAX_TITLE_ROWS))
    head = head.removeprefix("\ufeff")
    grids = {s: _split(_squeezed(head) if s == " " else head, s) for s in _SEPARATORS}
    headers = {s: h for s, lines in grids.items() if (h := find_header(lines, mentions))}
    if not headers:
        raise DataError(f"{text.label} is empty.")
    separator = max(headers, key=lambda s: (headers[s].above_data, headers[s]))
    lines, index = grids[separator], headers[separator].index
    skipped = sum(1 + "".join(line).count("\n") for line in lines[: index + 1])
    names = header_names(lines[index], text.label)
    below = [line for line in lines[index + 1 :] if not is_blank(line)]
    comment = _comment(lines[:index], below, separator)
    below = [line for line in below if not re.match(comment, line[0])]
    quoted = "".join(head.split("\n")[skipped : skipped + 1]).startswith('"')
    names = _aligned(names, below, mentions, quoted)
    stored = text.path.stat().st_size * (4 if text.compressed else 1)
    size = stored * len(lines) // len(head)
    return Delimited(text, names, size, separator, skipped, index + 2, decimal, comment)


def _aligned(
    names: tuple[str, ...], below: list[list[str]], mentions: Collection[str], may_label: bool
) -> tuple[str, ...]:
    """Allow for a "#" or "%" before a header, R's quoted row labels, and a closing separator."""
    widths = {len(line) for line in below}
    if names[0] in ("#", "%") and len(names) not in widths:
        return names[1:]
    if names[0] not in mentions and (names[0][:2] == "# " or names[0].lstrip("#% ") in mentions):
        names = (names[0].lstrip("#% "), *names[1:])
    if widths != {len(names) + 1}:
        return names
    if is_blank([line[-1] for line in below]):
        return (*names, "")
    return ("", *names) if may_label and len({line[0] for line in below}) == len(below) else names


def _comment(above: list[list[str]], below: list[list[str]], separator: str) -> str:
    """How comments start. A % must be seen above the data, and no label may begin as they do."""
    percent = separator == " " or any(line[0].startswith("% ") for line in above if line)
    firsts = [line[0] for line in below if not line[0].startswith(("#", "%"))]
    if any(map(cells.is_number, firsts)) and not any(map(cells.is_word, firsts)):
        return f"%|#(?= |\\n|$)|{_TIGHT}"
    return r"[#%]+(?!\S)" if percent else r"#+(?=[ \n]|$)"


def _uncommented(text: str, comment: str, separator: str) -> str:
    """With each comment made a blank line, unless it lies within a quoted value."""
    if not (marks := [mark for mark in "#%" if mark in text]):
        return text
    # Far quicker than a pattern: which characters begin a line.
    codes = np.frombuffer(f"\n{text}".encode(), np.uint8)
    if not np.isin(codes[1:][codes[:-1] == ord("\n")], [*map(ord, [*marks, " "])]).any():
        return text
    quoted = f'(?<![^\n {re.escape(separator)}])"(?:[^"]|"")*+"'
    return re.sub(f"(?m)({quoted})|^ *(?:{comment}).*", r"\1", text)


def _squeezed(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.split("\n"))


def _split(text: str, separator: str) -> list[list[str]]:
    # The limit is the process's own, and by default refuses a long cell in an unused column.
    limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        return list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    finally:
        csv.field_size_limit(limit)


def _arrow_columns(
    chunk: str,
    separator: str,
    width: int,
    wanted: Wanted,
    found: Mapping[str, int],
    marks: Mapping[str, str | None],
) -> dict[str, Cells] | None:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    from symreg.data.arrow import arrow_cells

    points = {marks[name] for name in wanted.numbers} - {None}
    if len(points) > 1 or ('"' in chunk and (chunk.count('"') % 2 or f'{separator} "' in chunk)):
        return None
    # Where the decimal mark is unknown, only whole numbers are plain.
    types = {str(found[n]): pa.float64() if marks[n] else pa.int64() for n in wanted.numbers}
    types |= {str(found[name]): pa.string() for name in wanted.categories}
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(chunk.encode()),
            arrow_csv.ReadOptions(column_names=list(map(str, range(width)))),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values='"' in chunk, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=cells.MISSING,
                decimal_point=points.pop() if points else ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = {name: arrow_cells(table[str(k)]) for name, k in found.items()}
    return {
        name: replace(c, decimal=marks[name], written=True) if isinstance(c, Coded) else c
        for name, c in columns.items()
    }


def _is_empty(column: Cells) -> np.ndarray:
    if isinstance(column, Coded):
        return np.array([not (cell or "").strip() for cell in column.values])[column.codes]
    return np.isnan(column)
