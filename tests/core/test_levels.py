"""Vm[state] is one parameter for each level of a column."""

import numpy as np
import pytest

import symreg

DATA = {
    "x": [1.0, 2, 3, 4, 1, 2, 3, 5],
    "y": [3.1, 4.8, 7.2, 9.1, 0.2, 2.1, 3.9, 8.3],
    "site": ["north"] * 4 + ["south"] * 4,
    "batch": [7] * 4 + [9] * 4,
}


@pytest.mark.parametrize(
    ("model", "options", "levels"),
    [
        ("y = a[site] + b*x", {}, ["north", "south"]),
        ("y = a[site] + b*x", {"params": "a,b"}, ["north", "south"]),
        ("y = a[site] + b*x", {"inputs": "x,site"}, ["north", "south"]),
        ("u = a[C(batch)]; y = u + b*x", {}, ["7", "9"]),
    ],
)
def test_each_level_has_its_own_parameter(model, options, levels):
    north = np.arange(8) < 4
    expected, *_ = np.linalg.lstsq(np.c_[north, ~north, DATA["x"]], DATA["y"])
    keys = [*(f"a[{level}]" for level in levels), "b"]
    fit = symreg.fit(model, DATA, **options)
    assert fit.params == pytest.approx(dict(zip(keys, expected, strict=True)))


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        ("y = a[site]*x", None, "needs data"),
        ("y = a[batch]*x", DATA, r"write a\[C\(batch\)\]"),
        ("y = a[site]*x + a", DATA, "everywhere"),
        ("y = a[site]*x + a[C(batch)]", DATA, "everywhere"),
        ("y = x[site]", DATA, "is a column"),
        ("y = a[sit]*x", DATA, 'Did you mean "site"'),
    ],
)
def test_a_doubtful_reading_is_refused(model, data, cause):
    with pytest.raises(symreg.SymregError, match=cause):
        symreg.derive(model, data)
