import pytest

from fragpack.report.formatting import percent
from fragpack.wording import number


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "-"),
        (-0.0, "0"),
        (0.001234, "0.00123"),
        (12.345, "12.35"),
        (999.99, "1,000"),
        (1234567.8, "1,234,568"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def test_a_share_is_not_rounded_to_none_or_to_all():
    shares = (0, 0.00001, 0.5, 0.99999, 1)
    assert list(map(percent, shares)) == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]
