"""The writer's own macros, and those that a page uses from a preamble that is not with it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from symreg.checking.notes.reading.syntax import Unread
from symreg.checking.notes.reading.tokens import MAX_REACH, Stream, Token, spelt, tokenise
from symreg.core.errors import OptionError
from symreg.core.lexicon import GREEK

MAX_EXPANSION = 500_000
_DEFINERS = (r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareMathOperator", r"\def")
# Each body, and the commands that usually have it.
_USUAL = {
    r"\|#1\|": "norm",
    "|#1|": "abs",
    "(#1)": "paren parens",
    r"\{#1\}": "set",
    r"\mathbf{#1}": "vect mat matr vb mb bs bv symbf mathbfit",
    r"\partial": "part del",
    r"\top": "T transpose trans",
    r"\epsilon": "eps veps",
    r"\mathbb{R}": "R reals",
    r"\mathbb{E}": "Exp Expect",
    r"\sum_{i=1}^n": "sumin sumi sumn",
    r"\frac{1}{2}": "half",
    "^{-1}": "inv",
    "d": "dd diff",
    r"\mid": "given",
    r"\sim": "iid simiid",
    r"\boxed{#1}": "red blue green orange purple alert mathrel mathbin mathclap",
    r"\begin{gathered}#1\end{gathered}": "displaylines eqalign",
    r"\begin{matrix}#1\end{matrix}": "matrix",
    r"\begin{pmatrix}#1\end{pmatrix}": "pmatrix",
    r"\begin{cases}#1\end{cases}": "cases",
    r"\overset{#1}{=}": "xlongequal",
}
_OPERATORS = "Var var Cov cov Corr cor SE se sd tr Tr trace diag rank sign sgn logit softmax Prob"
_OPERATORS += " sigmoid RSS SSE SST TSS MSE Bias bias loss"
# \bX, \vtheta, \yhat and \betab
_LETTER = re.compile(
    r"\\(?P<bold>b[fms]?|vec|v|m(?:at)?(?=[A-Z]))??(?P<accent>hat|bar)?"
    rf"(?P<letter>{'|'.join(GREEK)}|[A-Za-z])"
    rf"(?P<after>hat|bar|vec|bf|(?<=[a-z]{{2}})[bv]|(?<=[xywXY])[bv])?"
)


@dataclass(frozen=True)
class Macro:
    arity: int
    default: list[Token] | None  # of an optional first argument
    body: list[Token]


@cache
def _usual_macros() -> dict[str, Macro]:
    bodies = _USUAL | {rf"\operatorname{{{word}}}": word for word in _OPERATORS.split()}
    return {
        f"\\{name}": Macro(int(max(re.findall(r"#(\d)", body), default=0)), None, [*tokenise(body)])
        for body, names in bodies.items()
        for name in names.split()
    }


def _usual(command: str, after: Stream) -> Macro | None:
    """None if it lacks its argument, since it is then some other command."""
    if not command.startswith("\\"):
        return None
    macro = _usual_macros().get(command) or _letter(command)
    if not macro or not macro.arity:
        return macro
    return (
        macro
        if after.peek() == "{" and Stream(islice(after, 1, MAX_REACH)).reach("}", "{")
        else None
    )


def _letter(command: str) -> Macro | None:
    """A command that is named for a letter, and for its font or its accent."""
    found = _LETTER.fullmatch(command)
    if not found or command[1:] in (*GREEK, "bf", "bm", "vec", "bar", "hat"):
        return None
    letter, after = found["letter"], found["after"] or ""
    body = f"\\{letter}" if letter[1:] else letter
    if found["bold"] or after not in ("", "hat", "bar"):
        body = rf"\mathbf{{{body}}}"
    if accent := found["accent"] or after * (after in ("hat", "bar")):
        body = rf"\{accent}{{{body}}}"
    return Macro(0, None, [*tokenise(body)])


def expanded(tokens: Iterable[Token]) -> Stream:
    """The tokens with each macro's definition taken out, and its uses replaced."""
    pending, done = Stream(tokens), Stream()
    macros: dict[str, Macro] = {}
    budget = MAX_EXPANSION
    while pending:
        token = pending.popleft()
        try:
            if token.text in _DEFINERS:
                macros |= _definition(token, pending)
            elif macro := macros.get(token.text) or _usual(token.text, pending):
                body = _use(macro, token, pending, budget)
                budget -= len(body) + 1
                pending.push(body)
            else:
                done.append(token)
        except Unread as error:
            raise OptionError(f"cannot read the macro on line {token.line}: {error}") from None
    return done


def _definition(definer: Token, stream: Stream) -> dict[str, Macro]:
    stream.take("*")
    name, arity, default = spelt(stream.argument()), 0, None
    if count := stream.optional():
        arity, default = len(count) and "0123456789".find(count[0].text), stream.optional()
    while re.fullmatch(r"#\d", stream.peek()):
        arity += bool(stream.popleft())
    body = stream.argument()
    if definer.text == r"\DeclareMathOperator":
        body = [token for token in body if token.text not in (r"\,", r"\;", r"\!")]  # arg\,min
        body = [*tokenise(r"\operatorname{"), *body, *tokenise("}")]
    return {name: Macro(arity, default, body)} if name.startswith("\\") else {}


def _use(macro: Macro, use: Token, stream: Stream, budget: int) -> list[Token]:
    args = [] if macro.default is None else [stream.optional() or macro.default]
    args += [stream.argument() for _ in range(macro.arity - len(args))]
    slots = {f"#{k}": arg for k, arg in enumerate(args, 1)}
    parts = [slots.get(token.text, [replace(token, line=use.line)]) for token in macro.body]
    if sum(map(len, parts)) >= budget:
        raise Unread("it expands without end.")
    body = [token for part in parts for token in part]
    return [replace(token, spaced=True) for token in body[:1]] + body[1:]
