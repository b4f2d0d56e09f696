"""Chromium and Firefox, driven by WebDriver as a person would use them."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.ui import Select, WebDriverWait

_PROGRAMS = {
    "chromium": (("chromium", "chromium-browser"), ("chromedriver",)),
    "firefox": (("firefox-esr", "firefox"), ("geckodriver",)),
}
BROWSERS = list(_PROGRAMS)


def start(name):
    """Skips the test unless the browser and its driver are on the PATH. Nothing is downloaded."""
    program, driver = (next(filter(None, map(shutil.which, n)), None) for n in _PROGRAMS[name])
    if not (program and driver):
        pytest.skip(f"{name} or its driver is not installed")
    options = webdriver.FirefoxOptions() if name == "firefox" else webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    if name == "firefox":
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    for flag in ("--disable-gpu", "--disable-component-update", "--disable-smooth-scrolling"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    """One tab. Elements are named by CSS selectors."""

    def __init__(self, driver):
        self.driver, self.run, self.errors = driver, driver.execute_script, []
        driver.script.add_javascript_error_handler(lambda entry: self.errors.append(entry.text))

    def open(self, url, width, height):
        self.driver.get("about:blank")
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )
        self.driver.get(url)

    def find(self, selector, at=0):
        return self.driver.find_elements("css selector", selector)[at]

    def each(self, selector, expression):
        """The value of a JavaScript expression of `node`, for each element."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(node => {expression})"
        return self.run(script, selector)

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "node.textContent")]

    def choose(self, name, text):
        Select(self.find(f"select[name={name}]")).select_by_visible_text(text)

    def press(self, *keys):
        """Hold the keys down together."""
        actions = webdriver.ActionChains(self.driver)
        for key in keys:
            actions.key_down(key)
        for key in reversed(keys):
            actions.key_up(key)
        actions.perform()

    def type(self, text):
        webdriver.ActionChains(self.driver).send_keys(text).perform()

    def hover(self, element):
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        webdriver.ActionChains(self.driver, duration=0).move_to_element(element).perform()

    def tap(self, element):
        actions = ActionBuilder(self.driver, mouse=PointerInput("touch", "finger"), duration=0)
        actions.pointer_action.move_to(element).pointer_down().pointer_up()
        actions.perform()

    def wait_for(self, expression):
        WebDriverWait(self.driver, 20, 0.05).until(lambda _: self.run(f"return {expression}"))

    def focused(self):
        return self.driver.switch_to.active_element.accessible_name

    def is_on_screen(self, selector):
        box = self.each(selector, "node.getBoundingClientRect().toJSON()")[0]
        width, height = self.run("return [innerWidth, innerHeight]")
        return (
            0 <= box["left"] < box["right"] <= width and 0 <= box["top"] < box["bottom"] <= height
        )
