"""What the Python suites share: a temporary folder, and the debug build run in it."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "target/debug/oraclebuild"
BUNDLE = ROOT / "examples/sample-history/made-up-history.bundle"


class ProjectTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        # Pins and paid answers stay out of the real data folder.
        data = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(mock.patch.dict(os.environ, XDG_DATA_HOME=data))

    def oraclebuild(self, *arguments):
        return subprocess.run(
            [PROGRAM, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )

    def ok(self, *arguments):
        ran = self.oraclebuild(*arguments)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        return ran.stdout
