"""The report, in the Firefox and geckodriver on PATH. Usage: browser_firefox.py

Playwright cannot drive a released Firefox, so these use Selenium.
"""

import shutil
import unittest

from browser_support import FIX, LOW_CONTRAST, ReportTest
from selenium import webdriver
from selenium.common.exceptions import TimeoutException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

PATIENCE_SECONDS = 30


class FirefoxTest(ReportTest):
    @classmethod
    def setUpClass(cls):
        geckodriver = shutil.which("geckodriver")
        assert geckodriver, "install Firefox and geckodriver"
        options = webdriver.FirefoxOptions()
        options.add_argument("--headless")
        service = webdriver.FirefoxService(executable_path=geckodriver)
        cls.browser = cls.enterClassContext(webdriver.Firefox(options, service))
        cls.browser.implicitly_wait(PATIENCE_SECONDS)
        cls.browser.set_window_size(1280, 800)

    def open_report(self, address=""):
        self.ok("report")
        self.browser.get((self.folder / "out/report.html").as_uri() + address)
        self.find("main .status:not(:empty), .pipeline")

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def click(self, name):
        self.browser.find_element(By.XPATH, f"//button[contains(., '{name}')]").click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def expect(self, expression, value):
        def read():
            return self.browser.execute_script(
                f"const $ = (it) => document.querySelector(it); return ({expression})"
            )

        try:
            WebDriverWait(self.browser, PATIENCE_SECONDS, 0.05).until(lambda _: read() == value)
        except TimeoutException:
            self.assertEqual(read(), value, expression)

    def expect_text(self, selector, text):
        self.expect(f"$({selector!r})?.textContent", text)

    def test_filters_and_rows_are_in_the_address(self):
        self.build_numbered()
        self.open_report()
        self.find("[type=search]").send_keys("odd")
        self.find(".legend [title^='kind 3:'] .bar").click()
        self.click("row-33")
        self.browser.refresh()
        self.expect_text("dialog[open] .key", "row-33")
        self.browser.back()
        self.expect("$('dialog').open", False)
        self.expect_text(".status", "4 of 120 rows")
        self.browser.back()
        self.expect_text(".status", "60 of 120 rows")
        self.click("Clear filters")
        self.expect_text(".status", "120 rows")

    def test_the_keyboard_scrolls_the_diff_and_returns_to_the_row(self):
        self.build_numbered()
        self.open_report("#rows/kept?sort=key")
        self.click("row-9")
        self.find("dialog[open]")
        behind = self.browser.execute_script("return scrollY")
        self.press(Keys.PAGE_DOWN)
        self.expect("[$('dialog .body').scrollTop > 0, scrollY]", [True, behind])
        self.press("r", "j")
        self.expect_text("dialog .key", "row-10")
        self.press(Keys.ESCAPE)
        self.expect("document.activeElement.textContent", "row-10")
        self.browser.refresh()
        self.expect_text(".primary", "Save kept-marks.csv (1)")

    def test_each_view_has_contrast_in_the_theme_that_is_kept(self):
        self.build("history")
        self.open_report()
        for theme in ["dark", "light"]:
            self.find(".masthead .icon").click()
            self.browser.refresh()
            self.expect("getComputedStyle($('html')).colorScheme", theme)
            for address, view in [
                (f"rows/security_commits?row={FIX}", ".line.added"),
                (f"rows/security_commits?row={FIX}&tab=why", ".why mark"),
                ("pipeline", "details.phase"),
            ]:
                self.browser.execute_script("location.hash = arguments[0]", address)
                self.find(view)
                self.expect(f"({LOW_CONTRAST})()", [])

    def test_a_window_390_pixels_wide(self):
        self.build("history")
        self.ok("report")
        # Firefox's own window cannot be so narrow.
        frame = self.folder / "out/frame.html"
        frame.write_text('<iframe src="report.html" width="390" height="640"></iframe>')
        self.browser.get(frame.as_uri())
        self.browser.switch_to.frame(0)
        self.click(FIX[:10])
        self.find("dialog[open]")
        self.expect("innerWidth", 390)
        for selector in ["html", ".rows .scroll", "dialog"]:
            self.expect(f"$('{selector}').scrollWidth <= $('{selector}').clientWidth", True)


if __name__ == "__main__":
    unittest.main()
