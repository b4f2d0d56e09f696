"""Making users' text safe to show on a terminal."""


def printable(text: str) -> str:
    """Escape control characters, so that a name cannot move the cursor or fake a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
