"""One record for each function. The grammar, the rules, the page and every target read it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import sympy as sp

from symreg.core import functions as fn
from symreg.core.errors import quote, suggestion
from symreg.core.tree import PI, Node, call, node


@dataclass(frozen=True)
class Code:
    """How each target spells a primitive: a function's name, or a template in {0}, {1}, ...

    A target that has no spelling is given the formula in `kernels/special.py`.
    """

    numpy: str | None = None  # `np` is NumPy, and `special` is scipy.special
    numba: str | None = None
    c: str | None = None
    js: str | None = None


@dataclass(frozen=True)
class Function:
    name: str
    sympy: Callable[..., sp.Expr]
    slope: Callable[[Node], Node] | None  # f'(u), for a function of one argument
    code: Code | None = None  # None where the SymPy form is made of other functions
    arity: int = 1
    aliases: tuple[str, ...] = ()
    printed: str = ""  # where that is not its name
    trigonometric: bool = False  # its square is printed as sin²(u)
    piecewise: bool = False  # its pieces meet where its argument is 0, or its two are equal
    typed: bool = True  # False for one that only derivatives bring in
    partials: Callable[[Node, Node], tuple[Node, Node]] | None = None  # if it has two arguments


def _everywhere(name: str, numpy: str = "") -> Code:
    """A function that every target has under C's name."""
    return Code(f"np.{numpy or name}", f"np.{numpy or name}", name, f"Math.{name}")


def _elementary(name: str, slope: Callable[[Node], Node]) -> Function:
    return Function(name, getattr(sp, name), slope, _everywhere(name))


def _trigonometric(name: str, slope: Callable[[Node], Node]) -> Function:
    return Function(name, getattr(sp, name), slope, _everywhere(name), trigonometric=True)


def _inverse(name: str, slope: Callable[[Node], Node]) -> Function:
    arc = f"arc{name[1:]}"
    code = _everywhere(name, numpy=arc)
    return Function(name, getattr(sp, name), slope, code, aliases=(arc,), printed=arc)


def _comparison(sign: str, sympy: type[fn.Comparison], printed: str) -> Function:
    test = f"{{0}} {sign} {{1}}"
    code = Code(f"(1.0 * ({test}))", f"(1.0 * ({test}))", f"(double)({test})", f"Number({test})")
    return Function(sign, sympy, None, code, arity=2, printed=printed, piecewise=True)


def _flat(_: Node) -> Node:
    return node(0)


def _bell(u: Node) -> Node:
    return 2 / call("sqrt", PI) * call("exp", -(u**2))


def _hazard(a: Node, x: Node) -> Node:
    return x ** (a - 1) * call("exp", -x - call("lgamma_upper", a, x))


def _upper(name: str, sympy: type[fn.UpperGamma], printed: str) -> Function:
    """log Γ(a, x) or a derivative of it by a. `kernels/incomplete_gamma.py` computes them."""

    def partials(a: Node, x: Node) -> tuple[Node, Node]:
        if sympy.order == 0:
            return call("digamma_upper", a, x), -_hazard(a, x)
        return call("trigamma_upper", a, x), _hazard(a, x) * (call(name, a, x) - call("log", x))

    record = Function(name, sympy, None, arity=2, printed=printed, typed=sympy.order == 0)
    return replace(record, partials=partials) if sympy.order < 2 else record


