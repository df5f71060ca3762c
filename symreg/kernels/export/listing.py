"""Operations as the statements of a language with infix arithmetic."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count

from symreg.core.function_table import COMPARISONS
from symreg.kernels.primitives import Target, in_library, spelt
from symreg.kernels.program import Op, in_order, op
from symreg.kernels.special import ROUNDER

_SUM, _PRODUCT, _ATOM = range(3)
_INFIX = {"add": ("+", _SUM), "sub": ("-", _SUM), "mul": ("*", _PRODUCT), "div": ("/", _PRODUCT)}
_LONGEST_EXPRESSION = 56
_VERBATIM = "text "


def verbatim(template: str, *args: Op) -> Op:
    """An operation that is its own NumPy code, with {0}, {1}, ... for its arguments."""
    return op(_VERBATIM + template, *args)


class Listing:
    """Operations as assignments before the rows, on each row, and after the sums are known."""

    def __init__(
        self,
        outputs: Iterable[Op],
        parameters: Sequence[str],
        columns: Sequence[str],
        target: Target,
        taken: Iterable[str] = (),
        named: Mapping[Op, str] | None = None,
    ) -> None:
        outputs = list(outputs)
        self.before: list[tuple[str, str]] = []
        self.rows: list[tuple[str, str]] = []
        self.sums: list[tuple[str, Sequence[Op]]] = []
        self.after: list[tuple[str, str]] = []
        self._target, self._taken = target, set(taken)
        self._numbers = {stem: count(1) for stem in ("c", "t", "sum", "u")}
        self._texts: dict[Op, tuple[str, int]] = {}
        self._named = named or {}
        self._floats: set[Op] = set()  # those that Python computes, and not the array library
        steps = in_order(outputs, needs=self._arguments)
        self.used = {step.name for step in steps}
        self.parameters, self.columns = (
            {int(step.value) for step in steps if step.name == kind}
            for kind in ("parameter", "column")
        )
        uses = Counter([*outputs, *(arg for step in steps for arg in self._arguments(step))])
        invariant = {a for step in steps if step.by_row for a in step.args if not a.by_row}
        leaves = {"parameter": parameters, "column": columns}
        for step in steps:
            if step.name in leaves:
                self._texts[step] = leaves[step.name][int(step.value)], _ATOM
            elif step.name == "sum":
                self._shorten(step, lambda s: self.product(s.args))
                self.sums.append((self._name(step, "sum"), step.args))
            else:
                self._shorten(step, lambda s: self._expression(s)[0])
                self._texts[step] = self._expression(step)
                is_arithmetic = step.name in (*_INFIX, "neg") or not step.args
                if is_arithmetic and self._floats.issuperset(step.args):
                    self._floats.add(step)
                wanted = uses[step] > 1 or step in invariant
                if step in self._named or (wanted and not self._is_trivial(step)):
                    self._assign(step)

    def _is_trivial(self, step: Op) -> bool:
        is_view = re.fullmatch(r"\w+(\.T)?(\[[:, None]+\])?", self.text(step))
        return not step.args or bool(is_view) or (step.name == "neg" and not step.args[0].args)

    def _arguments(self, step: Op) -> Sequence[Op]:
        return step.args[0].args[:1] if self._rounds(step) else step.args

    def _rounds(self, step: Op) -> bool:
        """Whether this is x + c - c, which XLA would take for x."""
        is_pair = self._target == "jax" and step.name == "sub" and step.args[0].name == "add"
        return is_pair and step.args[1].value == step.args[0].args[1].value == ROUNDER

    def text(self, step: Op) -> str:
        return self._texts[step][0]

    def product(self, factors: Sequence[Op]) -> str:
        """A sum's term."""
        if len(factors) == 1:
            return self.text(factors[0])
        return f"{self._operand(factors[0], _PRODUCT)} * {self._operand(factors[1], _ATOM)}"

    def _operand(self, step: Op, level: int) -> str:
        text, own = self._texts[step]
        return text if own >= level else f"({text})"

    def _shorten(self, step: Op, write: Callable[[Op], str]) -> None:
        """Name the longest arguments until the expression is short enough to read."""
        for arg in sorted(self._arguments(step), key=lambda a: -len(self.text(a))):
            named = self._is_trivial(arg) and (arg.name != "neg" or self.text(arg).isidentifier())
            if not named and len(write(step)) > _LONGEST_EXPRESSION:
                self._assign(arg)

    def _expression(self, step: Op) -> tuple[str, int]:
        if self._rounds(step):
            return f"jnp.round({self.text(step.args[0].args[0])})", _ATOM
        if step.name.startswith(_VERBATIM):
            return self._verbatim(step.name.removeprefix(_VERBATIM), step.args)
        if step.name in _INFIX:
            return self._infix(step.name, *step.args)
        if step.name == "neg":
            [inner] = step.args
            if inner.name == "sub" and not self.text(inner).isidentifier():
                return self._infix("sub", *reversed(inner.args))
            text = self._operand(inner, _PRODUCT)
            # To C, two minus signs are a decrement.
            return text[1:] if text.startswith("-") else f"-{text}", _PRODUCT
        if step.name == "number":
            return repr(step.value), _ATOM
        if step.name == "count":
            return "(double)n" if self._target == "c" else "n", _ATOM
        args = list(map(self._argument, step.args))
        if step.name == "where" and step.args[0].name in COMPARISONS and not args[0].isidentifier():
            args[0] = f" {step.args[0].name} ".join(map(self._argument, step.args[0].args))
        elif step.name == "where" and self._target == "torch":
            args[0] += " != 0.0"
        return spelt(step.name, self._target, args), _ATOM

    def _argument(self, step: Op) -> str:
        """PyTorch's functions take no float."""
        is_float = self._target == "torch" and step in self._floats
        return f"_array({self.text(step)})" if is_float else self.text(step)

    def _verbatim(self, template: str, args: Sequence[Op]) -> tuple[str, int]:
        is_product = " @ " in template
        texts = [
            self._operand(arg, _ATOM)
            if is_product or re.search(rf"{k}}}[.[]", template)
            else self._argument(arg)
            for k, arg in enumerate(args)
        ]
        return in_library(template, self._target).format(*texts), _PRODUCT if is_product else _ATOM

    def _infix(self, name: str, left: Op, right: Op) -> tuple[str, int]:
        sign, level = _INFIX[name]
        return f"{self._operand(left, level)} {sign} {self._operand(right, level + 1)}", level

    def _assign(self, step: Op) -> None:
        early = (self.rows, "t") if step.by_row else (self.before, "c")
        stage, stem = (self.after, "u") if step.late else early
        text = self.text(step)
        stage.append((self._name(step, stem), text))

    def _name(self, step: Op, stem: str) -> str:
        free = (n for k in self._numbers[stem] if (n := f"{stem}{k}") not in self._taken)
        name = self._named.get(step) or next(free)
        self._texts[step] = name, _ATOM
        return name
