"""Vectors of float64 whose arithmetic writes LLVM instructions."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

REAL, SINGLE, WHOLE, BYTE, FLAG = "double", "float", "i64", "i8", "i1"
BYTES_OF = {BYTE: 1, SINGLE: 4, REAL: 8}  # the kinds in which data may be kept


def _written(number: float) -> str:
    return f"0x{struct.pack('>d', number).hex()}"


class Body:
    """The text of a function. An instruction that is asked for again is written only once."""

    def __init__(self, lanes: int, declarations: dict[str, None]) -> None:
        self.lanes, self.declarations = lanes, declarations
        self.lines: list[str] = []
        self.cursor = "null"  # a pointer that goes on from each turn of a loop to the next
        self._names: dict[str, str] = {}
        self._numbers = count()

    def type(self, kind: str = REAL) -> str:
        return f"<{self.lanes} x {kind}>"

    def let(self, instruction: str) -> str:
        if instruction not in self._names:
            self._names[instruction] = f"%v{next(self._numbers)}"
            self.lines.append(f"{self._names[instruction]} = {instruction}")
        return self._names[instruction]

    def if_any(self, flags: Vector, compute: Callable[[], list[Vector]]) -> list[Vector]:
        """What `compute` writes, in a block that is skipped unless some flag is set."""
        wanted = self.let(
            f"icmp ne i{self.lanes} {self.let(f'bitcast {flags} to i{self.lanes}')}, 0"
        )
        stems, number = ("test", "work", "end", "join"), next(self._numbers)
        test, work, end, join = (f"{stem}.{number}" for stem in stems)
        self.lines += [f"br label %{test}", f"{test}:"]
        self.lines += [f"br i1 {wanted}, label %{work}, label %{join}", f"{work}:"]
        outside = dict(self._names), self.cursor
        results = compute()
        self._names, self.cursor = outside  # what the block named is missing where it is skipped
        self.lines += [f"br label %{end}", f"{end}:", f"br label %{join}", f"{join}:"]
        phis = (
            f"phi {self.type()} [zeroinitializer, %{test}], [{r.name}, %{end}]" for r in results
        )
        return [Vector(self, self.let(phi)) for phi in phis]

    def loop(
        self,
        start: object,
        stop: object,
        step: int,
        initial: list[Vector],
        turn: Callable[[str, list[Vector]], list[Vector]],
    ) -> list[Vector]:
        """A loop of at least one turn, in which each turn hands some vectors to the next."""
        name = f"loop{next(self._numbers)}"
        self.lines += [f"br label %{name}.in", f"{name}.in:", f"br label %{name}", f"{name}:"]
        top, outside = len(self.lines), dict(self._names)
        carried = [Vector(self, f"%{name}.{k}", v.kind) for k, v in enumerate(initial)]
        cursor, self.cursor = self.cursor, f"%{name}.cursor"
        results = turn(f"%{name}.i", list(carried))
        self._names = outside  # what a turn has read from memory may since have changed
        self.lines[top:top] = [
            f"%{name}.i = phi i64 [{start}, %{name}.in], [%{name}.next, %{name}.end]",
            f"%{name}.cursor = phi ptr [{cursor}, %{name}.in], [{self.cursor}, %{name}.end]",
            *(
                f"{v.name} = phi {self.type(v.kind)} "
                f"[{a.name}, %{name}.in], [{b.name}, %{name}.end]"
                for v, a, b in zip(carried, initial, results, strict=True)
            ),
        ]
        self.lines += [f"br label %{name}.end", f"{name}.end:"]
        self.lines.append(f"%{name}.next = add nsw i64 %{name}.i, {step}")
        self.lines.append(f"%{name}.more = icmp slt i64 %{name}.next, {stop}")
        self.lines += [f"br i1 %{name}.more, label %{name}, label %{name}.out", f"{name}.out:"]
        return results

    def each(self, start: object, stop: object, step: int, write: Callable[[str], None]) -> None:
        """A loop that carries nothing from one turn to the next."""

        def turn(counter: str, _: list[Vector]) -> list[Vector]:
            write(counter)
            return []

        if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
            write(str(start))
        else:
            self.loop(start, stop, step, [], turn)

    def least(self, a: object, b: object) -> str:
        self.declarations["declare i64 @llvm.smin.i64(i64, i64)"] = None
        return self.let(f"call i64 @llvm.smin.i64(i64 {a}, i64 {b})")

    def lane_numbers(self) -> Vector:
        return Vector(self, f"<{', '.join(f'i64 {k}' for k in range(self.lanes))}>", WHOLE)

    def constant(self, value: float, kind: str = REAL) -> Vector:
        lane = _written(value) if kind == REAL else value
        return Vector(self, f"splat ({kind} {lane})", kind)

    def spread(self, scalar: str, kind: str = REAL) -> Vector:
        empty = f"{self.type(kind)} poison"
        first = f"{self.type(kind)} {self.let(f'insertelement {empty}, {kind} {scalar}, i32 0')}"
        copies = self.let(f"shufflevector {first}, {empty}, {self.type('i32')} zeroinitializer")
        return Vector(self, copies, kind)

    def shuffled(self, a: object, b: object, lanes: Sequence[int]) -> str:
        """Some lanes of two vectors, which are numbered as one."""
        mask = ", ".join(f"i32 {k}" for k in lanes)
        return self.let(f"shufflevector {a}, {b}, <{len(lanes)} x i32> <{mask}>")

    def at(self, array: str, index: object, kind: str = REAL) -> str:
        return self.let(f"getelementptr {kind}, ptr {array}, i64 {index}")

    def load(self, array: str, index: object, kind: str = REAL) -> str:
        return self.let(f"load {kind}, ptr {self.at(array, index, kind)}")

    def store(self, value: Vector, address: str) -> None:
        self.lines.append(f"store {value}, ptr {address}, align 8")

    def prefetch(self, address: str, nearness: int = 3) -> None:
        """Ask for a line of memory: into the first cache, or with a nearness of 2 the second."""
        self.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
        call = f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 {nearness}, i32 1)"
        if call not in self._names:
            self._names[call] = ""
            self.lines.append(call)

    def vector_at(self, address: str) -> Vector:
        """It asks for later rows too, since the processor itself follows only a few columns."""
        for ahead in range(64, 64 + self.lanes, 8):
            self.prefetch(self.at(address, ahead))
        return self.vector(address)

    def vector(self, address: str, kind: str = REAL) -> Vector:
        """In float64, whatever kind of number the memory holds."""
        kept = self.let(f"load {self.type(kind)}, ptr {address}, align {BYTES_OF[kind]}")
        if kind == REAL:
            return Vector(self, kept)
        widen = "sitofp" if kind == BYTE else "fpext"
        return Vector(self, self.let(f"{widen} {self.type(kind)} {kept} to {self.type()}"))


@dataclass(frozen=True)
class Vector:
    body: Body
    name: str
    kind: str = REAL
    negation_of: Vector | None = None
    is_nonnegative: bool = False

    def __str__(self) -> str:
        return f"{self.body.type(self.kind)} {self.name}"

    def _new(self, instruction: str, kind: str | None = None) -> Vector:
        return Vector(self.body, self.body.let(instruction), kind or self.kind)

    def like(self, other: Operand) -> Vector:
        return other if isinstance(other, Vector) else self.body.constant(other, self.kind)

    def _with(self, operation: str, other: Operand, kind: str | None = None) -> Vector:
        return self._new(f"{operation} {self}, {self.like(other).name}", kind)

    def __add__(self, other: Operand) -> Vector:
        return self._with("fadd" if self.kind == REAL else "add", other)

    def __sub__(self, other: Operand) -> Vector:
        return self._with("fsub" if self.kind == REAL else "sub", other)

    def __mul__(self, other: Operand) -> Vector:
        return self._with("fmul", other)

    def __truediv__(self, other: Operand) -> Vector:
        return self._with("fdiv", other)

    def __rsub__(self, other: float) -> Vector:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Vector:
        return self.like(other) / self

    def __neg__(self) -> Vector:
        return Vector(self.body, self.body.let(f"fneg {self}"), negation_of=self)

    def __abs__(self) -> Vector:
        """One value for x and -x, so that a function of both does most of its work once."""
        size = self.negation_of or self
        return size if size.is_nonnegative else size.call("fabs")

    def __and__(self, other: Operand) -> Vector:
        return self._with("and", other)

    def __or__(self, other: Operand) -> Vector:
        return self._with("or", other)

    def __xor__(self, other: Operand) -> Vector:
        return self._with("xor", other)

    def __lshift__(self, count: int) -> Vector:
        return self._with("shl", count)

    def __rshift__(self, count: int) -> Vector:
        return self._with("ashr", count)

    def __lt__(self, other: Operand) -> Vector:
        return self._with("fcmp olt" if self.kind == REAL else "icmp slt", other, FLAG)

    def __gt__(self, other: Operand) -> Vector:
        return self.like(other) < self

    def equals(self, other: Operand) -> Vector:
        return self._with("fcmp oeq" if self.kind == REAL else "icmp eq", other, FLAG)

    def compared(self, predicate: str, other: Operand) -> Vector:
        return self._with(f"fcmp {predicate}", other, FLAG)

    def choose(self, if_so: Operand, otherwise: Operand) -> Vector:
        real = self.body.constant(0)
        return self._new(f"select {self}, {real.like(if_so)}, {real.like(otherwise)}", REAL)

    def recast(self) -> Vector:
        """The same bits as integers, or back."""
        kind = WHOLE if self.kind == REAL else REAL
        return self._new(f"bitcast {self} to {self.body.type(kind)}", kind)

    def call(self, intrinsic: str, *others: Operand) -> Vector:
        args = [self, *map(self.like, others)]
        real = self.body.type()
        function = f"{real} @llvm.{intrinsic}.v{self.body.lanes}f64"
        self.body.declarations[f"declare {function}({', '.join([real] * len(args))})"] = None
        return self._new(f"call {function}({', '.join(map(str, args))})")

    def fused(self, factor: Operand, term: Operand) -> Vector:
        """self·factor + term, rounded once if the processor can."""
        return self.call("fmuladd", factor, term)

    def interleaved(self, other: Vector, size: int, start: int) -> Vector:
        """Every second group of `size` lanes, from this vector and from the other by turns."""
        count = self.body.lanes
        groups = range(start * size, count, 2 * size)
        lanes = [side + group + k for group in groups for side in (0, count) for k in range(size)]
        return Vector(self.body, self.body.shuffled(self, other, lanes))

    def looked_up(self, table: Sequence[float]) -> Vector:
        """The one of 16 numbers that each lane's last four bits select. It needs AVX-512."""
        body, function = self.body, "<8 x double> @llvm.x86.avx512.vpermi2var.pd.512"
        body.declarations[f"declare {function}(<8 x double>, <8 x i64>, <8 x double>)"] = None
        numbers = [f"double {_written(number)}" for number in table]
        low, high = (f"<8 x double> <{', '.join(numbers[k : k + 8])}>" for k in (0, 8))
        parts, count = [], 8
        for first in range(0, body.lanes, count):
            bits = body.shuffled(self, self, [(first + k) % body.lanes for k in range(count)])
            parts.append(body.let(f"call {function}({low}, <8 x i64> {bits}, {high})"))
        while True:
            typed = [f"<{count} x double> {part}" for part in parts]
            count = min(2 * count, body.lanes)
            pairs = zip(typed[::2], typed[1::2] or typed, strict=True)
            parts = [body.shuffled(a, b, range(count)) for a, b in pairs]
            if count == body.lanes:
                return Vector(body, parts[0])

    def folded(self, lanes: int) -> str:
        """Its halves added, again and again, until it has so few lanes."""
        name, count = self.name, self.body.lanes
        while count > lanes:
            whole, count = f"<{count} x double> {name}", count // 2
            low, high = (self.body.shuffled(whole, whole, range(k, k + count)) for k in (0, count))
            name = self.body.let(f"fadd <{count} x double> {low}, {high}")
        return name

    def first(self) -> str:
        return self.body.let(f"extractelement {self}, i32 0")

    def total(self) -> str:
        function = f"double @llvm.vector.reduce.fadd.v{self.body.lanes}f64"
        self.body.declarations[f"declare {function}(double, {self.body.type()})"] = None
        return self.body.let(f"call reassoc {function}(double -0.0, {self})")


Operand = Vector | float


def transposed(square: Sequence[Vector]) -> Sequence[Vector]:
    """Of as many vectors as each has lanes."""
    for size in (1 << k for k in range(len(square).bit_length() - 1)):
        pairs = list(zip(square[::2], square[1::2], strict=True))
        square = [a.interleaved(b, size, start) for start in (0, 1) for a, b in pairs]
    return square
