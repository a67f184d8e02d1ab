"""Headless Chromium, driven as a reader would drive the report."""

import json
import shutil
from importlib.util import find_spec

# Where the layout's genes are on the screen; the clicks themselves are the mouse's.
_PIXELS = """
const {drawing, genes} = explorer, pixels = drawing.projection();
const box = drawing.box.getBoundingClientRect();
return arguments[0].map((name) => pixels(genes.get(name).place))
    .map(([x, y]) => [x + box.left, y + box.top]);
"""


def why_no_browser():
    programs = [name for name in ("chromium", "chromedriver") if shutil.which(name) is None]
    if programs or find_spec("selenium") is None:
        return "needs selenium, and Debian's chromium and chromium-driver"
    return None


class Browser:
    def __init__(self, downloads, size=(1400, 1000)):
        if reason := why_no_browser():  # or selenium would try to download one
            raise RuntimeError(reason)
        from selenium import webdriver

        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        flags = "headless=new no-sandbox disable-dev-shm-usage disable-gpu hide-scrollbars"
        for flag in (*flags.split(), "disable-background-networking", "window-size={},{}"):
            options.add_argument(f"--{flag.format(*size)}")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = webdriver.ChromeService(shutil.which("chromedriver"))
        self.driver, self.downloads = webdriver.Chrome(options, service), downloads

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def open(self, path):
        self.driver.get(path.resolve().as_uri())
        self.wait_until_ready()

    def wait_until_ready(self):
        self.wait(lambda: self.all("body[data-ready]"))

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 60, 0.05).until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def rows(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0] + ' tbody tr')]"
            ".map((row) => [...row.cells].map((cell) => cell.textContent))",
            selector,
        )

    def press(self, selector, text):
        button = next(x for x in self.all(selector) if x.get_attribute("textContent") == text)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", button)
        button.click()

    def search(self, name):
        self.one("#search").clear()
        self.one("#search").send_keys(name)

    def click_between(self, *genes):
        """Click on one gene, or halfway between two."""
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        self.driver.execute_script("document.getElementById('network').scrollIntoView()")
        points = self.driver.execute_script(_PIXELS, genes)
        actions = ActionBuilder(self.driver, duration=0)
        x, y = (round(sum(values) / len(points)) for values in zip(*points, strict=True))
        actions.pointer_action.move_to_location(x, y).click()
        actions.perform()

    def download(self, name):
        path = self.downloads / name
        path.unlink(missing_ok=True)
        self.press("#download", "Download CSV")
        self.wait(lambda: path.exists() and path.stat().st_size)
        return path

    def problems(self):
        """Return the console's errors and warnings, and the requests for anything but the page."""
        logged = self.driver.get_log("browser")
        events = [json.loads(x["message"])["message"] for x in self.driver.get_log("performance")]
        sent = [x["params"] for x in events if x["method"] == "Network.requestWillBeSent"]
        urls = [x["request"]["url"] for x in sent if x["type"] != "Document"]
        remote = [url for url in urls if not url.startswith(("data:", "blob:", "chrome"))]
        return [x["message"] for x in logged if x["level"] in ("SEVERE", "WARNING")] + remote

    def screenshot(self, path, *, down_to=None):
        """Save the whole page, or its top down to the end of an element."""
        end = self.one(down_to or "footer").rect
        size = self.driver.get_window_size()
        border = size["height"] - self.driver.execute_script("return innerHeight")
        self.driver.set_window_size(size["width"], end["y"] + end["height"] + border + 16)
        self.driver.execute_async_script("scrollTo(0, 0); setTimeout(arguments[0], 500)")
        self.driver.save_screenshot(path)
        self.driver.set_window_size(**size)
