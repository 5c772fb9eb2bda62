"""How often the target `attribution` names a known introducing commit.

Usage: python3 benches/szz.py KNOWN.csv OWNER/NAME=REPOSITORY...

The CSV has the columns repo, fix_sha, introducer_shas and kind. A case whose repository is not
given is left out. The peer is R-SZZ: the latest commit that `git blame -w` gives for the deleted
lines of source files, blank and comment lines aside.
"""

import argparse
import csv
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from measuring import PROGRAM, ROOT

PIPELINE = f"""
include: [{json.dumps(str(ROOT / "pipeline.yaml"))}]
nodes:
  result:
    op: export
    over: attribution
    file: private/result.jsonl
"""
SOURCE = re.compile(r"\.(c|h|cc|cpp|hpp|cs|go|java|js|ts|php|py|rb|rs|pl|sh)$")
NO_CODE = re.compile(r"\s*($|//|/\*|\*[\s/]|\*$|# )")


def attributed(repository: str, fixes: list[str]) -> dict[str, dict[str, str | None]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "pipeline.yaml").write_text(PIPELINE)
        (folder / "fixes.csv").write_text("\n".join(["sha", *fixes]))
        command = [str(PROGRAM), f"--file={folder}/pipeline.yaml"]
        command += ["run", "result", f"--set=repo={repository}", f"--set=fixes={folder}/fixes.csv"]
        subprocess.run(command, check=True, capture_output=True)
        rows = map(json.loads, (folder / "out/private/result.jsonl").read_bytes().splitlines())
        return {row["sha"]: row for row in rows}


def latest_by_git(repository: str, fix: str) -> str | None:
    def git(*arguments: str) -> str:
        done = subprocess.run(
            ["git", "-C", repository, *arguments], check=False, capture_output=True
        )
        return done.stdout.decode(errors="replace")

    blamed: list[tuple[int, str]] = []
    changed = git("diff", "--name-only", "-z", f"{fix}~", fix).split("\0")
    for path in filter(SOURCE.search, changed):
        diff = git("diff", "-U0", f"{fix}~", fix, "--", path)
        hunks = re.findall(r"^@@ -(\d+)(?:,(\d+))?", diff, re.MULTILINE)
        ranges = [f"-L{start},+{count or 1}" for start, count in hunks if count != "0"]
        if ranges:
            blame = git("blame", "-w", "--line-porcelain", *ranges, f"{fix}~", "--", path)
            entry = r"^([0-9a-f]{40}) .*?^committer-time (\d+).*?^\t([^\n]*)"
            lines = re.findall(entry, blame, re.MULTILINE | re.DOTALL)
            blamed += [(int(time), sha) for sha, time, text in lines if not NO_CODE.match(text)]
    return max(blamed)[1] if blamed else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", type=Path)
    parser.add_argument("repositories", nargs="+", metavar="OWNER/NAME=REPOSITORY")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    with arguments.known.open(newline="") as file:
        known = list(csv.DictReader(file))

    cases: Counter[tuple[str, str]] = Counter()
    right: Counter[tuple[str, str]] = Counter()
    for name, path in (it.split("=", 1) for it in arguments.repositories):
        own = [case for case in known if case["repo"] == name]
        rows = attributed(path, [case["fix_sha"] for case in own]) if own else {}
        for case in own:
            row = rows[case["fix_sha"]]
            primary = row["szz_primary_intro_sha"]
            answers = {"all": primary, row["szz_confidence"] or "no answer": primary}
            if not arguments.no_peer:
                answers["all, by R-SZZ"] = latest_by_git(path, case["fix_sha"])
            for level, answer in answers.items():
                cases[case["kind"], level] += 1
                right[case["kind"], level] += bool(answer and answer in case["introducer_shas"])
    print("| Kind | Confidence | Cases | Right |\n|---|---|---|---|")
    for key, count in sorted(cases.items()):
        print(f"| {key[0]} | {key[1]} | {count} | {right[key]} ({right[key] / count:.0%}) |")


if __name__ == "__main__":
    main()
