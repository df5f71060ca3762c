"""Vectors of float64 whose arithmetic writes LLVM instructions."""

from __future__ import annotations

import struct
from dataclasses import dataclass

LANES = 8  # fixed, so that the order of a sum does not depend on the processor
REAL, WHOLE, FLAG = (f"<{LANES} x {kind}>" for kind in ("double", "i64", "i1"))


def splat(value: float, kind: str = REAL) -> str:
    """A constant with one value in every lane."""
    bits = struct.pack(">d", value).hex()
    lane = f"double 0x{bits}" if kind == REAL else f"i64 {value}"
    return f"<{', '.join([lane] * LANES)}>"


class Body:
    """The text of a function. An instruction that is asked for again is written only once."""

    def __init__(self, declarations: dict[str, None]) -> None:
        self.lines: list[str] = []
        self.declarations = declarations
        self._names: dict[str, str] = {}

    def let(self, instruction: str) -> str:
        if instruction not in self._names:
            self._names[instruction] = f"%v{len(self._names)}"
            self.lines.append(f"{self._names[instruction]} = {instruction}")
        return self._names[instruction]

    def constant(self, value: float, kind: str = REAL) -> Vector:
        return Vector(self, splat(value, kind), kind)

    def spread(self, scalar: str, kind: str = REAL) -> Vector:
        lane = "double" if kind == REAL else "i64"
        first = self.let(f"insertelement {kind} undef, {lane} {scalar}, i32 0")
        zeros = f"<{LANES} x i32> zeroinitializer"
        return Vector(self, self.let(f"shufflevector {kind} {first}, {kind} undef, {zeros}"), kind)

    def at(self, array: str, index: object, kind: str = "double") -> str:
        return self.let(f"getelementptr {kind}, ptr {array}, i64 {index}")

    def load(self, array: str, index: object, kind: str = "double") -> str:
        return self.let(f"load {kind}, ptr {self.at(array, index, kind)}")


@dataclass(frozen=True)
class Vector:
    body: Body
    name: str
    kind: str = REAL

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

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
        return self._new(f"fneg {self}")

    def __abs__(self) -> Vector:
        return self.call("fabs")

    def __and__(self, other: Operand) -> Vector:
        return self._with("and", other)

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

    def choose(self, if_so: Operand, otherwise: Operand) -> Vector:
        real = self.body.constant(0)
        return self._new(f"select {self}, {real.like(if_so)}, {real.like(otherwise)}", REAL)

    def recast(self) -> Vector:
        """The same bits as integers, or back."""
        kind = WHOLE if self.kind == REAL else REAL
        return self._new(f"bitcast {self} to {kind}", kind)

    def call(self, intrinsic: str, *others: Operand) -> Vector:
        args = [self, *map(self.like, others)]
        function = f"{REAL} @llvm.{intrinsic}.v{LANES}f64"
        self.body.declarations[f"declare {function}({', '.join([REAL] * len(args))})"] = None
        return self._new(f"call {function}({', '.join(map(str, args))})")

    def fused(self, factor: Operand, term: Operand) -> Vector:
        """self·factor + term, rounded once if the processor can."""
        return self.call("fmuladd", factor, term)

    def lane(self, k: int) -> str:
        return self.body.let(f"extractelement {self}, i32 {k}")


Operand = Vector | float
