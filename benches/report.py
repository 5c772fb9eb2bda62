"""Seconds to write the report of some 20,000 commits with their diffs, and to use it in Chromium.

Usage: python3 benches/report.py REPOSITORY    (one with well over 20,000 commits)
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import PROGRAM, history_project, measure, run
from playwright.sync_api import sync_playwright

ROWS = 20_000


@contextmanager
def timed(step: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    print(f"{step}: {time.monotonic() - started:.2f} s")


def main() -> None:
    repo = f"--set=repo={Path(sys.argv[1]).resolve()}"
    with tempfile.TemporaryDirectory() as name, sync_playwright() as driver:
        folder = history_project(Path(name))
        fixes = run(folder, repo).nodes()["security_commits"]["rows"]
        many = run(
            folder, repo, f"--set=negatives_per_fix={1.2 * ROWS / fixes}", "--set=max_leaking=1"
        )
        with timed("write"):
            measure([PROGRAM, "report"], folder)
        file = folder / "out/report.html"
        print(f"{many.nodes()['negatives']['rows']:,} rows, {file.stat().st_size / 2**20:.0f} MiB")

        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_context(offline=True).new_page()
        rows = page.locator(".rows tbody tr")
        with timed("open"):
            page.goto(file.as_uri())
            page.locator("nav").get_by_text("negatives").click()
            page.locator("main h1", has_text="negatives").wait_for()
            rows.first.wait_for()
        sha = rows.nth(9).locator("td").first.inner_text()
        with timed("search"):
            page.get_by_placeholder("Search").fill(sha)
            rows.first.filter(has_text=sha).wait_for()
        with timed("open a row"):
            rows.first.click()
            page.locator("dialog .key").wait_for()


if __name__ == "__main__":
    main()
