"""Headless Chromium, for the HTML report."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.host import need

# The last keeps Chromium from looking up any host.
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1240,1000",
         "--host-resolver-rules=MAP * ~NOTFOUND"]


class Browser:
    def __init__(self):
        need(shutil.which("chromium") and shutil.which("chromedriver"), "Chromium and its driver")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)

    def open(self, path):
        self.driver.get(path.as_uri())
        return self.settle()

    def settle(self):
        """Waits for the charts, and fails if the page has logged anything."""
        self.driver.execute_async_script("""
            const done = arguments[0];
            const isBlank = (box) => box.checkVisibility() && !box.firstChild;
            const check = () => [...document.querySelectorAll(".figure")].some(isBlank)
                ? requestAnimationFrame(check) : done();
            requestAnimationFrame(() => requestAnimationFrame(check));""")
        logged = self.driver.get_log("browser")
        assert not logged, logged
        return self

    def emulate_theme(self, name):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": name}]})

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def find_all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.innerText)",
            selector)

    def rows(self, selector):
        """The cells of the first table inside."""
        return self.driver.execute_script("""
            return [...document.querySelector(arguments[0] + " tbody").rows].map(
                (row) => [...row.cells].map((cell) => cell.innerText.trim()))""", selector)

    def press(self, section, title):
        """Presses the first button there whose text starts with `title`."""
        texts = self.texts(f"{section} button")
        index = [text.startswith(title) for text in texts].index(True)
        self.find_all(f"{section} button")[index].send_keys(" ")
        return self.settle()

    def close(self):
        self.driver.quit()
