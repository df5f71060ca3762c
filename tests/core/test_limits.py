import pytest

import symreg


def test_a_shifted_exponent_is_refused_by_its_own_limit():
    assert symreg.Model("y = a*2^(x - 10000)").parameters == ("a",)
    with pytest.raises(symreg.ModelError, match="shifted by more than 10,000"):
        symreg.derive("y = a*2^(x - 10001)")
