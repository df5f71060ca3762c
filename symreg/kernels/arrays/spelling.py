"""How NumPy writes a step that mixes or moves entries. The interpreter runs these very texts."""

from collections.abc import Sequence
from string import ascii_lowercase

from symreg.kernels.arrays.steps import Loops, Step

_LETTERS = ascii_lowercase[8:] + ascii_lowercase[:8]  # from i


def subscripts(inputs: Sequence[Loops], output: Loops) -> str:
    """As einsum takes them."""
    *left, right = ("".join(_LETTERS[k] for k in loops) for loops in (*inputs, output))
    return f'"{",".join(left)}->{right}"'


def arranged(text: str, at: Loops, order: Loops) -> str:
    """An array whose axes follow the loops `at`, with them in another order."""
    if at == order:
        return text
    if len(at) == 2 and at == order[::-1]:
        return f"{text}.T"
    return f"np.einsum({subscripts([at], order)}, {text})"


def aligned(text: str, at: Loops, rank: int) -> str:
    """An array that broadcasts along the loops which it lacks."""
    order = tuple(sorted(set(at)))
    spans = [":" if k in order else "None" for k in range(min(order, default=rank), rank)]
    text = arranged(text, at, order)
    return f"{text}[{', '.join(spans)}]" if "None" in spans else text


def mixing(step: Step, args: Sequence[str]) -> str:
    """A reduction or a function of a matrix. Its arguments' texts must take a dot or a bracket."""
    if step.name == "sum" and len(args) == 2:
        return _product(step, args)
    [text], [at], kept = args, step.at, tuple(range(step.rank))
    if step.name in ("inverse", "det", "logdet"):
        function = {"inverse": "_inverse", "det": "np.linalg.det", "logdet": "_logdet"}[step.name]
        return f"{function}({text})"
    if (at, kept) == ((0, 0), ()) and step.name == "sum":
        return f"np.trace({text})"
    if len(set(at)) < len(at) or tuple(k for k in at if k in kept) != kept:
        text, at = arranged(text, at, tuple(range(len(step.loops)))), tuple(range(len(step.loops)))
    axes = tuple(axis for axis, k in enumerate(at) if k not in kept)
    along = f", axis={axes[0] if len(axes) == 1 else axes}" if kept else ""
    return f"np.{'sum' if step.name == 'sum' else 'amax'}({text}{along})"


def _product(step: Step, args: Sequence[str]) -> str:
    """By BLAS, unless the two sides share an axis of the result."""
    kept, inner = tuple(range(step.rank)), tuple(range(step.rank, len(step.loops)))
    free = [tuple(k for k in at if k in kept) for at in step.at]
    plain = all(len(set(at)) == len(at) for at in step.at)
    orders = [(a, 1 - a) for a in (0, 1) if free[a] + free[1 - a] == kept]
    if plain and orders and len(inner) == 1 and max(map(len, free)) <= 1:
        products = (
            f"{arranged(args[a], step.at[a], free[a] + inner)} @ "
            f"{arranged(args[b], step.at[b], inner + free[b])}"
            for a, b in orders
        )
        return min(products, key=len)  # with the fewest transposes
    if plain and len(free[0] + free[1]) == len(kept) > 0:
        axes = tuple([at.index(k) for k in inner] for at in step.at)
        return arranged(f"np.tensordot({', '.join(args)}, {axes})", free[0] + free[1], kept)
    is_matrix_product = all(set(free[k]) - set(free[1 - k]) for k in (0, 1))
    by_blas = ", optimize=True" * is_matrix_product
    return f"np.einsum({subscripts(step.at, kept)}, {', '.join(args)}{by_blas})"


# NumPy raises an error at a singular matrix, where a search needs a number to turn back from.
MATRIX_HELPERS = {
    "inverse": '''
def _inverse(a: Array) -> Array:
    """NaN for a singular matrix."""
    singular = (np.linalg.slogdet(a)[0] == 0)[..., None, None]
    regular = np.where(singular, np.eye(a.shape[-1]), a)
    return np.where(singular, np.nan, np.linalg.inv(regular))
''',
    "logdet": '''
def _logdet(a: Array) -> Array:
    """NaN for a negative determinant."""
    sign, size = np.linalg.slogdet(a)
    return np.where(sign < 0, np.nan, size)
''',
}
