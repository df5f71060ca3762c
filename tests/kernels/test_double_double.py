import operator
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symreg.kernels.quadratic.double_double import DoubleDouble, fractions

numbers = st.fractions(-(10**12), 10**12, max_denominator=10**15).filter(bool)


@pytest.mark.parametrize("combine", [operator.add, operator.sub, operator.mul, operator.truediv])
@given(a=numbers, b=numbers)
def test_each_operation_keeps_30_digits(combine, a, b):
    (found,) = fractions(combine(DoubleDouble.nearest([a]), DoubleDouble.nearest([b])))
    size = abs(a) + abs(b) if combine in (operator.add, operator.sub) else abs(combine(a, b))
    assert abs(found - combine(a, b)) <= size * Fraction(1, 10**30)
