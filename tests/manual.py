"""Runs the manual's commands. Usage: manual.py

Each page's `sh` blocks run in order, in one folder, with the sample in place of a real project.
A block that needs a key, a server or a compiler is marked `sh online`, and is listed as skipped.
"""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

from harness import BUNDLE, PROGRAM, ROOT, ProjectTest

FIX = "c5b0c75"
OSV = "https://storage.googleapis.com/osv-vulnerabilities"


class ManualTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.project = self.folder / "project"
        subprocess.run(["git", "clone", BUNDLE, self.project], capture_output=True, check=True)
        (self.folder / ".gitconfig").write_text(
            f'[url "{self.project}"]\ninsteadOf = https://github.com/pallets/werkzeug\n'
        )

    def shell(self, script, folder, **variables):
        path = f"{PROGRAM.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables |= {"PATH": path, "HOME": str(self.folder), "GIT_ALLOW_PROTOCOL": "file"}
        command = ["bash", "-euxc", script]
        ran = subprocess.run(
            command, cwd=folder, env=variables, capture_output=True, text=True, check=False
        )
        self.assertEqual(ran.returncode, 0, ran.stderr[-3000:])

    def run_page(self, page, blocks):
        stand_ins = {
            r"(?<![$\w])PATH(?![=\w])|OTHER_CODE": self.project,
            r"\bSHA\b|\b[0-9a-f]{8}\b": FIX,
            rf"\bOSV\b|{OSV}": ROOT / "examples/cve/advisories",
            "s3://BUCKET/FOLDER": (self.folder / "remote").as_uri(),
        }
        script = "".join(blocks)
        for pattern, value in stand_ins.items():
            script = re.sub(pattern, str(value), script)
        folder = self.folder / "work"
        folder.mkdir()
        if "oraclebuild init" not in script:
            self.ok("init", "history", "work")
        (folder / "fixes.csv").write_text(f"sha\n{FIX}\n")
        (folder / "teams.csv").write_text("email,team\nnobody@made-up.invalid,none\n")
        self.shell(script, folder, REPO=str(self.project), C=FIX, P=f"{FIX}^")

    def test_each_page(self):
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
            blocks = re.findall(
                r"^```sh( online)?\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
            )
            if offline := [text for mark, text in blocks if not mark]:
                with self.subTest(page.name):
                    self.setUp()
                    self.run_page(page, offline)
            if any(mark for mark, _ in blocks):
                with self.subTest(page.name):
                    self.skipTest("its blocks that are marked `online`")

    def test_each_link_leads_somewhere(self):
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
            for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
                target = page.parent / file if file else page
                self.assertTrue(target.exists(), f"{page.name}: {file}")
                if anchor:
                    headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                    anchors = [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]
                    self.assertIn(anchor, anchors, page.name)


if __name__ == "__main__":
    unittest.main(verbosity=2)
