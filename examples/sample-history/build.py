"""Builds made-up-history.bundle. The project, its flaws and its CVE-2099 ids are all made up.

Dates and identities are fixed, so the commit ids are the same on every machine.
Usage: python3 build.py [OUTPUT]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

IDENTITY = ("Made-up sample", "sample@example.invalid")


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.date = "2023-01-01"
        self.git("init", "--quiet", "--template=", "--initial-branch=main")

    def git(self, *arguments: str) -> str:
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env[f"GIT_{role}_NAME"], env[f"GIT_{role}_EMAIL"] = IDENTITY
            env[f"GIT_{role}_DATE"] = f"{self.date}T12:00:00Z"
        command = ["git", *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=env, text=True).strip()

    def append(self, path: str, text: str) -> None:
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as out:
            out.write(text)

    def insert(self, path: str, before: str, text: str) -> None:
        self.replace(path, before, text + before)

    def replace(self, path: str, old: str, new: str) -> None:
        file = self.folder / path
        content = file.read_text()
        if old not in content:
            raise ValueError(f"{path} does not hold {old!r}")
        file.write_text(content.replace(old, new, 1))

    def commit(self, date: str, message: str) -> str:
        self.date = date
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)
        return self.git("rev-parse", "HEAD")

    def merge(self, date: str, branch: str, message: str) -> None:
        self.date = date
        self.git("switch", "--quiet", "main")
        self.git("merge", "--quiet", "--no-ff", "--message", message, branch)
        self.git("branch", "--quiet", "--delete", branch)


def start(history: History) -> None:
    history.append("README.md", "# pinboard\n\nA made-up note server, used as sample data.\n")
    history.append("CHANGELOG.md", "# Changes\n")
    history.append("poetry.lock", 'templates = "1.0"\n')
    history.commit("2023-01-09", "Start the made-up pinboard project")
    for date, message, path, text in [
        (
            "2023-01-16",
            "Serve attachments",
            "pinboard/files.py",
            "def attachment(root, name):\n    path = root / name\n    return path.read_bytes()\n",
        ),
        (
            "2023-02-06",
            "Search notes by title",
            "pinboard/search.py",
            (
                "def search(db, title):\n"
                "    return db.execute(f\"SELECT id FROM notes WHERE title = '{title}'\")\n"
            ),
        ),
        (
            "2023-02-20",
            "Read multi-part uploads",
            "pinboard/upload.py",
            (
                "def read_parts(stream):\n    parts = []\n    for part in stream:\n"
                "        parts.append(part)\n    return parts\n"
            ),
        ),
        (
            "2023-03-06",
            "Sign in with a token",
            "pinboard/session.py",
            (
                "def is_valid(token, expected):\n    return token == expected\n\n\n"
                "def after_login(request):\n    return redirect(request.next)\n"
            ),
        ),
        (
            "2023-03-20",
            "Preview a note while typing",
            "static/preview.js",
            "function preview(box, note) {\n  box.innerHTML = note.title;\n}\n",
        ),
    ]:
        history.append(path, text)
        history.commit(date, message)
    history.git("branch", "release-1.0")


def ordinary_work(history: History) -> None:
    features = ["tags", "colours", "archive", "export", "reminders", "pinning", "sharing", "themes"]
    for number, feature in enumerate(features * 3):
        date = f"{2023 + (number + 3) // 12}-{(number + 3) % 12 + 1:02}-03"
        verb = ["list", "sort", "count"][number // len(features)]
        text = f"def {verb}_{feature}(board):\n    return board.{feature}.{verb}()\n\n\n"
        history.append(f"pinboard/{feature}.py", text)
        history.commit(date, f"Let boards {verb} their {feature}")
        if date[:7] in FIXES:
            FIXES[date[:7]](history)


def fix_traversal(history: History) -> None:
    history.insert(
        "pinboard/files.py",
        "    return path",
        "    path = Path(os.path.realpath(path))\n    if not path.is_relative_to(root):\n"
        "        raise PermissionError(name)\n",
    )
    history.append("tests/test_files.py", "def test_stays_in_root():\n    assert is_refused()\n")
    fix = history.commit(
        "2023-05-15",
        "Keep attachments inside their folder\n\n"
        "A crafted name allowed path traversal. This is CVE-2099-0001.\n\n"
        f"Reported-by: {IDENTITY[0]} <{IDENTITY[1]}>",
    )
    history.git("switch", "--quiet", "release-1.0")
    history.git("cherry-pick", "--no-commit", fix)
    history.commit("2023-05-17", f"[1.0] Attachment names\n\n(cherry picked from commit {fix})")
    history.git("tag", "v1.0.1")
    history.git("switch", "--quiet", "main")


def fix_query(history: History) -> None:
    history.git("switch", "--quiet", "--create", "search")
    old = "f\"SELECT id FROM notes WHERE title = '{title}'\""
    history.replace("pinboard/search.py", old, '"SELECT id FROM notes WHERE title = ?", [title]')
    history.commit("2023-08-14", "Fix SQL injection in the title search")
    history.merge("2023-08-16", "search", "Merge pull request #12\n\nFix SQL injection in search")


def bump_dependency(history: History) -> None:
    history.replace("poetry.lock", "1.0", "1.1")
    history.commit("2023-10-09", "Bump templates from 1.0 to 1.1\n\nFixes XSS, CVE-2099-0002.")


def fix_upload(history: History) -> None:
    guard = "        if len(parts) >= MAX_PARTS:\n            raise ValueError('too many parts')\n"
    history.insert("pinboard/upload.py", "        parts.append", guard)
    history.append("CHANGELOG.md", "- Uploads can no longer cause a denial of service.\n")
    history.commit("2023-11-13", "Limit the number of parts in an upload")


def fix_preview(history: History) -> None:
    history.replace("static/preview.js", "note.title", "escapeHtml(note.title)")
    history.commit("2024-02-12", "Escape titles in the preview to prevent XSS")


def fix_token(history: History) -> None:
    history.replace("pinboard/session.py", "token == expected", "compare_digest(token, expected)")
    history.commit("2024-06-10", "Compare tokens in constant time\n\nAvoids a timing attack.")


def fix_redirect(history: History) -> None:
    history.git("switch", "--quiet", "--create", "advisory")
    guard = "    if not is_local(request.next):\n        abort(400)\n"
    history.insert("pinboard/session.py", "    return redirect", guard)
    history.commit("2024-10-14", "Prevent an open redirect after signing in")
    history.merge("2024-10-15", "advisory", "Merge commit from fork")


def regression_test(module: str, function: str, setup: str, call: str) -> str:
    return (
        f"import unittest\n\nfrom pinboard.{module} import {function}\n\n\n"
        f"class Regression(unittest.TestCase):\n    def test_is_refused(self):\n{setup}"
        f"        with self.assertRaises(ValueError):\n            {call}\n"
    )


def fix_nesting(history: History) -> None:
    """Its test runs, and a rule finds the flaw."""
    history.append(
        "pinboard/outline.py",
        "def parse_outline(note):\n    titles = [note['title']]\n"
        "    for child in note['children']:\n        titles += parse_outline(child)\n"
        "    return titles\n",
    )
    history.commit("2025-01-13", "Read a note's outline")
    guard = "    if depth > 50:\n        raise ValueError('nested too deeply')\n"
    history.replace("pinboard/outline.py", "(note):\n", f"(note, depth=0):\n{guard}")
    history.replace("pinboard/outline.py", "(child)", "(child, depth + 1)")
    setup = (
        "        note = {'title': 'a', 'children': []}\n        for _ in range(60):\n"
        "            note = {'title': 'a', 'children': [note]}\n"
    )
    test = regression_test("outline", "parse_outline", setup, "parse_outline(note)")
    history.append("tests/test_outline.py", test)
    message = "Limit the depth of an outline\n\nA deeply nested note caused a denial of service."
    history.commit("2025-02-10", message)


def fix_alias_loop(history: History) -> None:
    """Its test runs, but the guard is far from the loop, where no rule looks."""
    history.append(
        "pinboard/aliases.py",
        "def add_alias(aliases, name, target):\n    aliases[name] = target\n\n\n"
        "def resolve(aliases, name):\n    while name in aliases:\n"
        "        name = aliases[name]\n    return name\n",
    )
    history.commit("2025-02-17", "Let a note have other names")
    guard = "    if name in aliases or resolve(aliases, target) == name:\n        raise ValueError(name)\n"
    history.insert("pinboard/aliases.py", "    aliases[name] = target", guard)
    test = regression_test("aliases", "add_alias", "", "add_alias({'a': 'b'}, 'b', 'a')")
    history.append("tests/test_aliases.py", test)
    message = "Refuse circular aliases\n\nThey caused an infinite loop, and so a denial of service."
    history.commit("2025-03-10", message)


FIXES = {
    "2023-05": fix_traversal,
    "2023-08": fix_query,
    "2023-10": bump_dependency,
    "2023-11": fix_upload,
    "2024-02": fix_preview,
    "2024-06": fix_token,
    "2024-10": fix_redirect,
}


def main() -> None:
    default = Path(__file__).with_name("made-up-history.bundle")
    output = (Path(sys.argv[1]) if len(sys.argv) > 1 else default).resolve()
    with tempfile.TemporaryDirectory() as folder:
        history = History(Path(folder))
        start(history)
        ordinary_work(history)
        fix_nesting(history)
        fix_alias_loop(history)
        history.git("bundle", "create", "--quiet", str(output), "--all")


if __name__ == "__main__":
    main()
