"""What a reader does with a report in a browser, and sees there."""

from selenium.webdriver import Keys

from small_cases import HOSTILE

SHOWN = HOSTILE.replace("\x1b", "\\x1b")
DESKTOP, PHONE = (1280, 800), (390, 700)


def names(page):
    return page.texts(".card .name")


def legend(page):
    return page.texts(".legend li:not(.hint)")


def search(page, query):
    page.run("arguments[0].focus(); arguments[0].select()", page.find("[name=query]"))
    page.type(query or Keys.BACKSPACE)
    return page.texts("[role=status]")[0]


def show_before(page):
    page.find("[name=view]").click()


def layers(page, name):
    pieces = f".card[aria-label='{name}'] .slot > *"
    return page.each(pieces, "`${[...node.classList].at(-1)} ${node.style.height}`")


def cut_elements(page):
    cut = "node.scrollWidth > node.clientWidth + 1 && node.outerHTML"
    return list(filter(None, page.each("html, section, .table, td, .tile, .name", cut)))
