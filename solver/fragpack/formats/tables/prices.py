"""Prices as people write them, such as $1,200, 18k or 3 €/GPU/hr, and their headers."""

import re
import unicodedata
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from fragpack.formats.tables.numbers import AmbiguousNumberError, Notation
from fragpack.formats.tables.table import column_key
from fragpack.model.units import currency_code

_CODES = "usd|eur|gbp|jpy|inr|chf|cad|aud|cny|rmb|sek|nok|dkk|pln|krw|brl|kr"
_CURRENCY = re.compile(rf"us\$|[$€£¥₹]|{_CODES}")
# What follows the amount, such as "/hr" or "per GPU-hour".
_TERMS = re.compile(r"\s*(?:/|per )\s*[a-z][a-z/. -]*$")
_PERIOD_WORDS = {
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "hourly"), "hour"),
    **dict.fromkeys(("d", "day", "days", "daily"), "day"),
    **dict.fromkeys(("mo", "mon", "mth", "month", "months", "monthly"), "month"),
    **dict.fromkeys(("y", "yr", "year", "years", "yearly", "annual"), "year"),
}
_CARD_WORDS = {"gpu", "card", "accelerator"}
_MACHINE_WORDS = {"machine", "node", "host", "server", "instance", "vm"}
_TERM_WORDS = {"per", "a", "an", "each", "unit", *_PERIOD_WORDS, *_CARD_WORDS, *_MACHINE_WORDS}
_HEADER = re.compile(
    r"((unit|list|hourly|monthly|yearly)_)?(price|cost)"
    r"(?P<rest>(_(?!cent(er|re)|code|id|unit|type)\w+)?)"
)
_REMARK = re.compile(rf"k?({_CODES})|k|thousands|us|dollars?|euros?|on|demand|spot|list|net|total")
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "mio": 10**6}
_DECIMAL_POINT_CURRENCIES = ("USD", "GBP", "JPY", "INR")


class Price(NamedTuple):
    """The currency and the period may be empty."""

    amount: Fraction
    currency: str
    period: str
    is_per_card: bool

    def of_machine(self, cards: int) -> float:
        if self.is_per_card and self.amount and not cards:
            raise ValueError("the price is for each GPU, and the machine has none")
        return float(self.amount * cards if self.is_per_card else self.amount)


def words_after_price(key: str) -> list[str] | None:
    """Those of a header that begins as a price does; None for any other."""
    found = _HEADER.fullmatch(key)
    return found["rest"].split("_")[1:] if found else None


def is_price_header(key: str) -> bool:
    """Only if every word is understood: a price per core is not the machine's."""
    words = words_after_price(key)
    return words is not None and _are_terms([w for w in words if not _REMARK.fullmatch(w)])


def _are_terms(words: list[str]) -> bool:
    """A price "per GPU node" may be for either."""
    is_unclear = not _CARD_WORDS.isdisjoint(words) and not _MACHINE_WORDS.isdisjoint(words)
    return _TERM_WORDS.issuperset(words) and not is_unclear


def is_per_card(header: str) -> bool:
    """As `Price (GPU-hour)` and `Rate per GPU` are, and `GPU server price` is not."""
    key = column_key(header.replace("/", " per "))
    words = words_after_price(key) or key.partition("per_")[2].split("_")
    return not _CARD_WORDS.isdisjoint(words) and _MACHINE_WORDS.isdisjoint(words)


def price_figure(text: str) -> str:
    """The number in a price, without its currency and period."""
    return re.sub(r"[.,]-$", "", _CURRENCY.sub("", _TERMS.sub("", _folded(text))).strip())


def read_price(cell: Any, notation: Notation, header: str = "") -> Price:
    """What the cell itself says. Raises `ValueError`."""
    currency, words = "", list[str]()
    figure = cell
    if isinstance(cell, str):
        figure = price_figure(cell)
        if sign := _CURRENCY.search(_folded(cell)):
            currency = currency_code(sign[0])
        if terms := _TERMS.search(_folded(cell)):
            words = column_key(terms[0]).split("_")
        if not _are_terms(words):
            raise _not_a_price(cell)
    # A price has three decimals only by the hour, or in thousands: 1.200 € is twelve hundred.
    may_have_decimals = re.search(r"hour|\b(h|hr)\b|\d\s*[km]", f"{header} {cell}".lower())
    if currency in _DECIMAL_POINT_CURRENCIES:
        notation = replace(notation, decimal_mark=notation.decimal_mark or ".")
    elif currency and not may_have_decimals:
        notation = replace(notation, delimiter=";")  # Where a dot may group thousands.
    try:
        number, scale = notation.quantity(figure, usually_whole=not may_have_decimals)
    except AmbiguousNumberError:
        raise
    except ValueError:
        raise _not_a_price(cell) from None
    if scale not in _SCALES:
        raise _not_a_price(cell)
    if number < 0:
        raise ValueError(f"a price must be at least 0, not {cell!r}")
    if not scale and re.search(rf"_(k({_CODES})?|thousands)(_|$)", column_key(header)):
        scale = "k"
    return Price(
        number * _SCALES[scale], currency, _period(words), not _CARD_WORDS.isdisjoint(words)
    )


def terms_in_header(header: str) -> tuple[str, str]:
    """The currency and the period that a header such as `Price (USD/hr)` names, or nothing."""
    words = column_key(header).split("_")
    codes = [word for word in words if re.fullmatch(_CODES, word)]
    sign = re.search(r"[$€£¥₹]", header)
    return currency_code(codes[0] if codes else sign[0] if sign else ""), _period(words)


def _period(words: list[str]) -> str:
    return next((_PERIOD_WORDS[word] for word in words if word in _PERIOD_WORDS), "")


def _not_a_price(cell: Any) -> ValueError:
    return ValueError(f"expected a price such as 1200, $1,200 or 18k, not {cell!r}")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().strip()
