"""Photograph the report that `make demo` writes. It needs chromium, and the extra ``test``."""

import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1] / "tests"))

if __name__ == "__main__":
    from browser import Browser

    with Browser(HERE) as browser:
        browser.open(Path("demo_report.html"))
        browser.screenshot(HERE / "report.png", down_to="#network")
