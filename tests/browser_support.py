"""What the report's suites share: builds to report on, and the Chromium on PATH."""

import json
import shutil
import subprocess
from pathlib import Path

from harness import ProjectTest
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b>"
FIX = "cce15040b99d4f900b83491799a02a5cdbb02eee"
# A function that lists what falls short of WCAG AA on the page as it stands.
LOW_CONTRAST = (Path(__file__).parent / "browser_contrast.js").read_text()
LONG_DIFF = "diff --git a/f b/f\n@@ -1,2 +1,401 @@\n same\n-old\n" + "+a new line\n" * 400


class ReportTest(ProjectTest):
    def build(self, template, *arguments):
        self.ok("init", template)
        self.ok("run", *arguments)

    def build_rows(self, rows, columns):
        (self.folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
        nodes = {
            "a": {"op": "read", "path": "a.jsonl", "key": "id"},
            "kept": {"op": "export", "over": "a", "columns": columns},
        }
        (self.folder / "pipeline.yaml").write_text(json.dumps({"nodes": nodes}))
        self.ok("run")

    def rows(self, node):
        return [json.loads(it) for it in self.ok("show", node, "--json").splitlines()]

    def published(self, node, key):
        return next(it for it in self.rows(node) if it["_key"] == key)

    def commit(self, repo, *subjects):
        folder = self.folder / repo
        git = ["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.invalid"]
        if not folder.exists():
            folder.mkdir(parents=True)
            subprocess.run([*git, "init", "--quiet"], check=True)
        for subject in subjects:
            (folder / f"{subject}.py").write_text(f"run({repo!r}, {subject!r})\n")
            subprocess.run([*git, "add", "."], check=True)
            subprocess.run([*git, "commit", "--quiet", "--no-gpg-sign", "-m", subject], check=True)

    def build_numbered(self, count=120):
        """Rows `row-1` and on, of 15 kinds, each with a long diff."""
        rows = [
            {
                "id": f"row-{at}",
                "day": f"{2020 + at % 4}-01-01",
                "text": f"an {'odd' if at % 2 else 'even'} row",
                "kind": f"kind {at % 15}",
                "diff": LONG_DIFF,
            }
            for at in range(1, count + 1)
        ]
        kind = {"value": "a.kind", "role": "label"}
        self.build_rows(rows, {it: f"a.{it}" for it in rows[0]} | {"kind": kind})


class ChromiumTest(ReportTest):
    @classmethod
    def setUpClass(cls):
        chromium = shutil.which("chromium")
        assert chromium, "install Chromium"
        quiet = ["--disable-background-networking", "--disable-component-update"]
        driver = cls.enterClassContext(sync_playwright())
        cls.browser = driver.chromium.launch(executable_path=chromium, args=quiet)
        cls.addClassCleanup(cls.browser.close)

    def open_report(self, context=None, address="", **options):
        self.ok("report")
        context = context or self.browser.new_context(offline=True, **options)
        self.addCleanup(context.close)
        page, url, surprises = context.new_page(), (self.folder / "out/report.html").as_uri(), []
        page.on("pageerror", surprises.append)
        page.on("console", lambda it: surprises.append(it.text))
        page.on("request", lambda it: it.url.startswith(url) or surprises.append(it.url))
        self.addCleanup(self.assertEqual, surprises, [])
        page.goto(url + address)
        page.wait_for_selector("main .status:not(:empty), .pipeline, .measures")
        return page

    def go_to(self, page, node):
        page.get_by_role("link", name=node).click()
        expect(page.locator("a[aria-current]")).to_contain_text(node)

    def open_row(self, page, row):
        """`row` is a place in the table, or words to search for."""
        page.get_by_role("searchbox").fill(row if isinstance(row, str) else "")
        page.locator(".rows tbody tr").nth(0 if isinstance(row, str) else row).click()
        page.wait_for_selector("dialog[open]")