_RECORDS = (
    _elementary("exp", partial(call, "exp")),
    _elementary("log", lambda u: 1 / u),
    Function("ln", sp.log, lambda u: 1 / u),
    Function("log10", lambda z: sp.log(z) / sp.log(10), lambda u: 1 / (u * call("log", 10))),
    Function("log2", lambda z: sp.log(z) / sp.log(2), lambda u: 1 / (u * call("log", 2))),
    Function("log1p", fn.Log1p, lambda u: 1 / (1 + u), _everywhere("log1p")),
    Function("expm1", fn.Expm1, partial(call, "exp"), _everywhere("expm1")),
    _elementary("sqrt", lambda u: 1 / (2 * call("sqrt", u))),
    _trigonometric("sin", partial(call, "cos")),
    _trigonometric("cos", lambda u: -call("sin", u)),
    _trigonometric("tan", lambda u: 1 / call("cos", u) ** 2),
    _inverse("asin", lambda u: 1 / call("sqrt", 1 - u**2)),
    _inverse("acos", lambda u: -(1 / call("sqrt", 1 - u**2))),
    _inverse("atan", lambda u: 1 / (1 + u**2)),
    _trigonometric("sinh", partial(call, "cosh")),
    _trigonometric("cosh", partial(call, "sinh")),
    _trigonometric("tanh", lambda u: 1 - call("tanh", u) ** 2),
    Function(
        "sinc",
        fn.Sinc,
        lambda u: (call("cos", u) - call("sinc", u)) / u,
        Code(),
        trigonometric=True,
    ),
    Function(
        "sigmoid",
        fn.Sigmoid,
        lambda u: call("sigmoid", u) * (1 - call("sigmoid", u)),
        Code(),
        aliases=("expit", "plogis", "logistic"),
    ),
    Function("softplus", fn.Softplus, partial(call, "sigmoid")),
    Function("erf", sp.erf, _bell, Code("special.erf", "math.erf", "erf")),
    Function("erfc", fn.Erfc, lambda u: -_bell(u), Code("special.erfc", "math.erfc", "erfc")),
    Function(
        "Phi",
        fn.NormalCdf,
        partial(call, "dnorm"),
        Code("special.ndtr"),
        aliases=("Φ", "pnorm", "ndtr", "norm.cdf"),
        printed="Φ",
    ),
    Function(
        "dnorm",
        fn.NormalPdf,
        lambda u: -(u * call("dnorm", u)),
        Code(),
        aliases=("norm.pdf",),
        printed="φ",
    ),
    Function(
        "gamma",
        fn.Gamma,
        lambda u: call("gamma", u) * call("digamma", u),
        Code("special.gamma", c="tgamma"),
        aliases=("Γ",),
        printed="Γ",
    ),
    Function(
        "lgamma",
        fn.LogGamma,
        partial(call, "digamma"),
        Code("special.gammaln", "math.lgamma", "lgamma"),
        aliases=("gammaln", "loggamma"),
        printed="ln Γ",
    ),
    Function(
        "digamma", fn.Digamma, partial(call, "trigamma"), Code("special.digamma"), printed="ψ"
    ),
    Function("trigamma", fn.Trigamma, partial(call, "tetragamma"), Code(), printed="ψ′"),
    Function(
        "tetragamma", fn.Tetragamma, partial(call, "pentagamma"), Code(), printed="ψ′′", typed=False
    ),
    Function("pentagamma", fn.Pentagamma, None, Code(), printed="ψ′′′", typed=False),
    _upper("lgamma_upper", fn.LogGammaUpper, "ln Γ"),
    _upper("digamma_upper", fn.DigammaUpper, "ψ"),
    _upper("trigamma_upper", fn.TrigammaUpper, "ψ′"),
    Function(
        "abs",
        fn.Absolute,
        partial(call, "sign"),
        Code("np.abs", "np.abs", "fabs", "Math.abs"),
        aliases=("fabs", "absolute"),
        piecewise=True,
    ),
    Function(
        "sign",
        fn.Signum,
        _flat,
        Code("np.sign", "np.sign", "sign", "Math.sign"),
        aliases=("sgn",),
        piecewise=True,
    ),
    Function("step", fn.UnitStep, _flat, piecewise=True, typed=False),
    Function(
        "relu",
        lambda z: fn.Larger(z, 0),
        partial(call, "step"),
        aliases=("ReLU",),
        printed="ReLU",
        piecewise=True,
    ),
    Function(
        "max",
        fn.Larger,
        None,
        Code("np.maximum", "np.maximum", "larger", "Math.max"),
        arity=2,
        aliases=("maximum", "pmax"),
        piecewise=True,
    ),
    Function(
        "min",
        fn.Smaller,
        None,
        Code("np.minimum", "np.minimum", "smaller", "Math.min"),
        arity=2,
        aliases=("minimum", "pmin"),
        piecewise=True,
    ),
    _comparison("<", fn.Less, "<"),
    _comparison("<=", fn.AtMost, "≤"),
    _comparison(">", fn.Greater, ">"),
    _comparison(">=", fn.AtLeast, "≥"),
    _comparison("==", fn.Equal, "="),
    _comparison("!=", fn.Unequal, "≠"),
    Function(
        "where",  # its first argument is always a comparison
        fn.Where,
        None,
        Code("np.where", "({1} if {0} else {2})", "({0} ? {1} : {2})", "({0} ? {1} : {2})"),
        arity=3,
        aliases=("ifelse",),
    ),
)

