"""Users' text and shares, as people read them."""

from fragpack.wording import MISSING

TIME_UNIT = (
    "A time unit is that of the instance's arrivals and durations. "
    "State it in the instance's units to see hours and minutes."
)


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot move the cursor or fake a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def percent(share: float | None, decimals: int = 1) -> str:
    """A share of 1 as a percentage, which is never rounded to none or to all."""
    if share is None:
        return MISSING
    step, value = 10.0**-decimals, 100 * share
    if 1e-7 < value < step / 2:
        return f"<{step:.{decimals}f}%"
    if 1e-7 < 100 - value < step / 2:
        return f">{100 - step:.{decimals}f}%"
    return f"{value:,.{decimals}f}%"
