"""The loss as typed, evaluated and differentiated numerically by mpmath."""

import mpmath as mp
import numpy as np

from symreg.core import tree as t

FUNCTIONS = {
    "exp": lambda z: mp.exp(max(z, -(10**6))),
    "ln": mp.log,
    "log2": lambda z: mp.log(z, 2),
    "Phi": mp.ncdf,
    "dnorm": mp.npdf,
    "abs": abs,
    "min": min,
    "max": max,
    "sigmoid": lambda z: 1 / (1 + mp.exp(-z)),
    "softplus": lambda z: mp.log1p(mp.exp(z)),
}
TINY = mp.mpf(10) ** -100  # stands for a zero in the data, so that a limit is reached
NUDGE = mp.mpf(10) ** -60


def value_of(tree, names, rows):
    def value(part):
        return value_of(part, names, rows)

    match tree:
        case t.Num(number):
            return mp.mpf(number.numerator) / number.denominator
        case t.Name():
            return names[tree]
        case t.Count():
            return len(rows)
        case t.Constant():
            return +mp.pi
        case t.Neg(arg):
            return -value(arg)
        case t.Add(terms):
            return mp.fsum(map(value, terms))
        case t.Mul(factors):
            return mp.fprod(map(value, factors))
        case t.Div(top, bottom):
            return value(top) / value(bottom)
        case t.Pow(base, exponent):
            return value(base) ** value(exponent)
        case t.Call(function, args):
            return (FUNCTIONS.get(function) or getattr(mp, function))(*map(value, args))
        case t.Sum(body):
            return mp.fsum(value_of(body, names | row, rows) for row in rows)


def exact(problem, block, theta, digits, order=2, nudge=False):
    """The loss, the gradient and the Hessian, up to an order, by central differences.

    `nudge` moves each number by far less than a float can, and so off any 0/0.
    """
    names = [column.name for column in problem.columns]
    size = len(theta)
    with mp.workdps(digits):
        rows = [
            {
                name: mp.mpf(float(x)) + nudge * NUDGE or TINY
                for name, x in zip(names, row, strict=True)
            }
            for row in zip(*block, strict=True)
        ]
        steps = [mp.mpf(10) ** -20 * (abs(mp.mpf(float(x))) or 1) for x in theta]

        def slope(point, *wrt):
            if not wrt:
                values = dict(zip(problem.theta, point, strict=True))
                return value_of(problem.written_out, values, rows)
            k, *rest = wrt
            up, down = ([*point[:k], point[k] + h, *point[k + 1 :]] for h in (steps[k], -steps[k]))
            return (slope(up, *rest) - slope(down, *rest)) / (2 * steps[k])

        point = [mp.mpf(float(x)) + nudge * NUDGE * mp.sqrt(k + 2) for k, x in enumerate(theta)]
        shapes = [(), (size,), (size, size)][: order + 1]
        return [
            np.array([float(slope(point, *at).real) for at in np.ndindex(shape)]).reshape(shape)
            for shape in shapes
        ]
