"""Finding one's way around the report, in Chromium. Usage: browser_views.py"""

import json
import os
import re
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import quote

from browser_support import FIX, LONG_DIFF, LOW_CONTRAST, MARKUP, ChromiumTest
from playwright.sync_api import expect

PHASES = ["read", "triage", "confirm", "label", "split", "publish"]
TRAVERSAL = "c5b0c75879ffaa5e98471bbc66e7e91e164b41cc"


def instance_of(schema):
    if "enum" in schema or "anyOf" in schema:
        return schema["enum"][0] if "enum" in schema else instance_of(schema["anyOf"][0])
    kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    if kind == "object":
        return {name: instance_of(it) for name, it in schema["properties"].items()}
    return {"array": [], "boolean": True, "string": "CWE-79"}.get(kind, 1)


class AgreeableModel(BaseHTTPRequestHandler):
    """An OpenAI-compatible server that says yes to each row."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        schema = request["response_format"]["json_schema"]["schema"]
        answer, prompt = instance_of(schema), request["messages"][-1]["content"]
        if "items" in answer:
            item = instance_of(schema["properties"]["items"]["items"])
            ids = re.findall(r'^\{"id":(\d+)', prompt, re.MULTILINE)
            answer = {"items": [item | {"id": int(it)} for it in ids]}
        choice = {"message": {"content": json.dumps(answer)}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(json.dumps(request)) // 3, "completion_tokens": 100}
        reply = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class ViewsTest(ChromiumTest):
    def expect_status(self, page, text):
        expect(page.get_by_role("status")).to_have_text(text)

    def figures(self, lines, kind):
        """The milliseconds or dollars on each line of the ranking."""
        texts = lines.locator(f".meter.{kind} .count").all_inner_texts()
        self.assertTrue(texts)
        units = {"s": 1000, "min": 60_000}
        return [float(it.strip("$").split()[0]) * units.get(it.split()[-1], 1) for it in texts]

    def expect_ranked(self, lines, kind):
        figures = self.figures(lines, kind)
        self.assertEqual(figures, sorted(figures, reverse=True))

    def test_the_address_holds_each_step_and_back_undoes_one(self):
        self.build_numbered()
        page = self.open_report()
        page.get_by_role("searchbox").press_sequentially("odd row")
        page.locator(".legend").get_by_title("kind 3:").click()
        page.locator("td.key", has_text="row-33").click()
        page.get_by_role("button", name="Why").click()

        sent = self.open_report(address=page.url[page.url.index("#") :])
        expect(sent.locator("dialog .key")).to_have_text("row-33")
        expect(sent.locator(".reason")).to_be_visible()
        sent.keyboard.press("Escape")
        expect(sent.get_by_role("searchbox")).to_have_value("odd row")
        self.expect_status(sent, "4 of 120 rows")

        page.go_back()
        expect(page.locator(".diff")).to_be_visible()
        page.go_back()
        expect(page.locator("dialog")).to_be_hidden()
        self.expect_status(page, "4 of 120 rows")
        for status in ["60 of 120 rows", "120 rows"]:
            page.go_back()
            self.expect_status(page, status)
        expect(page.get_by_role("searchbox")).to_have_value("")
        page.go_forward()
        self.go_to(page, "Pipeline")
        self.go_to(page, "kept")
        self.expect_status(page, "60 of 120 rows")

    def test_back_returns_to_a_row_from_another_page(self):
        self.build_numbered(3)
        page = self.open_report(address="#rows/kept?row=row-2")
        expect(page.locator("dialog")).to_be_visible()
        page.evaluate("location.hash = 'pipeline'")
        page.locator(".node").first.click()
        page.evaluate("history.go(-2)")
        expect(page.locator("dialog:modal .key")).to_have_text("row-2")

    def test_an_odd_address_stays_text(self):
        self.build_numbered(3)
        names = ["search", "row", "tab", "sort", "page", "is.kind", "is.nothing"]
        query = "&".join(f"{it}={quote(MARKUP)}" for it in names)
        page = self.open_report(address=f"#%E0%A4?{query}")
        expect(page.locator(".notice")).to_contain_text(f"no row {MARKUP}")
        expect(page.locator(".active")).to_contain_text(MARKUP)
        expect(page.locator("img, b:text-is('bold')")).to_have_count(0)
        page.get_by_role("button", name="Clear filters").click()
        self.expect_status(page, "3 rows")

    def test_page_down_scrolls_the_diff(self):
        self.build_numbered()
        for width, scroller in [(1280, "dialog .body"), (390, "dialog")]:
            page = self.open_report(viewport={"width": width, "height": 720})
            for focus in [None, "Right"]:
                self.open_row(page, 0)
                behind = page.evaluate("scrollY")
                if focus:
                    page.get_by_role("button", name=focus).focus()
                page.keyboard.press("PageDown")
                expect(page.locator(scroller)).not_to_have_js_property("scrollTop", 0)
                page.keyboard.press("End")
                expect(page.locator(".line").last).to_be_in_viewport()
                self.assertEqual(page.evaluate("scrollY"), behind)
                page.keyboard.press("Escape")

    def test_closing_a_row_returns_the_focus_to_it(self):
        self.build_numbered()
        page = self.open_report(address="#rows/kept?sort=key")
        page.get_by_role("button", name="row-50").focus()
        # A mark redraws the table, and the next row is on the next page.
        for key, row in [("r", "row-50"), ("j", "row-51")]:
            page.keyboard.press("Enter")
            expect(page.locator("dialog")).to_be_visible()
            page.keyboard.press(key)
            expect(page.locator("dialog .key")).to_have_text(row)
            page.keyboard.press("Escape")
            expect(page.get_by_role("button", name=row)).to_be_focused()

    def test_phases_are_ranked_by_time(self):
        self.build("history")
        page = self.open_report(address="#pipeline")
        phases = page.locator(".phase > summary")
        self.assertLessEqual({*PHASES}, {*phases.locator("b").all_inner_texts()})
        self.expect_ranked(phases, "time")
        expect(page.locator(".lead")).to_contain_text("The slowest node is")
        phases.filter(has_text="triage").click()
        self.expect_ranked(page.locator(".phase[open] .members"), "time")
        page.locator(".members").get_by_text("regate", exact=True).click()
        expect(page.locator(".panel h2")).to_contain_text("regate")

    def test_nodes_are_ranked_if_there_are_no_phases(self):
        self.build_numbered(3)
        page = self.open_report(address="#pipeline")
        expect(page.locator(".ranks > button")).to_have_count(2)
        self.expect_ranked(page.locator(".ranks"), "time")

    def test_a_build_with_model_costs(self):
        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), AgreeableModel))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}/v1"
        self.enterContext(
            mock.patch.dict(os.environ, OPENAI_BASE_URL=url, OPENAI_API_KEY="made-up")
        )
        self.ok("init", "history")
        with (self.folder / "pipeline.yaml").open("a") as file:
            file.write("\nmodels:\n  openai:mock:\n    price: {input: 100, output: 500}\n")
        ran = self.oraclebuild("run", "--set=model=openai:mock")
        spent = re.search(r"spent: \d+ requests, (\$[\d.]+)", ran.stdout + ran.stderr)
        self.assertTrue(ran.returncode == 0 and spent, ran.stdout + ran.stderr)
        page = self.open_report()
        expect(page.locator(".totals")).to_contain_text(f"answers worth {spent[1]}")
        expect(page.locator(".pass", has_text="triage")).to_have_text(
            re.compile(r"^triage.*\$\d+\.\d\d$")
        )
        self.go_to(page, "Pipeline")
        page.get_by_role("button", name="Rank by cost").click()
        page.reload()
        expect(page.locator(".lead")).to_contain_text("The costliest is")
        phases = page.locator(".phase > summary")
        self.expect_ranked(phases, "cost")
        self.assertAlmostEqual(sum(self.figures(phases, "cost")), float(spent[1][1:]), delta=0.03)

    def test_why_leads_with_the_reason_and_marks_the_words(self):
        self.build("history")
        page = self.open_report(address=f"#rows/security_commits?row={TRAVERSAL}&tab=why")
        expect(page.locator(".why > :first-child")).to_have_class("reason")
        self.assertIn(page.locator(".reason").inner_text(), self.ok("why", TRAVERSAL))
        expect(page.locator("blockquote")).to_contain_text("Keep attachments inside their folder")
        expect(page.locator("blockquote mark", has_text="traversal")).to_be_visible()
        expect(page.locator(".findings dt")).to_contain_text(["triage", "confirm"])
        expect(page.locator(".findings")).not_to_contain_text("Keep attachments")
        expect(page.locator(".step").first).to_be_hidden()

    def test_why_has_a_sentence_if_the_pipeline_gives_none(self):
        self.build_numbered(3)
        page = self.open_report(address="#rows/kept?row=row-1&tab=why")
        expect(page.locator(".reason")).to_contain_text("is in kept because it comes from a")
        expect(page.locator("blockquote")).to_have_text("an odd row")

    def test_markup_around_a_matched_word_stays_text(self):
        self.commit("app", "Fix XSS in <img src=x onerror=alert(1)> <b>bold", "Tidy the parser")
        self.build("history", "--set=repo=app")
        page = self.open_report()
        self.open_row(page, 0)
        page.get_by_role("button", name="Why").click()
        expect(page.locator("blockquote")).to_contain_text("<img src=x onerror=alert(1)> <b>bold")
        expect(page.locator("blockquote mark", has_text="XSS")).to_be_visible()
        expect(page.locator("img, .why :is(.reason, blockquote, .findings) b")).to_have_count(0)

    def test_clear_filters_clears_everything(self):
        self.build_numbered()
        page = self.open_report()
        page.locator(".legend").get_by_title("kind 3:").click()
        page.get_by_role("searchbox").fill("odd")
        for box in ["in diffs", "marked only"]:
            page.get_by_label(box).check()
        self.expect_status(page, "0 of 120 rows")
        page.get_by_role("button", name="Clear filters").click()
        self.expect_status(page, "120 rows")
        expect(page.get_by_role("searchbox")).to_have_value("")
        expect(page.locator(":checked, .legend [aria-pressed=true]")).to_have_count(0)
        self.assertTrue(page.url.endswith("#rows/kept"), page.url)

    def test_a_chart_has_every_category_and_its_bars_filter(self):
        self.build_numbered()
        page = self.open_report()
        chart = page.locator(".chart", has_text="kind 14")
        self.assertCountEqual(
            chart.locator(".name").all_inner_texts(), [f"kind {it}" for it in range(15)]
        )
        for kind, bar in [
            ("kind 14", chart.get_by_title("kind 14:").locator(".bar")),
            ("kind 12", chart.locator("rect", has_text="kind 12:").first),
        ]:
            bar.click()
            expect(page.locator("td[data-name=kind]")).to_have_text([kind] * 8)
        page.locator(".active").get_by_role("button").click()
        self.expect_status(page, "120 rows")

    def test_a_window_390_pixels_wide(self):
        self.build("history")
        page = self.open_report(viewport={"width": 390, "height": 800})
        overflowing = """() => [...document.querySelectorAll(
            "html, nav, .rows .scroll, td.title, dialog, dialog .body, .ranking"
        )].filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.className || it.localName)"""
        page.get_by_role("button", name="Go to the rows").click()
        expect(page.locator(".rows tbody tr").first).to_be_in_viewport(ratio=1)
        self.assertEqual(page.evaluate(overflowing), [])
        self.open_row(page, FIX)
        self.assertLess(page.locator("dialog .body").bounding_box()["y"], 400)
        self.assertLess(page.locator(".line .code").first.bounding_box()["x"], 60)
        for tab in ["Diff", "Why", "Columns"]:
            page.get_by_role("button", name=tab, exact=True).click()
            self.assertEqual(page.evaluate(overflowing), [], tab)
        page.locator("dialog dd").last.scroll_into_view_if_needed()
        expect(page.get_by_role("button", name="Close")).to_be_in_viewport()
        page.get_by_role("button", name="Close").click()
        self.go_to(page, "Pipeline")
        self.assertEqual(page.evaluate(overflowing), [])

    def test_the_chosen_theme_is_kept(self):
        self.build_numbered(3)
        page = self.open_report(color_scheme="light")
        for theme in ["dark", "light"]:
            page.get_by_title("Light or dark").click()
            page = self.open_report(page.context)
            expect(page.locator("html")).to_have_css("color-scheme", theme)

    def test_both_themes_meet_wcag_aa_contrast(self):
        def check(page):
            page.evaluate("document.querySelectorAll('details').forEach((it) => (it.open = true))")
            for scheme in ["light", "dark"]:
                page.emulate_media(color_scheme=scheme)
                self.assertEqual(page.evaluate(LOW_CONTRAST), [], f"{scheme} {page.url}")

        self.build("history")
        page = self.open_report()
        check(page)
        self.open_row(page, TRAVERSAL)
        for name in ["Right", "Wrong", "Columns", "Why"]:
            page.get_by_role("button", name=name).click()
            check(page)
        page.get_by_label("Label").fill("plum")
        check(page)
        page.keyboard.press("Escape")
        self.go_to(page, "Pipeline")
        check(page)
        self.setUp()
        self.build_numbered()
        check(self.open_report())
        self.setUp()
        self.build("reviews")
        check(self.open_report(address="#measures"))

    def test_ids_that_hold_numbers_sort_as_numbers(self):
        for ids in [
            [2, 10, 100],
            ["CVE-2020-9999", "CVE-2020-10000", "CVE-2021-0001"],
            ["-10", "-2", "1.25", "1.5", "9007199254740992", "9007199254740993"],
            ["10ffffffffff", "9affffffffff"],
        ]:
            self.build_rows([{"id": it} for it in reversed(ids)], {"id": "a.id"})
            page = self.open_report()
            expect(page.locator("td.key")).to_have_text([*map(str, ids)])
            page.locator("th button").first.click()
            expect(page.locator("td.key")).to_have_text([*map(str, reversed(ids))])

    def test_the_funnel_follows_the_phases(self):
        self.build("history")
        page = self.open_report()
        phases = page.locator(".funnel .phase").all_text_contents()
        self.assertEqual(phases, [it for it in PHASES if it in phases])
        lines = page.locator(".funnel").locator(".phase, .stage .name, .pass .name")
        expect(lines).to_contain_text(
            ["read", "commits", "triage", "regate", "candidates", "confirm", "diff_judge"]
            + ["publish", "security_commits"]
        )

    def test_a_diff_says_when_it_is_cut_short(self):
        rows = [
            {"id": "whole", "diff": LONG_DIFF, "diff_truncated": False, "diff_chars": 1},
            {"id": "cut", "diff": LONG_DIFF[:100], "diff_truncated": True, "diff_chars": 5000},
            {"id": "huge", "diff": LONG_DIFF + "+" * 200_000, "diff_truncated": False},
        ]
        self.build_rows(rows, {it: f"a.{it}" for it in rows[0]})
        page = self.open_report()
        for key, words in [("cut", "100 of 5,000"), ("huge", "the first 200,000"), ("whole", None)]:
            self.open_row(page, key)
            notices = [f"is cut short: it shows {words} characters"] * 2 if words else []
            expect(page.locator(".cut")).to_have_count(len(notices))
            if words:
                expect(page.locator(".cut")).to_contain_text(notices)
            page.keyboard.press("Escape")


if __name__ == "__main__":
    unittest.main()
