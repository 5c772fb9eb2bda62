"""Runs the manual's commands, and checks its links and generated pages. Usage: manual.py [-k PAGE]

Each page's `sh` and `python` blocks run in order, in one folder. Nothing leaves this machine:
- The sample history stands in for a real project, and a folder for a bucket.
- mock_providers.py stands in for the hosted models.
- manual_stand_ins.sh has the stand-ins for `cargo`, `pip` and `dask`.
"""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import unittest
from pathlib import Path

from harness import BUNDLE, PROGRAM, ROOT, ProjectTest
from mock_providers import Providers

sys.path.append(str(ROOT / "scripts"))
import reference

FIX = "c5b0c75"
OSV = "https://storage.googleapis.com/osv-vulnerabilities"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# What a command may read when it is run in a checkout.
CHECKOUT = ["cases", "examples", "phases", "prompts", "rules", "schema"]


def blocks_of(page):
    found = re.findall(r"^( *)```(\w*).*\n((?:.*\n)*?)\1```", page.read_text(), re.MULTILINE)
    return [(language, textwrap.dedent(text)) for _, language, text in found]


def as_shell(language, text):
    if language == "python":
        return f"python - <<'PYTHON'\n{text}PYTHON\n"
    if language != "sh":
        return ""
    if "--executor" in text:
        # Otherwise the page's earlier runs would leave the cluster nothing to do.
        text = f"rm -rf cache\n{text}"
    # `set -e` overlooks a failure before `&&`.
    return re.sub(
        r"^((?:oraclebuild|git|mkdir|cd) [^#\n]*?) && ", r"\1; ", text, flags=re.MULTILINE
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class PagesTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.project, self.work = self.folder / "project", self.folder / "work"
        subprocess.run(["git", "clone", BUNDLE, self.project], capture_output=True, check=True)
        self.work.mkdir()
        self.port = free_port()

    def install_module(self):
        """The Python module finds the program in the list of its package's files."""
        record = self.folder / "site/oraclebuild-0.dist-info/RECORD"
        record.parent.mkdir(parents=True)
        record.write_text(f"{PROGRAM},,\n")
        return f"{ROOT / 'python'}:{self.folder / 'site'}"

    def variables(self):
        programs = [PROGRAM.parent, Path(sys.executable).parent, ROOT / "target/semgrep/bin"]
        return self.enterContext(Providers()).variables() | {
            "PATH": ":".join([*map(str, programs), os.environ["PATH"]]),
            "HOME": str(self.folder),
            "GIT_ALLOW_PROTOCOL": "file",
            "HF_HUB_OFFLINE": "1",
            "SEMGREP_SEND_METRICS": "off",
            "SEMGREP_ENABLE_VERSION_CHECK": "0",
            "PYTHONPATH": self.install_module(),
            "SOURCE": str(ROOT),
            "LOGS": str(self.folder),
            "DASK_PORT": str(self.port),
            "REPO": str(self.project),
            "C": FIX,
            "P": f"{FIX}^",
        }

    def with_stand_ins(self, script):
        stand_ins = {
            r"(?<![$\w])PATH(?![=\w])|OTHER_CODE": self.project,
            r"\bSHA\b|\b[0-9a-f]{8}\b": FIX,
            rf"\bOSV\b|{OSV}": ROOT / "examples/cve/advisories",
            r"(?<=ecosystems=)[\w.,]+": "PyPI",
            r"(?<=min_projects=)\d+": "1",
            "s3://BUCKET/FOLDER": (self.folder / "remote").as_uri(),
            "SCHEDULER:8786": f"127.0.0.1:{self.port}",
            r"(?<=_API_KEY=)\.\.\.": "not-a-secret",
        }
        for pattern, value in stand_ins.items():
            script = re.sub(pattern, str(value), script)
        return script

    def write_inputs(self, script):
        """Writes the files that a page takes its reader to have."""
        if "examples/" in script:
            for name in CHECKOUT:
                left_by_runs = shutil.ignore_patterns("cache", "out", "params.yaml")
                shutil.copytree(ROOT / name, self.work / name, ignore=left_by_runs)
            shutil.copy(ROOT / "pipeline.yaml", self.work)
        elif "oraclebuild init" not in script or "cargo run" in script:
            self.ok("init", "history", "work")
        shutil.copytree(ROOT / "examples/sft/documents", self.work / "my-project/docs")
        (self.work / "fixes.csv").write_text(f"sha\n{FIX}\n")
        (self.work / "teams.csv").write_text("email,team\nnobody@made-up.invalid,none\n")
        (self.work / "repos.txt").write_text(f"{self.project}\n")
        urls = dict.fromkeys(re.findall(r"https://github\.com/[\w.-]+/[\w.-]+", script))
        with (self.folder / ".gitconfig").open("w") as config:
            for number, url in enumerate(urls):
                clone = self.another_project(number) if number else self.project
                config.write(f'[url "{clone}"]\ninsteadOf = {url}\n')

    def another_project(self, number):
        """A second copy of the sample would count as a fork, and have no rows of its own."""
        folder = self.folder / f"project-{number}"
        folder.mkdir()
        git = ["git", "-c", "user.name=Nobody", "-c", "user.email=nobody@made-up.invalid"]
        (folder / "page.py").write_text(f"TITLE = 'Project {number}'\n")
        for command in [["init"], ["add", "."], ["commit", "-m", "Add a page"]]:
            subprocess.run([*git, *command], cwd=folder, capture_output=True, check=True)
        return folder

    def run_page(self, page):
        script = "".join(as_shell(*it) for it in blocks_of(page))
        self.write_inputs(script)
        script = (ROOT / "tests/manual_stand_ins.sh").read_text() + self.with_stand_ins(script)
        log = self.folder / "log"
        with log.open("w") as output:
            shell = subprocess.Popen(
                ["bash", "-euxc", script],
                cwd=self.work,
                env=self.variables(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            self.assertEqual(shell.wait(timeout=600), 0, log.read_text()[-3000:])
        finally:
            # Ends what the page left running.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


for page in PAGES:
    if any(language in ("sh", "python") for language, _ in blocks_of(page)):
        name = re.sub(r"\W", "_", str(page.relative_to(ROOT).with_suffix("")))
        setattr(PagesTest, f"test_{name}", lambda self, page=page: self.run_page(page))


class TextTest(unittest.TestCase):
    def test_the_generated_pages_are_current(self):
        for page, text in reference.pages().items():
            self.assertEqual(page.read_text(), text, "run scripts/reference.py")

    def test_no_command_is_in_a_block_that_does_not_run(self):
        for page in PAGES:
            for language, _ in blocks_of(page):
                self.assertNotIn(language, ["bash", "shell", "console", "py"], page.name)

    def test_each_link_leads_somewhere(self):
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
            for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
                with self.subTest(f"{page.name}: {file}#{anchor}"):
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                        anchors = [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]
                        self.assertIn(anchor, anchors)


if __name__ == "__main__":
    unittest.main(verbosity=2)
