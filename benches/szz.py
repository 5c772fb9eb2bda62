"""How often `git_szz` names a known introducing commit, from the code alone.

Usage: python3 benches/szz.py KNOWN.csv CLONES [--fit] [--no-peer]

The CSV has the columns repo, fix_sha, introducer_shas and kind, and CLONES has the clones as
OWNER/NAME. A case with no clone is left out. Messages that blame a commit are not believed, since
that is where many known cases come from. The peer is R-SZZ: the latest commit that `git blame -w`
gives for the deleted lines of source files, blank and comment lines aside. `--fit` rewrites the
weights that the program is built with.
"""

import argparse
import csv
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import logit
from measuring import PROGRAM, ROOT

WEIGHTS = ROOT / "crates/security/src/git/szz/weights.txt"
PIPELINE = """
params: {repo: {type: path}}
nodes:
  fixes: {op: read, path: fixes.csv, key: sha, types: {sha: string}}
  files: {op: git_files, repo: "{{ params.repo }}", files: {ignored: .git-blame-ignore-revs}}
  szz:
    op: git_szz
    over: fixes
    repo: "{{ params.repo }}"
    ignore: "[files.ignored]"
    messages: false
    is_vulnerability: fixes.told == 1
    max_failed: 1
  result: {op: export, over: szz, file: private/result.jsonl}
"""
EITHER_WAY = re.compile("If|Days|Months|Years|Writer|RecentEdit|Tidies")
SOURCE = re.compile(r"\.(c|h|cc|cpp|hpp|cs|go|java|js|ts|php|py|rb|rs|pl|sh)$")
NO_CODE = re.compile(r"\s*($|//|/\*|\*[\s/]|\*$|# )")


def attributed(repository: str, fixes: dict[str, bool]) -> dict[str, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "pipeline.yaml").write_text(PIPELINE)
        lines = [f"{sha},{int(is_told)}" for sha, is_told in fixes.items()]
        (folder / "fixes.csv").write_text("\n".join(["sha,told", *lines]))
        command = [str(PROGRAM), f"--file={folder}/pipeline.yaml"]
        command += ["run", "result", f"--set=repo={repository}"]
        subprocess.run(command, check=True, capture_output=True)
        rows = map(json.loads, (folder / "out/private/result.jsonl").read_bytes().splitlines())
        return {row["_key"]: row for row in rows}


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


def is_vulnerability(case: dict[str, Any]) -> bool:
    return bool(case["kind"].startswith("vulnerability"))


def answered(known: list[dict[str, Any]], clones: Path) -> list[dict[str, Any]]:
    """Each case with its answer, and each vulnerability again, with the op told that it is one."""
    told = [{**it, "kind": f"{it['kind']}, told so"} for it in known if is_vulnerability(it)]
    for cases in (known, told):
        for name in {it["repo"] for it in cases}:
            own = [case for case in cases if case["repo"] == name]
            fixes = {it["fix_sha"]: cases is told for it in own}
            rows = attributed(str((clones / name).resolve()), fixes)
            for case in own:
                case.update(rows.get(case["fix_sha"], {}))
    return known + told


def fitted(known: list[dict[str, Any]]) -> dict[str, float]:
    """A vulnerability is given twice, and counts for more, since few are known."""
    cases, counts = [], []
    for case in known:
        weighed = json.loads(case.get("candidates") or "[]")
        choices = [(signs, sha in case["introducer_shas"]) for sha, _, signs in weighed[:60]]
        if any(is_right for _, is_right in choices):
            cases.append(choices)
            counts.append(1.5 if is_vulnerability(case) else 1)
    return logit.fit(cases, counts, lambda _: 2.0, lambda name: int(not EITHER_WAY.search(name)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    with arguments.known.open(newline="") as file:
        known = [it for it in csv.DictReader(file) if (arguments.clones / it["repo"]).exists()]
    known = answered(known, arguments.clones)
    if arguments.fit:
        WEIGHTS.write_text("".join(f"{name} {it}\n" for name, it in fitted(known).items()))
        return

    cases: Counter[tuple[str, str]] = Counter()
    right: Counter[tuple[str, str]] = Counter()
    for case in known:
        primary = case.get("primary")
        answers = {"all": primary, case.get("confidence") or "no answer": primary}
        if not arguments.no_peer:
            clone = str(arguments.clones / case["repo"])
            answers["all, by R-SZZ"] = latest_by_git(clone, case["fix_sha"])
        for level, answer in answers.items():
            cases[case["kind"], level] += 1
            right[case["kind"], level] += bool(answer and answer in case["introducer_shas"])
    print("| Kind | Confidence | Cases | Right |\n|---|---|---|---|")
    for key, count in sorted(cases.items()):
        print(f"| {key[0]} | {key[1]} | {count} | {right[key]} ({right[key] / count:.0%}) |")


if __name__ == "__main__":
    main()
