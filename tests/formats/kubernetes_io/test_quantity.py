from decimal import localcontext
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity as official_parse

from fragpack.formats.kubernetes.quantity import parse_quantity

SIGNS = st.sampled_from(["", "+", "-"])
DIGITS = st.text("0123456789", min_size=1, max_size=20)
FORMS = st.sampled_from(["{}{}", "{}{}.", "{}.{}", "{}{}.{}"])
NUMBERS = st.builds(str.format, FORMS, SIGNS, DIGITS, DIGITS)
SUFFIXES = st.sampled_from(["", *"numkKMGTPE", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])
EXPONENTS = st.builds("{}{}{}".format, st.sampled_from("eE"), SIGNS, st.integers(0, 99))


def official(text):
    # The client rounds to the precision of the context, 28 digits by default.
    with localcontext(prec=200):
        return Fraction(official_parse(text))


@settings(max_examples=600, derandomize=True, deadline=None)
@given(NUMBERS, SUFFIXES | EXPONENTS)
def test_every_quantity_has_the_official_clients_value(number, suffix):
    assert parse_quantity(number + suffix) == official(number + suffix)


@pytest.mark.parametrize(
    ("text", "value"),
    [("1E", 10**18), ("1E3", 1000), ("1Ei", 2**60), ("100m", Fraction(1, 10)), ("6k", 6000)],
)
def test_known_values(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize("text", ["", "Gi", "4GB", "4gi", "1ki", "1.2.3", "1,5", "1e", "--1"])
def test_both_refuse_what_is_not_a_quantity(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)
    with pytest.raises(ValueError, match=r"Invalid|unknown suffix"):
        official(text)


@pytest.mark.parametrize("text", ["NaN", "Infinity", "1_000", "1e3Ki", "1e999999999", "9" * 5000])
def test_what_only_python_takes_for_a_number_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)
