"""Sheets of Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from symreg.core.errors import DataError, OptionError, printable, quote
from symreg.data.batch import Batch, Wanted, places
from symreg.data.grid import Line, decimal_marks, find_header, grid_batch, header_names


@dataclass(frozen=True)
class Sheet:
    label: str
    names: tuple[str, ...]
    lines: Sequence[Line]  # those below the header
    first: int  # the number of the first of them
    decimal: str | None

    @property
    def size(self) -> int:
        return len(self.lines)

    def batches(self, wanted: Wanted) -> Iterator[Batch]:
        found = places(self, wanted)
        given = dict.fromkeys(found, self.decimal)
        marks = given if self.decimal else decimal_marks(self.lines, found, None)
        yield grid_batch(self, enumerate(self.lines, self.first), found, marks)


def workbook(
    path: Path, label: str, mentions: Collection[str], sheet: str | None, decimal: str | None
) -> Sheet:
    """The named sheet, or else the only one that has the model's columns."""
    found = _read(path, label, sheet)
    sheets = {name: one.to_python(skip_empty_area=False) for name, one in found.items()}
    headers = {name: h for name, lines in sheets.items() if (h := find_header(lines, mentions))}
    if not headers:
        raise DataError(f"{label if sheet is None else f'the sheet {quote(sheet)}'} is empty.")
    evidence = {name: (h.named, h.above_data, h.mentions) for name, h in headers.items()}
    name, *rivals = (name for name in headers if evidence[name] == max(evidence.values()))
    if rivals and headers[name].named:
        listed = ", ".join(map(quote, [name, *rivals]))
        raise DataError(f"{label} has such columns on the sheets {listed}. Choose with --sheet.")
    index, lines = headers[name].index, sheets[name]
    for (top, left), (bottom, _) in _merged(found[name]):
        # A value merged down several rows is the value of each.
        for line in lines[top + 1 : bottom + 1] if top > index else ():
            line[left : left + 1] = lines[top][left : left + 1]
    # A workbook stores every number as a float, yet shows the level 2 as "2".
    lines = [[int(c) if isinstance(c, float) and c.is_integer() else c for c in r] for r in lines]
    return Sheet(label, header_names(lines[index], label), lines[index + 1 :], index + 2, decimal)


def _merged(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return []


def _read(path: Path, label: str, sheet: str | None) -> dict[str, CalamineSheet]:
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet is None:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        else:
            asked = str(sheet).strip().casefold()
            names = [name for name in book.sheet_names if name.strip().casefold() == asked]
            if not names:
                listed = ", ".join(map(quote, book.sheet_names))
                raise OptionError(f"{label} has no sheet {quote(str(sheet))}. It has {listed}.")
        try:
            return {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
        except MergedCellsNotSupported:  # in OpenDocument
            return {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise DataError(f"cannot read {label} as a workbook: {printable(str(error))}") from None