FUNCTIONS = {function.name: function for function in _RECORDS}
FUNCTION_NAMES = tuple(f.name for f in _RECORDS if f.typed and f.name.isidentifier())
COMPARISONS = tuple(name for name in FUNCTIONS if not name.isidentifier())

Builder = Callable[..., Node]


def _where(condition: Node, chosen: Node, otherwise: Node) -> Node:
    """As in NumPy and R, any number but 0 is true."""
    is_test = getattr(condition, "function", "") in COMPARISONS
    return call("where", condition if is_test else call("!=", condition, 0), chosen, otherwise)


# For each word that may stand before a bracket, the arguments that it takes and what it means.
SPELLINGS: dict[str, tuple[int, Builder]] = {
    word: (f.arity, _where if f.name == "where" else partial(call, f.name))
    for f in map(FUNCTIONS.__getitem__, FUNCTION_NAMES)
    for word in (f.name, *f.aliases)
} | {
    "pow": (2, Node.__pow__),
    "power": (2, Node.__pow__),
    "square": (1, lambda u: u**2),
    "clip": (3, lambda u, low, high: call("min", call("max", u, low), high)),
    "np.sinc": (1, lambda u: call("sinc", PI * u)),
}
_MODULE = re.compile(r"^(np|numpy|math|(scipy\.)?(special|stats))\.")


def unqualified(word: str) -> str:
    """np.exp is exp. NumPy's sinc and SciPy's are another function than ours."""
    bare = _MODULE.sub("", word)
    return "np.sinc" if bare == "sinc" != word else bare


def applied(word: str, *args: Node) -> Node:
    """What a spelling means, in the table's own functions."""
    return SPELLINGS[unqualified(word)][1](*args)


# Functions that we lack, which a likeness of spelling would mistake for others.
_WRITTEN_OUT = {
    "asinh arcsinh": "log(x + sqrt(x^2 + 1))",
    "acosh arccosh": "log(x + sqrt(x^2 - 1))",
    "atanh arctanh": "log((1 + x)/(1 - x))/2",
    "atan2 arctan2": "atan(y/x), for x > 0",
    "cot": "1/tan(x)",
    "sec": "1/cos(x)",
    "csc": "1/sin(x)",
    "coth": "1/tanh(x)",
    "sech": "1/cosh(x)",
    "cbrt": "x^(1/3)",
    "exp2": "2^x",
    "hypot": "sqrt(x^2 + y^2)",
    "logit qlogis": "log(p/(1 - p))",
    "logaddexp": "a + softplus(b - a)",
    "factorial": "gamma(x + 1)",
    "lfactorial": "lgamma(x + 1)",
    "lbeta betaln": "lgamma(a) + lgamma(b) - lgamma(a + b)",
    "Surv": "the time alone before the ~, and name the other column with --event",
    "step heaviside Heaviside": "(x > 0)",
    "if IF Piecewise piecewise": "where(x > 0, a, b)",
}


def suggest_function(word: str, known: Iterable[str] = SPELLINGS) -> str:
    """A sentence that says what to write for an unknown function, or nothing."""
    word = unqualified(word)
    for words, formula in _WRITTEN_OUT.items():
        if word in words.split():
            return f" Write {formula}."
    if word in ("σ", "sigma"):
        return f" Did you mean {quote('sigmoid')}?"
    return suggestion(word, known)
