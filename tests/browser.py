"""The report, in the Chromium on PATH. Usage: browser.py"""

import csv
import json
import shutil
import unittest

from harness import ProjectTest
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b>"


class BrowserTest(ProjectTest):
    @classmethod
    def setUpClass(cls):
        chromium = shutil.which("chromium")
        assert chromium, "install Chromium"
        quiet = ["--disable-background-networking", "--disable-component-update"]
        driver = cls.enterClassContext(sync_playwright())
        cls.browser = driver.chromium.launch(executable_path=chromium, args=quiet)
        cls.addClassCleanup(cls.browser.close)

    def open_report(self, context=None, **options):
        self.ok("report")
        context = context or self.browser.new_context(offline=True, **options)
        self.addCleanup(context.close)
        page, url, surprises = context.new_page(), (self.folder / "out/report.html").as_uri(), []
        page.on("pageerror", surprises.append)
        page.on("console", lambda it: surprises.append(it.text))
        page.on("request", lambda it: it.url.startswith(url) or surprises.append(it.url))
        self.addCleanup(self.assertEqual, surprises, [])
        page.goto(url)
        page.wait_for_selector("main h1")
        return page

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

    def mark(self, page, row, verdict, label="", note=""):
        page.locator(".rows tbody tr").nth(row).click()
        page.get_by_role("button", name=verdict).click()
        page.get_by_label("Label").fill(label)
        page.get_by_label("Note").fill(note)
        key = page.locator("dialog .key").inner_text()
        page.keyboard.press("Escape")
        return key

    def save(self, page):
        with page.expect_download() as download:
            page.get_by_role("button", name="Save").click()
        file = self.folder / download.value.suggested_filename
        download.value.save_as(file)
        return list(csv.reader(file.read_text().splitlines()))

    def test_the_figures_are_the_builds(self):
        self.build("history")
        nodes, fixes = json.loads(self.ok("run", "--json"))["nodes"], self.rows("security_commits")
        page = self.open_report()
        expect(page.locator(".stage .count").first).to_have_text(str(nodes["commits"]["rows"]))
        for name, dropped in nodes["candidates"]["filtered"].items():
            expect(page.locator(".drop", has_text=name).locator(".count")).to_have_text(
                f"−{dropped}"
            )
        in_eval = sum(it["split"] == "eval" for it in fixes)
        page.locator(".legend").get_by_role("button", name=f"eval {in_eval}").click()
        expect(page.locator(".rows tbody tr")).to_have_count(in_eval)
        expect(page.get_by_role("status")).to_have_text(f"{in_eval} of {len(fixes)} rows")

        page.get_by_role("link", name="Pipeline").click()
        expect(page.locator(".node")).to_have_count(len(nodes))
        page.locator(".node", has_text="candidates").click()
        expect(page.locator(".panel")).to_contain_text(f"{len(fixes)} rows")
        expect(page.locator(".panel")).to_contain_text("not flagged by triage")

    def test_a_row_opens_its_diff_and_its_why(self):
        for template, key in [
            ("history", "c5b0c75"),
            ("cve", "CVE-2099-0001"),
            ("invariants", "c5b0c75"),
        ]:
            with self.subTest(template):
                self.setUp()
                self.build(template)
                page = self.open_report()
                page.get_by_role("searchbox").fill(key)
                page.locator("td.key", has_text=key).first.click()
                expect(page.locator(".line.added").first).to_be_visible()
                page.get_by_role("button", name="Why").click()
                expect(page.locator(".step", has_text="model: rules").first).to_be_visible()
                expect(page.locator(".step.skipped").first).to_contain_text("skipped: ")

    def test_saved_marks_correct_the_next_run_and_keep_earlier_ones(self):
        self.build("history")
        page = self.open_report()
        wrong = self.mark(page, 0, "Wrong", note='=A1, "quoted"')
        relabelled = self.mark(page, 1, "Wrong", label="xss")
        page.reload()
        expect(page.locator("td.mark.wrong")).to_have_count(2)
        page.get_by_role("link", name="negatives").click()
        expect(page.locator("h1")).to_have_text("negatives")
        missed = self.mark(page, 0, "Wrong")
        saved = self.save(page)
        expected = [
            [wrong, "false", '\'=A1, "quoted"'],
            [relabelled, "xss", ""],
            [missed, "true", ""],
        ]
        self.assertEqual(saved, [["sha", "label", "note"], *expected])

        file = self.folder / "corrections.csv"
        file.write_text(file.read_text().replace(missed, missed[:9]))
        self.ok("run", "--set=corrections=corrections.csv")
        fixes = {it["sha"]: it for it in self.rows("security_commits")}
        self.assertNotIn(wrong, fixes)
        self.assertEqual(
            (fixes[relabelled]["category"], fixes[missed]["labeller"]), ("xss", "user")
        )

        page = self.open_report(page.context)
        expect(page.locator("td.mark.wrong")).to_have_count(0)
        page.get_by_role("searchbox").fill(relabelled)
        self.mark(page, 0, "Right")
        page.get_by_role("searchbox").fill(missed)
        self.assertEqual(self.mark(page, 0, "Wrong"), missed)
        self.assertCountEqual(self.save(page)[1:], [*expected[:2], [missed, "false", ""]])

    def test_a_right_cve_keeps_its_weakness(self):
        self.build("cve")
        page = self.open_report()
        page.get_by_role("searchbox").fill("CVE-2099-0001")
        key = self.mark(page, 0, "Right")
        self.assertEqual(self.save(page)[1], [key, self.rows("cve_fixes")[0]["cwe_final"], ""])

    def test_a_mark_is_saved_under_the_outputs_own_key(self):
        self.build_rows([{"id": 7}], {"slug": {"value": "'row-' ~ a.id", "role": "key"}})
        page = self.open_report()
        self.mark(page, 0, "Wrong")
        self.assertEqual(self.save(page), [["slug", "label", "note"], ["row-7", "wrong", ""]])

    def test_untrusted_text_stays_text(self):
        diff = f"diff --git a/{MARKUP} b/{MARKUP}\n@@ -1 +1 @@\n+{MARKUP}\n"
        row = {"id": MARKUP, "text": f"{MARKUP} \u202e\x1b[2J", "diff": diff, "big": 2**63 - 1}
        columns = {it: f"a.{it}" for it in row} | {
            "kind": {"value": "'<i>k</i>'", "role": "label", "doc": MARKUP}
        }
        self.build_rows([row, {"id": "__proto__", "text": "a b"}], columns)
        page = self.open_report()
        expect(page.locator(".rows tbody")).to_contain_text(f"{MARKUP} \\u202e\\u001b[2J")
        page.locator(".rows tbody tr").first.click()
        for tab, text in [("Diff", MARKUP), ("Columns", str(2**63 - 1)), ("Why", MARKUP)]:
            page.get_by_role("button", name=tab, exact=True).click()
            expect(page.locator("dialog .body")).to_contain_text(text)
            expect(page.locator("img, b:text-is('bold'), i:text-is('k')")).to_have_count(0)

    def test_twenty_thousand_rows_draw_one_page(self):
        rows = [
            {
                "id": f"{at:05}",
                "day": f"{2000 + at % 25}-01-01",
                "text": f"row number {at}",
                "diff": f"diff --git a/f b/f\n@@ -1 +1 @@\n+only_in_diff_{at}_\n",
            }
            for at in range(20_000)
        ]
        self.build_rows(rows, {it: f"a.{it}" for it in rows[0]})
        page = self.open_report()
        expect(page.get_by_role("status")).to_have_text("20,000 rows")
        self.assertLess(page.locator("#page *").count(), 1000)
        page.get_by_role("searchbox").fill("ONLY_IN_DIFF_19999_")
        expect(page.locator(".nothing")).to_contain_text("oraclebuild why")
        page.get_by_label("in diffs").check()
        page.locator("td.key", has_text="19999").click()
        expect(page.locator(".line.added")).to_contain_text("only_in_diff_19999_")

    def test_measures_and_both_themes(self):
        self.build("reviews")
        colours = []
        for scheme in ["light", "dark"]:
            page = self.open_report(color_scheme=scheme)
            colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        self.assertNotEqual(*colours)
        page.get_by_title("Light or dark").click()
        expect(page.locator("body")).to_have_css("background-color", colours[0])
        page.get_by_role("link", name="Measures").click()
        shares = [f"{100 * it['share']:.0f}%" for it in self.rows("agreement")]
        expect(page.locator(".gauge b")).to_have_text(shares)

    def test_an_output_with_no_rows_shows_what_dropped_them(self):
        self.build("blank", "--set=shortest=1000")
        page = self.open_report()
        expect(page.locator(".drop")).to_contain_text("too short")
        expect(page.get_by_role("status")).to_have_text("0 rows")


if __name__ == "__main__":
    unittest.main()
