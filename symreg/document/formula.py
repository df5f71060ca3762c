"""How a tree is laid out as a formula. Every bracket and every name is decided here, once."""

from dataclasses import dataclass, replace

from symreg.core import tree as t
from symreg.core.arrays.algebra import ONE, axes, is_array, letters_in, shape_of, transpose
from symreg.core.distributions import distribution_named
from symreg.core.function_table import COMPARISONS, FUNCTIONS
from symreg.core.lexicon import GREEK, LETTER, fold, split_name
from symreg.core.notation import Notation
from symreg.core.steps import ones
from symreg.core.text import number_text
from symreg.document.blocks import Blank
from symreg.document.boxes import Box, Run, breakable, deeper, join, width
from symreg.document.dialects import THIN, Dialect
from symreg.document.escapes import SCRIPT_LETTERS

# OPEN is a product that ends in Σ, ∂ or a slash, which would swallow any factor written after it.
CASES, SUM, OPEN, PRODUCT, POWER, ATOM = range(6)

_OPPOSITE = {"<": "≥", "≤": ">", ">": "≤", "≥": "<", "=": "≠", "≠": "="}
_OPERATORS = frozenset("+-−*/^=<>")
_SPELT = {"trace": "tr", "logdet": "log det", "diagonal": "diag"}
_ENTRYWISE_SIGNS = {"hadamard": "⊙", "quotient": "⊘"}


def typeset(tree: t.Node, notation: Notation, dialect: Dialect, inline: bool = False) -> Run:
    return _Setter(dialect, notation, notation.index, t.varies(tree), inline).run(tree, CASES)


def _edge(tree: t.Node, side: int) -> t.Node:
    """The first (0) or last (-1) thing that a factor prints, apart from signs and powers."""
    match tree:
        case t.Mul(factors):
            return _edge(factors[side], side)
        case t.Pow(inner, _) | t.Neg(inner) | t.Entry(inner):
            return _edge(inner, side)
    return tree


def _is_indicator(tree: t.Node) -> bool:
    return isinstance(tree, t.Call) and tree.function in ("step", *COMPARISONS)


def _condition(indicator: t.Node) -> t.Relation:
    """What holds where a step or a comparison is 1."""
    match indicator:
        case t.Call("step", (t.Neg(arg),)):
            return t.Relation(arg, t.node(0), "<")
        case t.Call("step", (arg,)):
            return t.Relation(arg, t.node(0), ">")
        case t.Call(sign, (left, right)) if sign in COMPARISONS:
            return t.Relation(left, right, FUNCTIONS[sign].printed)  # type: ignore[arg-type]
    return t.Relation(indicator, t.node(0), "≠")


def _gap(left: t.Node, right: t.Node, verbatim: frozenset[str]) -> str:
    """What stands between two factors: a dot where they would run together, else a space."""

    def is_word(tree: t.Node) -> bool:
        text = tree.text if isinstance(tree, t.Name) else ""
        return text in verbatim or len(split_name(text)[0]) > 1

    before, after = _edge(left, -1), _edge(right, 0)
    letters = t.Name | t.Count | t.Size | t.Delta | t.Constant | t.Call
    numeric = not any(isinstance(part, letters) for part in t.walk(after))
    if (numeric and not isinstance(after, t.Sum)) or _is_indicator(after):
        return "·"
    if isinstance(before, t.Num) and isinstance(after, t.Div):
        return "·"
    if isinstance(before, t.Name) and (is_word(before) or is_word(after)):
        return " " if isinstance(after, t.Sum) else "·"
    is_function = isinstance(after, t.Call) and after.function != "transpose"
    return THIN if is_function or is_word(after) else " "


