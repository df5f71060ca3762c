import numpy as np
import pytest
from numpy.testing import assert_allclose

import symreg
from tests.kernels.array_models import CASES


@pytest.mark.parametrize("name", CASES)
def test_the_loss_and_its_derivatives_are_those_of_jax(name):
    case = CASES[name]
    bound = symreg.bind(case.model, case.data, **case.options)
    found = bound.derivatives(case.flat(bound.parameters), 2)
    for ours, theirs in zip(found, case.expected(bound.parameters), strict=True):
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-11)
    gradient = bound.grad(case.theta)
    assert {key: np.shape(value) for key, value in gradient.items()} == case.shapes
    assert_allclose(bound.flatten(gradient), found[1])
