"""The numerical test, for what algebra does not settle."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial

from mpmath import MPContext

from symreg.core import tree as t
from symreg.proof.evaluation import Evaluation, Point, Undefined, no_source
from symreg.proof.meaning import SCALAR, Meaning, whole

DIGITS = 30

FIRST_PRECISION, LAST_PRECISION = 150, 1500
POINTS, MOST_POINTS, ATTEMPTS = 6, 60, 300
MOST_VALUES = 60_000  # past this many, three points must do


def vanishes(tree: t.Node, meaning: Meaning) -> bool:
    """Whether a tree is zero at random points of its domain, on both sides of each kink."""
    parts, mp = meaning.nodes(tree), MPContext()
    scales = [float(p.value) for p in parts if isinstance(p, t.Num) and 1e-30 < p.value < 1e30]
    passed, work, wanted = 0, 0, MOST_POINTS // 2 if any(map(_has_branches, parts)) else POINTS
    branches: set[tuple[t.Node, int]] = set()
    for attempt, sizes in zip(range(ATTEMPTS), _sizes(parts, meaning), strict=False):
        draw = partial(_source, random.Random(attempt), attempt, scales, meaning)
        point = Point(mp, sizes, draw, max(3, meaning.order(tree)))
        try:
            if not _vanishes_at(tree, meaning, point):
                return False
        except Undefined:
            pass
        else:
            passed += 1
            branches |= point.branches
        work += len(parts) * sizes[t.COUNT]
        visited = all((kink, -side) in branches for kink, side in branches)
        enough = passed >= (wanted if visited else MOST_POINTS)
        if enough or (passed >= 3 and work > MOST_VALUES * (1 if visited else 10)):
            break
    return passed > 0


def agree(left: t.Node, right: t.Node, meaning: Meaning) -> bool:
    """Whether two numbers agree to the digits that are shown."""
    shown = [p.digits for side in (left, right) for p in t.walk(side) if isinstance(p, t.Num)]
    mp = MPContext()
    mp.dps = FIRST_PRECISION
    numbers = Evaluation(meaning, Point(mp, {t.COUNT: 3}, no_source))
    try:
        a, b = (numbers.entries(numbers.value(meaning.on_data(side))) for side in (left, right))
    except Undefined:
        return False
    tolerance = 5 * 10.0 ** -min(filter(None, shown), default=6)
    return len(a) == len(b) and all(
        abs(u - v) <= tolerance * abs(u) for u, v in zip(a, b, strict=True)
    )


def _has_branches(tree: t.Node) -> bool:
    """Whether a rule for this node can hold for some signs of the names and fail for others."""
    if isinstance(tree, t.Pow):
        return whole(tree.exponent) is None
    return isinstance(tree, t.Call) and tree.function not in (*t.OPERATORS, "exp", "sigmoid")


def _vanishes_at(tree: t.Node, meaning: Meaning, point: Point) -> bool:
    """Zero to 30 digits of the smallest value met on the way, so that no term is negligible."""
    point.mp.dps = FIRST_PRECISION
    numbers = Evaluation(meaning, point)
    for assumed in meaning.positive:
        bears = meaning.free(assumed) <= meaning.free(tree) and meaning.shape(assumed) == SCALAR
        if bears and any(numbers.value(assumed, row) <= 0 for row in numbers.rows):
            raise Undefined
    value = numbers.value(tree)
    point.magnitudes.add(0)
    spread = (max(point.magnitudes) - min(point.magnitudes)) * math.log10(2)
    kept = 1.5 / (point.order + 2)  # a safe share of the digits, after numerical derivatives
    if (precision := math.ceil((DIGITS + spread) / kept)) > LAST_PRECISION:
        raise Undefined
    if precision > FIRST_PRECISION:
        point.mp.dps = precision
        value = Evaluation(meaning, point).value(tree)
    tolerance = point.mp.ldexp(point.mp.mpf(10) ** -(DIGITS + spread), max(point.magnitudes))
    return all(abs(entry) <= tolerance for entry in numbers.entries(value))


def _sizes(parts: list[t.Node], meaning: Meaning) -> Iterator[dict[t.Node, int]]:
    """Numbers of rows from 3 up, and sizes for the matrices that leave none square by chance."""
    sides = t.unique(side for part in parts for side in meaning.shape(part) if side != t.COUNT)
    powers = [p for p in parts if isinstance(p, t.Pow) and meaning.shape(p) != SCALAR]
    unknown = t.names(*sides, *(power.exponent for power in powers))
    for turn in range(ATTEMPTS):
        sizes: dict[t.Node, int] = {name: 2 + turn % 2 + k for k, name in enumerate(unknown)}
        taken = {whole(side) or sizes[side] for side in sides}
        # With fewer rows than columns, XᵀX has no inverse.
        tall = (
            powers
            or meaning.orthonormal
            or any(isinstance(p, t.Call) and p.function == "det" for p in parts)
        )
        first = max(3, max(taken) + 1 if tall else 0)
        yield sizes | {
            t.COUNT: [n for n in range(first, first + 3 + len(taken)) if n not in taken][turn % 3]
        }


def _source(
    chance: random.Random, attempt: int, scales: list[float], meaning: Meaning, name: t.Name
) -> Callable[[], float]:
    """Entries for one name. The attempts differ in kind, to find narrow domains and far kinks."""
    scale = chance.choice([1, 1, 3, 0.2, *chance.choices(scales or [1], k=2)]) if attempt > 2 else 1
    if attempt > 20 and chance.random() < 0.3:
        scale = chance.choice([1 / scale, 10 ** chance.uniform(-3, 3)])
    signs = [[1], [-1], [1, -1]][
        0 if attempt == 0 else attempt % 3 if attempt < 3 else chance.choice([0, 0, 1, 2])
    ]
    if name in meaning.positive:
        signs = [1]
    centre, width = (
        chance.uniform(0.3, 1.5),
        chance.choice([0.9, 0.9, 0.05] if attempt > 2 else [0.9]),
    )
    return lambda: scale * chance.choice(signs) * centre * (1 + width * chance.uniform(-1, 1))
