"""XᵀWX of a wide matrix that lies in memory in either order, at nearly the processor's peak.

Some rows of √W·X at a time are copied into panels, each with a vector of terms for each row. A
block of the result is then a sum of outer products, which stays in the registers.
"""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from threading import Lock

import numpy as np

from symreg.kernels.compiled.processor import LINE, engine_for, host
from symreg.kernels.compiled.vectors import FLAG, WHOLE, Body, Vector, transposed

_ROWS = 136  # so that a band of panels stays in the first cache, and all of them in the second
_BAND = 3  # panels
_COMPILING = Lock()
_ARRAYS, _NUMBERS = ("terms", "roots", "panels", "found"), ("size", "count", "padded")


def gram(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`terms` is Xᵀ, of float64 in one piece of memory. Other threads may run meanwhile."""
    (size, count), roots = terms.shape, np.sqrt(weights)
    assert (terms.dtype, roots.dtype, roots.shape) == (float, float, (count,))
    assert terms.size
    assert terms.flags.forc
    padded = -(-size // (_BAND * LINE)) * _BAND * LINE
    space, found = np.empty(padded * _ROWS + LINE), np.zeros((padded, padded))
    panels = space[-space.ctypes.data // space.itemsize % LINE :]
    addresses = (array.ctypes.data for array in (terms, roots, panels, found))
    with _COMPILING:
        function, _engine = _machine(terms.flags.f_contiguous)
    function(*addresses, size, count, padded)
    return found[:size, :size]


class _Function(Body):
    def __init__(self, is_by_row: bool) -> None:
        super().__init__(LINE, {})
        self._is_by_row = is_by_row

    def place(self, array: str, *steps: tuple[object, object]) -> str:
        """The address that lies so many steps of each size into an array."""
        for count, size in steps:
            array = self.at(array, self.let(f"mul i64 {count}, {size}"))
        return array

    def some_rows(self, first: str) -> None:
        rows = self.least(self.let(f"sub i64 %count, {first}"), _ROWS)
        fill = partial(self._fill_square, first)
        if self._is_by_row:
            self.each(0, rows, LINE, lambda r: self.each(0, "%padded", LINE, lambda j: fill(j, r)))
        else:
            self.each(0, "%padded", LINE, lambda j: self.each(0, rows, LINE, lambda r: fill(j, r)))

        def band(j: str) -> None:
            self.each(j, "%padded", LINE, lambda i: self._add_block(i, j, rows))

        self.each(0, "%padded", _BAND * LINE, band)

    def _fill_square(self, first: str, j: str, r: str) -> None:
        """A vector of terms from j, on as many rows from r. Nothing beyond X is read."""
        row = self.let(f"add i64 {first}, {r}")
        axes = (row, "%count"), (j, "%size")
        (line, lines), (start, length) = axes if self._is_by_row else axes[::-1]
        inside = self.lane_numbers() < self.spread(self.let(f"sub i64 {length}, {start}"), WHOLE)
        vectors = [
            self._masked(self.place("%terms", (k, length), (start, 1)), inside)
            for k in self._positions(line, lines)
        ]
        by_row = vectors if self._is_by_row else transposed(vectors)
        corner = self.place("%panels", (j, _ROWS), (r, LINE))
        for k, own in enumerate(self._positions(row, "%count")):
            self.store(by_row[k] * self.spread(self.load("%roots", own)), self.at(corner, k * LINE))

    def _positions(self, start: str, stop: str) -> list[str]:
        """One for each lane. The last that there is stands in for any beyond it."""
        last = self.let(f"sub i64 {stop}, 1")
        return [self.least(self.let(f"add i64 {start}, {k}"), last) for k in range(LINE)]

    def _masked(self, address: str, inside: Vector) -> Vector:
        real = self.type()
        function = f"{real} @llvm.masked.load.v{LINE}f64.p0"
        self.declarations[f"declare {function}(ptr, i32, {self.type(FLAG)}, {real})"] = None
        arguments = f"ptr {address}, i32 8, {inside}, {real} zeroinitializer"
        return Vector(self, self.let(f"call {function}({arguments})"))

    def _add_block(self, i: str, j: str, rows: str) -> None:
        """That of the panel at the term i, and the band at the term j."""
        entries = [(down, across) for down in range(LINE) for across in range(_BAND)]
        corner = self.place("%found", (i, "%padded"), (j, 1))
        places = [self.place(corner, (down, "%padded"), (across, LINE)) for down, across in entries]
        for place in places:
            self.prefetch(place)

        def row(r: str, totals: list[Vector]) -> list[Vector]:
            left, right = (self.place("%panels", (k, _ROWS), (r, LINE)) for k in (i, j))
            vectors = [self.vector(self.at(right, k * LINE * _ROWS)) for k in range(_BAND)]
            return [
                self.spread(self.load(left, down)).fused(vectors[across], total)
                for (down, across), total in zip(entries, totals, strict=True)
            ]

        totals = self.loop(0, rows, 1, [self.constant(0)] * len(entries), row)
        for place, total in zip(places, totals, strict=True):
            self.store(total + self.vector(place), place)

    def mirror(self, i: str) -> None:
        """Copy a row of the lower triangle into the upper one."""

        def entry(j: str) -> None:
            value = self.load(self.place("%found", (i, "%padded")), j)
            to = self.place("%found", (j, "%padded"), (i, 1))
            self.lines.append(f"store double {value}, ptr {to}")

        self.each(0, i, 1, entry)


@cache
def _machine(is_by_row: bool) -> tuple[Callable[..., None], object]:
    """The function, and what keeps its code alive."""
    f = _Function(is_by_row)
    f.each(0, "%count", _ROWS, f.some_rows)
    f.each(0, "%size", 1, f.mirror)
    arguments = [f"ptr %{name}" for name in _ARRAYS] + [f"i64 %{name}" for name in _NUMBERS]
    lines = [f"define void @gram({', '.join(arguments)}) {{", "entry:", *f.lines, "ret void", "}"]
    engine = engine_for("\n".join([*lines, *f.declarations]), host())
    kinds = [ctypes.c_void_p] * len(_ARRAYS) + [ctypes.c_int64] * len(_NUMBERS)
    return ctypes.CFUNCTYPE(None, *kinds)(engine.get_function_address("gram")), engine
