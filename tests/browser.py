"""The report's figures and marks, in Chromium. Usage: browser.py"""

import csv
import json
import re
import unittest

from browser_support import FIX, MARKUP, ChromiumTest
from playwright.sync_api import expect

CVE = "CVE-2099-0001"
IS_FIX, IS_NO_FIX = "this commit is a security fix", "this commit is no security fix"


class BrowserTest(ChromiumTest):
    def rebuild(self, page, *arguments):
        self.ok("run", *arguments)
        return self.open_report(page.context)

    def expect_marks(self, page, count):
        expect(page.get_by_role("button", name="Save")).to_have_text(
            re.compile(rf"\.csv \({count}\)$" if count else r"\.csv$")
        )

    def mark(self, page, row, verdict, label="", note=""):
        self.open_row(page, row)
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
                page.get_by_text("What each node read and gave").click()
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
        self.mark(page, relabelled, "Right")
        self.assertEqual(self.mark(page, missed, "Wrong"), missed)
        self.assertCountEqual(self.save(page)[1:], [*expected[:2], [missed, "false", ""]])

    def test_a_right_cve_keeps_its_weakness(self):
        self.build("cve")
        page = self.open_report()
        key = self.mark(page, CVE, "Right")
        self.assertEqual(self.save(page)[1], [key, self.rows("cve_fixes")[0]["cwe_final"], ""])

    def test_an_unknown_label_is_refused_and_the_known_ones_are_offered(self):
        self.build("history")
        page = self.open_report()
        self.open_row(page, FIX)
        page.get_by_role("button", name="Wrong").click()
        # CWE-16 is a category, and CWE-1000 a view.
        for label in ["CWE-16", "CWE-1000", "CWE-99999", "CWE-79, CWE-89", "none", MARKUP, "plum"]:
            page.get_by_label("Label").fill(label)
            expect(page.locator(".outcome")).to_have_text(
                f"“{label}” is no known label, so this mark will not be saved."
            )
        expect(page.locator(".offers button")).to_contain_text(["true", "false", "xss", "other"])
        expect(page.locator("datalist option", has_text="CWE-787")).to_have_count(1)
        page.keyboard.press("Escape")
        page.reload()
        expect(page.locator("td.mark.refused")).to_have_text("unknown label")
        expect(page.locator(".refusals")).to_contain_text("1 mark with an unknown label")
        expect(page.get_by_role("button", name="Save")).to_be_disabled()

        other = self.mark(page, "Refuse circular", "Wrong")
        self.assertEqual(self.save(page)[1:], [[other, "false", ""]])
        self.open_row(page, FIX)
        page.get_by_role("button", name="csrf").click()
        page.keyboard.press("Escape")
        self.save(page)
        self.ok("run")
        self.assertEqual(self.published("security_commits", FIX)["category"], "csrf")

    def test_a_label_may_be_spelt_as_the_pipeline_allows(self):
        for template, spellings in [
            ("history", {"cwe 079": "CWE-79", "Path Traversal": "path-traversal", " XSS ": "xss"}),
            ("history", {"no": "false", "-1": "false", "Not a fix": "false", "YES": "true"}),
            ("cve", {"cwe_79": "CWE-79", "89.0": "CWE-89", "None": "false", "0": "false"}),
        ]:
            with self.subTest(spellings):
                self.setUp()
                self.build(template)
                page = self.open_report()
                for row, label in enumerate(spellings):
                    self.mark(page, row, "Wrong", label)
                self.assertEqual([it[1] for it in self.save(page)[1:]], [*spellings.values()])
                self.ok("run")

    def test_any_label_is_saved_if_the_pipeline_names_none(self):
        self.ok("init", "history")
        for file in self.folder.rglob("*.yaml"):
            file.write_text(re.sub(r"(review: .*), labels: \w+", r"\1", file.read_text()))
        self.ok("run")
        page = self.open_report()
        self.mark(page, FIX, "Wrong", "My Own")
        self.assertEqual(self.save(page)[1:], [[FIX, "My Own", ""]])

    def test_a_cve_is_saved_once_however_the_file_spelt_it(self):
        self.ok("init", "cve")
        (self.folder / "corrections.csv").write_text("cve,label\ncve 2099_0001,79\n")
        self.ok("run")
        page = self.open_report()
        self.mark(page, CVE, "Wrong", "CWE-89")
        self.mark(page, "CVE-2099-0002", "Wrong", "xss")
        self.assertEqual(self.save(page)[1:], [[CVE, "CWE-89", ""]])
        self.ok("run")
        self.assertEqual(self.published("cve_fixes", CVE)["cwe_final"], "CWE-89")

    def expect_meanings(self, page, row, alone, typed):
        """`alone` has the label and its meaning for each verdict; `typed` those for some labels."""
        for verdict, usual in alone.items():
            for text, (label, meaning) in {"": usual, **typed}.items():
                key = self.mark(page, row, verdict, text)
                self.assertEqual(self.save(page)[1:], [[key, label, ""]])
                words = f"Will be saved as {label}: {meaning}."
                if (label == "false") != (usual[0] == "false"):
                    words += f" The label decides; {verdict} alone would say that {usual[1]}."
                self.open_row(page, row)
                expect(page.locator(".outcome")).to_have_text(words)
                page.get_by_role("button", name="Unmark").click()
                expect(page.locator(".outcome")).to_have_text("Nothing will be saved for this row.")
                page.keyboard.press("Escape")
                # Chromium ignores a page's downloads after ten in a second.
                page.wait_for_timeout(100)

    def test_a_commit_says_what_will_be_saved_for_it(self):
        self.build("history")
        page = self.open_report()
        yes, no = ("true", IS_FIX), ("false", IS_NO_FIX)
        typed = {
            "yes": yes,
            "no": no,
            "xss": ("xss", f"{IS_FIX}, and its category is xss"),
            "cwe 79": ("CWE-79", f"{IS_FIX}, and its weakness is CWE-79"),
        }
        self.expect_meanings(page, 0, {"Right": yes, "Wrong": no}, typed)
        self.go_to(page, "negatives")
        self.expect_meanings(page, 0, {"Right": no, "Wrong": yes}, typed)

    def test_a_cve_says_what_will_be_saved_for_it(self):
        self.build("cve")
        page = self.open_report()
        own, other = [(it, f"the weakness of this CVE is {it}") for it in ["CWE-22", "CWE-79"]]
        no = ("false", "this CVE is left with no CWE")
        self.expect_meanings(page, CVE, {"Right": own, "Wrong": no}, {"no": no, "79": other})

    def test_a_cve_with_no_weakness_is_right_to_have_none(self):
        self.ok("init", "cve")
        file = self.folder / "advisories/MADEUP-1.json"
        file.write_text(file.read_text().replace('"CWE-22"', ""))
        self.ok("run")
        page = self.open_report()
        self.mark(page, CVE, "Right", note="Too vague")
        self.assertEqual(self.save(page)[1:], [[CVE, "false", "Too vague"]])

    def test_right_keeps_a_label(self):
        self.build("history")
        first = self.open_report()
        self.mark(first, FIX, "Wrong", "XSS", "Seen")
        self.save(first)
        page = self.rebuild(first)
        self.expect_marks(page, 0)
        self.open_row(page, FIX)
        expect(page.locator(".outcome")).to_contain_text("Already corrected to xss")
        page.keyboard.press("Escape")

        # The first tab still shows the build from before the label.
        self.open_row(first, FIX)
        for _ in range(2):
            first.get_by_role("button", name="Right").click()
        first.keyboard.press("Escape")
        self.assertEqual(self.save(first)[1:], [[FIX, "xss", "Seen"]])

        page.reload()
        for typed, saved in [("", "Seen"), ("Seen again", "Seen again")]:
            self.mark(page, FIX, "Right", note=typed)
            self.assertEqual(self.save(page)[1:], [[FIX, "xss", saved]])
        page = self.rebuild(page)
        self.expect_marks(page, 0)
        row = self.published("security_commits", FIX)
        self.assertEqual((row["category"], row["correction_note"]), ("xss", "Seen again"))

    def test_an_old_mark_gives_way_to_a_label_in_the_file(self):
        self.build("history")
        page = self.open_report()
        saved = self.mark(page, "Refuse circular", "Wrong", "csrf")
        self.save(page)
        self.mark(page, FIX, "Right", note="Seen")
        self.go_to(page, "negatives")
        missed = self.mark(page, 0, "Wrong")
        (self.folder / "corrections.csv").write_text(
            f"sha,label\n{saved},ssrf\n{FIX[:8]},yes\n{FIX[:9]},xss\n{missed},redos\n"
        )
        self.assertCountEqual(
            self.save(self.rebuild(page))[1:],
            [[saved, "ssrf", ""], [FIX, "xss", "Seen"], [missed, "redos", ""]],
        )

    def test_a_mark_outranks_what_was_saved_before_it(self):
        self.build("history")
        page = self.open_report()
        self.mark(page, FIX, "Wrong")
        self.save(page)
        self.mark(page, FIX, "Right")
        page = self.rebuild(page)
        self.go_to(page, "negatives")
        # Among the negatives, a fix is a row that is wrong.
        expect(page.locator("tr", has_text=FIX[:10]).locator(".mark")).to_have_text("wrong")
        self.assertEqual(self.save(page)[1:], [[FIX, "true", ""]])

    def test_marks_stay_with_their_repository(self):
        # Both have the name `app`.
        self.commit("one/app", "Fix XSS in the viewer", "Tidy the parser")
        self.commit("two/app", "Fix XSS in the viewer", "Sort the imports")
        self.build("history", "--set=repo=one/app")
        page = self.open_report()
        fix = self.mark(page, 0, "Right", "csrf")
        self.go_to(page, "negatives")
        missed = self.mark(page, 0, "Wrong")

        page = self.rebuild(page, "--set=repo=two/app")
        self.expect_marks(page, 0)
        other = self.mark(page, 0, "Wrong")
        self.assertEqual(self.save(page)[1:], [[other, "false", ""]])
        (self.folder / "corrections.csv").unlink()

        self.commit("one/app", "Fix SQL injection in the search")
        page = self.rebuild(page, "--set=repo=one/app", "--set=negatives_per_fix=0")
        self.assertEqual(self.rows("negatives"), [])
        self.assertEqual(self.save(page)[1:], [[fix, "csrf", ""], [missed, "true", ""]])

    def test_marks_stay_with_their_data_when_keys_are_only_numbers(self):
        def report_of(texts, context=None, **columns):
            rows = [{"id": at, "text": it, "votes": len(texts)} for at, it in enumerate(texts)]
            self.build_rows(rows, {"text": "a.text", "votes": "a.votes", **columns})
            return self.open_report(context)

        page = report_of(["A red fox", "A grey owl", "A brown hare"])
        keys = [self.mark(page, it, "Wrong") for it in ["fox", "hare"]]
        page = report_of(["An old oak", "A tall elm"], page.context)
        self.expect_marks(page, 0)
        self.assertEqual(self.mark(page, "oak", "Right"), keys[0])

        more = ["A red fox", "A grey owl", "A brown hare", "A black cat"]
        page = report_of(more, page.context, twice="a.text ~ a.text")
        self.assertEqual(self.save(page)[1:], [[it, "wrong", ""] for it in keys])
        page = report_of(["A red fox", "A grey owl", "A white swan"], page.context)
        self.assertEqual(self.save(page)[1:], [[keys[0], "wrong", ""]])

    def test_marks_of_an_earlier_release_are_read(self):
        self.build("history")
        page = self.open_report()
        mark = {"verdict": "wrong", "usual": "false", "label": "XSS", "note": ""}
        page.evaluate(
            "it => localStorage.setItem(`oraclebuild:${location.pathname}:corrections.csv:sha`, it)",
            json.dumps([[FIX, mark], ["f" * 40, mark]]),
        )
        page.reload()
        self.assertEqual(self.save(page)[1:], [[FIX, "xss", ""]])

    def test_outputs_share_marks_in_a_browser_that_keeps_none(self):
        self.build("history")
        context = self.browser.new_context(offline=True)
        context.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
        page = self.open_report(context)
        self.mark(page, FIX, "Wrong")
        self.go_to(page, "negatives")
        missed = self.mark(page, 0, "Wrong")
        self.assertEqual(self.save(page)[1:], [[FIX, "false", ""], [missed, "true", ""]])

    def test_a_note_is_published_as_it_was_typed(self):
        cells = {"- a list": "'- a list", "'=A1": "''=A1", "'tis so": "'tis so"}
        more = {"=A1": "'=A1", "+a": "'+a", "@b": "'@b", "-1": "-1", "'-1": "''-1", "' =": "'' ="}
        for template, node, notes in [
            ("history", "security_commits", cells | more),
            ("cve", "cve_fixes", cells),
        ]:
            with self.subTest(template):
                self.setUp()
                self.build(template)
                page = self.open_report()
                keys = [self.mark(page, at, "Right", note=it) for at, it in enumerate(notes)]
                for _ in range(2):
                    saved = {it[0]: it[2] for it in self.save(page)}
                    self.assertEqual([saved[it] for it in keys], [*notes.values()])
                    page = self.rebuild(page)
                    published = {it["_key"]: it["correction_note"] for it in self.rows(node)}
                    self.assertEqual([published[it] for it in keys], [*notes])
                    self.expect_marks(page, 0)
                    self.mark(page, keys[0], "Right")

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
