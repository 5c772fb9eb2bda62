"""The installed wheel: its command and its module. .ci/try-wheel runs this outside the checkout."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import oraclebuild

COMMAND = Path(sys.executable).with_name("oraclebuild")
STEP = """
import pyarrow

def measure(row, unit):
    return {"size": f"{len(row['text'])} {unit}", "arrow": pyarrow.__version__}
"""
PIPELINE = """
params: {unit: letters, shout: false}
nodes:
  notes: {op: read, path: notes.csv, key: id}
  sized: {op: python, over: notes, function: "step.py:measure", with: {unit: "{{ params.unit }}"}}
  kept: {op: export, over: sized}
"""


class WheelTest(unittest.TestCase):
    def setUp(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.dict(os.environ, XDG_DATA_HOME=str(folder / "data")))
        (folder / "project").mkdir()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder / "project")

    def command(self, *arguments):
        ran = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        return ran.stdout

    def own_step(self):
        Path("pipeline.yaml").write_text(PIPELINE)
        Path("step.py").write_text(STEP)
        Path("notes.csv").write_text("id,text\n-a,one\nb,three\n")

    def test_the_main_job_runs(self):
        self.command("init", "history")
        self.command("run")
        fixes = oraclebuild.table("security_commits", where="category == 'xss'", columns=["sha"])
        self.assertEqual(fixes.column_names, ["_key", "sha"])
        story = oraclebuild.why(fixes["sha"][0].as_py())["stories"][0]
        self.assertIn("is in security-commits", story["summary"])

    def test_the_module_builds_documents_into_chats(self):
        self.command("init", "sft")
        self.assertGreater(oraclebuild.plan()["nodes"]["pairs"]["shards_run"], 0)
        report = oraclebuild.run(quiet=True)
        chats = oraclebuild.table("chats")
        self.assertEqual(chats.num_rows, report["nodes"]["chats"]["rows"])
        self.assertEqual([it["role"] for it in chats["messages"][0].as_py()], ["user", "assistant"])
        with self.assertRaisesRegex(oraclebuild.Stopped, "--offline") as stopped:
            oraclebuild.run(params={"model": "openai:m"}, offline=True, quiet=True)
        self.assertIn("pairs", stopped.exception.report["nodes"])

    def test_a_step_has_the_packages_of_the_environment(self):
        self.own_step()
        self.command("run")
        report = oraclebuild.run(params={"unit": "chars", "shout": True}, force="notes", quiet=True)
        self.assertEqual(report["nodes"]["sized"]["rows_run"], 2)
        self.assertEqual(oraclebuild.table("sized")["size"].to_pylist(), ["3 chars", "5 chars"])
        self.assertEqual(oraclebuild.why("-a")["stories"][0]["key"], "-a")

    def test_an_error_says_what_the_program_said(self):
        self.own_step()
        with self.assertRaisesRegex(oraclebuild.Error, "did you mean `sized`") as failed:
            oraclebuild.run("size", quiet=True)
        self.assertEqual(failed.exception.status, 2)

    def test_python_runs_it_as_a_module(self):
        version = subprocess.check_output([sys.executable, "-m", "oraclebuild", "--version"])
        self.assertEqual(version.decode(), self.command("--version"))


if __name__ == "__main__":
    unittest.main(verbosity=2)
