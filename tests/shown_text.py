"""What a printer or a page says, without its layout."""

import html
import io
import re

from rich.console import Console


def lines_of(printer, *arguments):
    text = io.StringIO()
    printer(Console(file=text, width=1000), *arguments)
    return [" ".join(line.split()) for line in text.getvalue().splitlines()]


def words_of(path):
    body = re.sub(r"(?s)<(script|style).*?</\1>", "", path.read_text())
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