@dataclass(frozen=True)
class _Setter:
    dialect: Dialect
    notation: Notation
    index: str
    index_in_use: bool
    inline: bool  # in running text or a script: fractions take a slash, and sums no limits
    stacked: bool = False  # in a fraction, where another one takes a slash

    def run(self, tree: t.Node, level: int = SUM) -> Run:
        run, own = self.set(tree)
        return run if own >= level else self.fenced(run)

    def fenced(self, run: Run, fence: str = "()") -> Run:
        left, right = self.dialect.fences(fence, join(run).height)
        return [left, *deeper(run), right]

    def small(self, tree: t.Node) -> Box:
        return join(replace(self, inline=True).run(tree))

    def lowered(self, index: t.Index) -> Box:
        return self.small(index) if index == t.ROW else self.dialect.index(self.small(index))

    def sign(self, sign: str, penalty: int) -> Box:
        return breakable(self.dialect.operator(sign), penalty)

    def listed(self, args: tuple[t.Node, ...]) -> Run:
        comma = [self.dialect.operator(","), Box("", 0, penalty=2)]  # a line may end with it
        return [box for arg in args for box in (*comma, *self.run(arg, CASES))][len(comma) :]

    def set(self, tree: t.Node) -> tuple[Run, int]:
        d = self.dialect
        match tree:
            case t.Num():
                digits, _, power = number_text(tree).partition("e")
                if not power:
                    return [d.number(digits)], ATOM
                ten = d.scripts(d.number("10"), None, self.small(t.node(int(power))))
                run = [ten] if digits == "1" else [d.number(digits), d.mark("×"), ten]
                return run, PRODUCT
            case t.Name(args=()):
                return self.name(tree)
            case t.Name(args=args):
                head = self.name(replace(tree, row=False))[0]
                return [*head, *self.fenced(self.listed(args))], ATOM
            case t.Count():
                return self.name(t.Name(self.notation.count))
            case t.Size(letter):
                return self.name(t.Name(letter))
            case t.Index(letter):
                return self.name(t.Name(self.index if tree == t.ROW else letter))
            case t.Entry(scalar, ()):
                return self.set(scalar)
            case t.Entry(t.Name(args=()) as name, at):
                return self.name(name, at)
            case t.Entry(array, at):
                *run, last = self.run(array, ATOM)
                return [*run, d.scripts(last, join(list(map(self.lowered, at))), None)], ATOM
            case t.Delta(left, right):
                return self.name(t.Name("delta"), (left, right))
            case t.Constant():
                return [d.letter("π")], ATOM
            case Blank():
                return [d.blank], ATOM
            case t.Dots(direction):
                return [d.mark({"across": "⋯", "down": "⋮", "diagonal": "⋱"}[direction])], ATOM
            case t.Neg(arg):
                return [d.mark("−"), *self.run(arg, OPEN)], SUM
            case t.Add((first, *rest)):
                run = self.run(first, OPEN if isinstance(first, t.Add) else SUM)
                for term in rest:
                    sign, shown = ("−", term.arg) if isinstance(term, t.Neg) else ("+", term)
                    run += [self.sign(sign, 1), *self.run(shown, OPEN)]
                return run, SUM
            case t.Mul(factors):
                return self.product(factors)
            case t.Div(top, bottom):
                return self.quotient(top, bottom)
            case t.Pow(base, exponent):
                return self.power(base, exponent), POWER
            case t.Call():
                return self.call(tree)
            case t.Sum() | t.Product():
                return self.along_axis(tree), OPEN
            case t.Partial():
                return self.partial(tree)
            case t.Matrix(entries, size):
                cells = [d.entry(replace(self, inline=True).run(e), size) for e in entries]
                return [d.matrix([cells[k : k + size] for k in range(0, len(cells), size)])], ATOM
            case t.Relation(left, right, sign):
                return [*self.run(left), self.sign(sign, 0), *self.run(right, CASES)], SUM
        raise TypeError(f"cannot typeset {tree}")

    def name(self, name: t.Name, at: tuple[t.Index, ...] = ()) -> tuple[Run, int]:
        """An array is bold, and its entry `at` some indices is not."""
        d = self.dialect

        def stem(text: str, bold: bool = False) -> Box:
            if text.isascii() and text.isdigit():
                return d.number(text, bold)
            single = len(text) == 1 and LETTER.fullmatch(fold(text))
            return d.letter(text, bold) if single else d.word(text)

        as_typed = name.text in self.notation.verbatim or name.text in SCRIPT_LETTERS
        text, number = (name.text, "") if as_typed else split_name(name.text)
        vector = name.shape is not None and name.shape != (t.node(1), t.node(1))
        base = stem(text, vector and not at)
        if d.roomy and not _OPERATORS.isdisjoint(text):  # or the name `a - b` reads as a difference
            base = join(self.fenced([base]))
        if name.accent in ("hat", "bar", "tilde"):
            base = d.accent(base, name.accent, wide=len(text) > 1)
        below = [stem(number)] * bool(number) + [self.small(part) for part in name.sub]
        above = [d.mark("*")] * (name.accent == "star")
        counters = [self.small(part) for part in name.sup]
        index = stem(GREEK.get(self.index, self.index))
        indices = list(map(self.lowered, at))
        if name.row and self.notation.style != "subscript":
            counters.append(index)
        elif name.row and (vector or at):
            indices.insert(0, index)
        elif name.row:
            below.insert(0 if number.isdigit() else len(below), index)
        above += [join(self.fenced([box])) for box in counters]
        singles = all(map(_is_single, name.sub)) and len(number) < 2 and not (below and indices)
        below += [join(indices)] * bool(indices)
        sub = [box for part in below for box in ([part] if singles else [d.mark(","), part])]
        sub = sub if singles else sub[1:]
        box = d.scripts(base, join(sub) if sub else None, join(above) if above else None)
        return [box], POWER if above else ATOM

    def product(self, factors: tuple[t.Node, ...]) -> tuple[Run, int]:
        if isinstance(factors[0], t.Neg) and not isinstance(factors[-1], t.Neg):
            return self.set(t.Neg(t.Mul((factors[0].arg, *factors[1:]))))
        run: Run = []
        level = PRODUCT
        sums = sum(isinstance(_edge(f, -1), t.Sum) for f in factors)
        arrays = sum(map(is_array, factors)) if isinstance(factors[-1], t.Call) else 0
        for k, factor in enumerate(factors):
            part, level = self.set(factor)
            last = k == len(factors) - 1 and sums < 2 and not isinstance(factor, t.Div)
            # Wᵀa ⊙ b would not show which product comes first.
            last &= getattr(factor, "function", "") not in _ENTRYWISE_SIGNS or arrays < 2
            if level < (OPEN if last else PRODUCT):
                part, level = self.fenced(part), PRODUCT
            if k:
                run.append(self.sign(_gap(factors[k - 1], factor, self.notation.verbatim), 3))
            run += part
        return run, min(level, PRODUCT)

    def quotient(self, top: t.Node, bottom: t.Node) -> tuple[Run, int]:
        d = self.dialect
        if d.roomy and not self.inline and not self.stacked:
            inner = replace(self, stacked=True)
            stacked = d.fraction(join(inner.run(top)), join(inner.run(bottom)))
            if stacked.width < 0.7 * d.line:
                return [stacked], PRODUCT
        signed = isinstance(top, t.Neg) and not isinstance(top.arg, t.Sum)
        above = self.run(top, SUM if signed else PRODUCT)
        return [*above, self.sign("/", 2), *self.run(bottom, POWER)], SUM if signed else OPEN

    def power(self, base: t.Node, exponent: t.Node) -> Run:
        d, raised = self.dialect, self.small(exponent)
        whole = isinstance(exponent, t.Num) and exponent.value.denominator == 1
        record = FUNCTIONS.get(getattr(base, "function", ""))
        if isinstance(base, t.Call) and record and record.trigonometric and whole:
            head = d.scripts(d.function(base.function), None, raised)
            return [head, *self.fenced(self.listed(base.args))]
        return self.raised(base, raised)

    def raised(self, base: t.Node, script: Box) -> Run:
        *run, last = self.run(base, ATOM)
        return [*run, self.dialect.raised(last, script)]

    def call(self, tree: t.Call) -> tuple[Run, int]:
        d, function, arg = self.dialect, tree.function, tree.args[0]
        if function in ("norm", "norm1", "sum", *t.ENTRYWISE):
            return self.on_array(tree)
        if function == "abs":
            return self.fenced(self.run(arg), "||"), ATOM
        if function == "tuple":
            return self.fenced(self.listed(tree.args)), ATOM
        if function == "factorial":
            return [*self.run(arg, ATOM), d.mark("!")], POWER
        if function == "transpose" and isinstance(arg, t.Pow) and arg.exponent == -ONE:
            return self.raised(arg.base, join([d.mark("−"), d.mark("⊤")])), POWER
        if function == "transpose":
            return self.raised(arg, d.mark("⊤")), POWER
        if _is_indicator(tree):
            return [d.number("1", bold=True), *self.fenced(self.run(_condition(tree)), "[]")], ATOM
        if function == "where":
            return self.cases(*tree.args)
        if function == "sqrt":
            inner = self.run(arg, SUM if d.roomy else ATOM)
            if not d.roomy:
                return [d.mark("√"), *inner], POWER
            if width(inner) < 0.7 * d.line:
                return [d.root(join(inner))], POWER
            return self.raised(arg, self.small(t.node(1) / 2)), POWER
        if tree == t.call("exp", 1) and d.roomy:
            return [d.function("e")], ATOM
        if function == "exp" and d.roomy:
            power = self.small(arg)
            plain = not any(isinstance(p, t.Div | t.Call | t.Sum) for p in t.walk(arg))
            if plain and power.width < 7:
                return [d.scripts(d.function("e"), None, power)], POWER
        if function in ("log10", "log2"):
            head = d.scripts(d.function("log"), d.number(function[3:]), None)
        elif (law := distribution_named(function)) and law.name == function:
            head = d.function(function)
        elif function not in (*FUNCTIONS, *t.OPERATORS):
            return self.set(t.Name(function, args=tree.args))
        else:
            head = self.function_name(function)
        args = self.fenced(self.listed(tree.args), "[]" if function == "E" else "()")
        return [head, *args], ATOM if function == "E" else POWER

    def on_array(self, tree: t.Call) -> tuple[Run, int]:
        """‖v‖, ‖A‖_F, ‖v‖₁, 1ᵀv, a ⊙ b, and a power of each entry."""
        d, function, (arg, *others) = self.dialect, tree.function, tree.args
        rows, columns = shape_of(arg)
        is_matrix = len(axes((rows, columns))) == 2
        if function == "sum":
            left = [transpose(ones((rows, ONE)))] * (rows != ONE)
            return self.set(t.mul(*left, arg, *[ones((columns, ONE))] * (columns != ONE)))
        if function == "power":
            if not is_matrix:
                return self.power(arg, *others), POWER
            return self.raised(arg, join([d.mark("∘"), self.small(*others)])), POWER
        if function in _ENTRYWISE_SIGNS:
            chained = function == "hadamard" == getattr(arg, "function", "")
            left_run = self.run(arg, OPEN if chained else POWER)
            sign = self.sign(_ENTRYWISE_SIGNS[function], 2)
            return [*left_run, sign, *self.run(others[0], POWER)], OPEN
        *run, last = self.fenced(self.run(arg), "‖‖")
        kind = d.number("1") if function == "norm1" else d.letter("F") if is_matrix else None
        return [*run, d.scripts(last, kind, None) if kind else last], ATOM

    def function_name(self, function: str) -> Box:
        """Upright words and Greek letters, perhaps with primes: arctan, ln Γ, ψ′."""
        d = self.dialect
        printed = FUNCTIONS[function].printed if function in FUNCTIONS else ""
        printed = self.notation.sigmoid if function == "sigmoid" else printed
        stem = (printed or _SPELT.get(function, function)).rstrip("′")
        words = [d.function(word) if word.isascii() else d.letter(word) for word in stem.split()]
        head = join([box for word in words for box in (d.operator(" "), word)][1:])
        return d.primed(head, printed.count("′")) if "′" in printed else head

    def cases(self, test: t.Node, chosen: t.Node, otherwise: t.Node) -> tuple[Run, int]:
        """Two lines behind a brace, or as typed where there is no room for them."""
        d, holds = self.dialect, _condition(test)
        if d.roomy and not self.inline:
            fails = replace(holds, sign=_OPPOSITE[holds.sign])  # type: ignore[arg-type]
            cell = replace(self, stacked=True)
            lines = [(chosen, holds), (otherwise, fails)]
            box = d.cases([[join(cell.run(part, CASES)) for part in line] for line in lines])
            if box.width < 0.7 * d.line:
                return [box], CASES
        return [d.function("where"), *self.fenced(self.listed((holds, chosen, otherwise)))], POWER

    def along_axis(self, tree: t.Sum | t.Product) -> Run:
        d, inner = self.dialect, self
        if tree.index == t.ROW:
            inner = replace(self, index=self.free_row_index(tree), index_in_use=True)
        letter = inner.lowered(tree.index)
        first = join([letter, d.mark("="), d.number("1")])
        sign = "Σ" if isinstance(tree, t.Sum) else "Π"
        limits = (letter, None) if self.inline else (first, self.small(tree.index.size))
        # Plain text leaves out the row's index, unless there are others to tell it from.
        bare = not (d.roomy or self.notation.has_capital_sigma or letters_in(tree))
        head = (
            d.big(sign, None, None)
            if bare
            else d.big(sign, *(limits if d.roomy else (letter, None)))
        )
        return [head, *inner.run(tree.body, OPEN)]

    def free_row_index(self, tree: t.Node) -> str:
        if not self.index_in_use:
            return self.index
        taken = {self.index, self.notation.count, *(name.text for name in t.names(tree))}
        return next((c for c in "jklsuv" if c not in taken | letters_in(tree)), "ℓ")

    def partial(self, tree: t.Partial) -> tuple[Run, int]:
        d, mark = self.dialect, self.dialect.mark("∂")
        if len(tree.wrt) == 1 and is_array(tree.wrt[0]) and not is_array(tree.body):
            nabla = d.scripts(d.mark("∇"), self.small(tree.wrt[0]), None)
            return [nabla, d.operator(" "), *self.run(tree.body, POWER)], OPEN
        order = d.number(str(len(tree.wrt)))
        top = [d.scripts(mark, None, order) if len(tree.wrt) > 1 else mark]
        below: tuple[t.Node, ...] = tree.wrt
        if len(below) == 2 and all(map(is_array, below)):
            below = (below[0], transpose(below[1]))
        elif len(below) > 1 and len(set(below)) == 1:
            below = (below[0] ** len(below),)
        bottom = [box for wrt in below for box in (mark, *self.run(wrt))]
        is_name = isinstance(
            tree.body.array if isinstance(tree.body, t.Entry) else tree.body, t.Name
        )
        named = is_name or self.inline
        top += self.run(tree.body, POWER if is_name else ATOM) if named else []
        if d.roomy and not self.inline:
            head, level = [d.fraction(join(top), join(bottom))], PRODUCT
        else:
            head, level = [*top, d.mark("/"), *bottom], OPEN
        if named:
            return head, level
        body = self.run(tree.body, OPEN if isinstance(tree.body, t.Sum) else POWER)
        return [*head, d.operator(" "), *body], OPEN


def _is_single(part: t.Node) -> bool:
    if isinstance(part, t.Name):
        return len(GREEK.get(part.text, part.text)) == 1
    return isinstance(part, t.Count) or (isinstance(part, t.Num) and part.value < 10)
