"""Users' text and our figures, as people read them."""

MISSING = "-"


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot move the cursor or fake a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def number(value: float | None) -> str:
    """A figure with thousands marked, and decimals only where it is small."""
    if value is None:
        return MISSING
    if abs(value) >= 1000 or value == round(value):
        return f"{round(value):,}"
    return f"{value:.4g}".replace("1000", "1,000") if abs(value) >= 1 else f"{value:.3g}"


def amount(value: float) -> str:
    """GPUs or money, to two decimals at most."""
    if 1e-9 < value < 0.005:
        return "<0.01"
    return f"{value:,.2f}".rstrip("0").removesuffix(".")


def gpus(value: float) -> str:
    return f"{amount(value)} GPU{'' if amount(value) == '1' else 's'}"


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
