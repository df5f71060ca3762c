from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from symreg.data.cells import read_number


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("10.07E0", ".", "10.07"),
        ("+.5", ".", "0.5"),
        ("−2,5", ",", "-2.5"),
        ("1,23,456.5", ".", "123456.5"),
        ("(1,200)", ".", "-1200"),
        ("-$1,200.50", ".", "-1200.5"),
        ("1.200,50 €", ",", "1200.5"),
        ("12.5%", ".", "0.125"),
        ("１２．５", ".", "12.5"),
        ("1,5e-3", None, "0.0015"),
        ("1234", None, "1234"),
    ],
)
def test_numbers_are_read_as_people_write_them(text, decimal, value):
    assert Decimal(read_number(text, decimal).text) == Decimal(value)


@pytest.mark.parametrize(
    "text", ["1_000", "10²", "1,2,3", "01.02.2024", "12 5", "0x10", "1-2", "--1", "(-1)", "-", "e5"]
)
@pytest.mark.parametrize("decimal", [".", ",", None])
def test_near_numbers_are_not_numbers(text, decimal):
    assert read_number(text, decimal) is None


@pytest.mark.parametrize("text", ["1,234", "1.234"])
def test_three_digits_after_a_mark_need_the_decimal_mark_to_be_known(text):
    assert read_number(text, None) is None


@given(
    st.decimals(-(10**12), 10**12, places=3),
    st.sampled_from([".", ".,", ". ", ".'", ",", ",.", ",\u00a0", ",\u202f"]),
)
def test_a_formatted_number_reads_back(value, marks):
    text = f"{value:,f}".translate({ord("."): marks[0], ord(","): marks[1:]})
    assert Decimal(read_number(text, marks[0]).text) == value


@given(st.text("0123456789.,-+eE%$() '−", max_size=8), st.sampled_from([".", ","]))
def test_whatever_is_accepted_converts(text, decimal):
    number = read_number(text, decimal)
    assert number is None or float(number.text) == float(Decimal(number.text))
