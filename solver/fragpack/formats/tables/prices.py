"""Prices as people write them: $1,200, 1 200 €, 18k, USD 3.06/hr."""

import re
import unicodedata
from dataclasses import replace
from fractions import Fraction
from typing import Any

from fragpack.formats.tables.numbers import Notation
from fragpack.formats.tables.table import column_key

_SIGNS = {"us$": "usd", "$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr"}
_CODES = "usd|eur|gbp|jpy|inr|chf|cad|aud|cny|rmb|sek|nok|dkk|pln|krw|brl|kr"
_CURRENCY = re.compile(rf"us\$|[$€£¥₹]|{_CODES}")
_PERIOD = re.compile(r"\s*(?:/|per )\s*(h|d|mo|y)[a-z]*\.?$")
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "mio": 10**6}
_DECIMAL_POINT_CURRENCIES = ("usd", "gbp", "jpy", "inr")


def price_figure(text: str) -> str:
    """The number in a price, without its currency and period."""
    return re.sub(r"[.,]-$", "", _CURRENCY.sub("", _PERIOD.sub("", _folded(text))).strip())


def read_price(cell: Any, notation: Notation, header: str = "") -> tuple[Fraction, str, str]:
    """The amount, its currency and its period; the last two may be empty. Raises `ValueError`."""
    currency = period = ""
    figure = cell
    if isinstance(cell, str):
        figure = price_figure(cell)
        if sign := _CURRENCY.search(_folded(cell)):
            currency = _SIGNS.get(sign[0], sign[0])
        if per := _PERIOD.search(_folded(cell)):
            period = per[1]
    # A price has three decimals only by the hour, or in thousands: 1.200 € is twelve hundred.
    may_have_decimals = re.search(r"hour|\b(h|hr)\b|\d\s*[km]", f"{header} {cell}".lower())
    if currency in _DECIMAL_POINT_CURRENCIES:
        notation = replace(notation, decimal_mark=notation.decimal_mark or ".")
    elif currency and not may_have_decimals:
        notation = replace(notation, delimiter=";")
    try:
        number, scale = notation.quantity(figure, usually_whole=not may_have_decimals)
    except ValueError as error:
        if "may be" in str(error):
            raise
        scale = "unknown"
    if scale not in _SCALES:
        raise ValueError(f"expected a price such as 1200, $1,200 or 18k, not {cell!r}")
    if number < 0:
        raise ValueError(f"a price must be at least 0, not {cell!r}")
    if not scale and re.search(rf"_(k({_CODES})?|thousands)(_|$)", column_key(header)):
        scale = "k"
    return number * _SCALES[scale], currency, period


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().strip()
