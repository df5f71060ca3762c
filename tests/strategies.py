"""Random model text, and an evaluator of text that shares nothing with symreg."""

import mpmath
from hypothesis import strategies as st

FUNCTIONS = {
    **{f: getattr(mpmath, f) for f in ("exp", "sin", "cos", "atan", "tanh", "erf", "sign", "sqrt")},
    **{"log": mpmath.log, "abs": abs, "min": min, "max": max, "pi": mpmath.pi},
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "softplus": lambda z: mpmath.log(1 + mpmath.exp(z)),
}


def _grow(parts):
    shapes = ("({} + {})", "({} - {})", "{}*{}", "{}/(2 + sin({}))", "-{}*{}", "max({}, {}/3)")
    calls = ("sin({})", "tanh({})", "({})**2", "log(2 + ({})**2)", "sigmoid({})", "abs({} + 1/7)")
    return st.builds(str.format, st.sampled_from(shapes), parts, parts) | st.builds(
        str.format, st.sampled_from(calls), parts
    )


# Text that is valid both as Python and in the model grammar.
expressions = st.recursive(st.sampled_from(["a", "b", "x", "x", "2", "0.5"]), _grow, max_leaves=7)


def value_of(text, **names):
    return eval(text, {**FUNCTIONS, **{name: mpmath.mpf(v) for name, v in names.items()}})
