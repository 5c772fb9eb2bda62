"""The recall and precision of each kind of `evidence`, against known vulnerable functions.

Usage: python3 benches/evidence.py ORACLEBUILD KNOWN.csv CLONES [--osv DIR] [--list]

The CSV has the columns repo, fix_sha, path, function and source. CLONES holds
github.com/OWNER/NAME; a fix that is not there is left out, and counted. The CVE pipeline that the
binary ships runs on one record for each fix, which cites that commit alone. The record has the
words of an advisory in DIR's zip files that cites the commit, or none. No model is asked, so
nothing is `named-by-analysis`. A fix's list may be incomplete, which understates precision; one
that was drawn from the fix's diff overstates that of `only-function`.
"""

import argparse
import csv
import json
import re
import subprocess
import tempfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measuring import measure, require

# Unlike the target `functions`, this keeps an eval row whose body is also in train.
PIPELINE = """
include: [corpus/pipeline.yaml]
nodes:
  result:
    op: export
    over: pairs
    formats: [jsonl]
    columns:
      - cve: cves.cve
      - corpus/schema/function-columns.yaml
"""
CHANGED, ANY = "every changed function", "any evidence"

Row = dict[str, Any]
# A repository and a full commit id.
Fix = tuple[str, str]


def locate(known: list[Row], clones: Path) -> tuple[dict[Fix, list[Row]], Counter[str]]:
    """The rows of each fix that is at hand, and how many rows are left out for each reason."""
    fixes: dict[Fix, list[Row]] = defaultdict(list)
    cited, absent = defaultdict(list), Counter[str]()
    for row in known:
        cited[row["repo"], row["fix_sha"]].append(row)
    for (repo, sha), rows in cited.items():
        clone = clones / "github.com" / repo
        if not clone.is_dir():
            absent["repository"] += len(rows)
            continue
        command = ["git", "-C", str(clone), "rev-parse", "--verify", f"{sha}^{{commit}}"]
        done = subprocess.run(command, check=False, capture_output=True, text=True)
        if done.returncode == 0:
            fixes[repo, done.stdout.strip()] += rows
        else:
            absent["commit"] += len(rows)
    return dict(fixes), absent


def advisories(folder: Path) -> Iterator[Row]:
    for path in sorted(folder.rglob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            names = (it for it in sorted(archive.namelist()) if it.endswith(".json"))
            yield from (json.loads(archive.read(it)) for it in names)


def words_by_commit(folder: Path) -> dict[str, Row]:
    """As in the pipeline, a GHSA record's words come first, then the CVE's own."""
    words: dict[str, Row] = {}
    worded = [it for it in advisories(folder) if it.get("summary") or it.get("details")]
    worded.sort(key=lambda it: [not it["id"].startswith(start) for start in ("GHSA-", "CVE-")])
    for record in worded:
        links = record.get("references") or []
        cited = [it["url"] for it in links if it.get("type") not in ("INTRODUCED", "EVIDENCE")]
        for affected in record.get("affected") or []:
            for span in affected.get("ranges") or []:
                cited += [it.get("fixed", "") for it in span.get("events") or []]
        for sha in re.findall(r"\b[0-9a-f]{40}\b", " ".join(cited)):
            words.setdefault(sha, {key: record.get(key, "") for key in ("summary", "details")})
    return words


def changed(
    program: Path, fixes: list[Fix], words: dict[str, Row], clones: Path
) -> dict[Fix, list[Row]]:
    cves = {f"CVE-2099-{10_000 + at}": fix for at, fix in enumerate(fixes)}
    rows: dict[Fix, list[Row]] = {fix: [] for fix in fixes}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure([program, "init", "cve", "corpus"], folder)
        (folder / "pipeline.yaml").write_text(PIPELINE)
        (folder / "records").mkdir()
        for cve, (repo, sha) in cves.items():
            link = {"type": "FIX", "url": f"https://github.com/{repo}/commit/{sha}"}
            record = {"id": cve, "modified": "2099-01-01T00:00:00Z", "references": [link]}
            (folder / f"records/{cve}.json").write_text(json.dumps(record | words.get(sha, {})))
        settings = [f"--set=advisories={folder}/records", f"--set=clones={clones}"]
        measure([program, "run", "result", *settings], folder, {"GIT_ALLOW_PROTOCOL": "file"})
        for row in map(json.loads, (folder / "out/result.jsonl").read_bytes().splitlines()):
            rows[cves[row["cve"]]].append(row)
    return rows


def is_same(known: Row, ours: Row) -> bool:
    """By file and name, and by class where both give one. The CSV tells no overloads apart."""
    *classes, name = re.split(r"\.|::", known["function"])
    for path, whole in (ours["path"], ours["name"]), (ours["before_path"], ours["before_name"]):
        *scopes, own = re.split(r"\.|::", re.sub(r"(?<=\w)\s*(\(.*\)|<.*>)", "", whole or ""))
        is_in_class = not classes or not scopes or classes[-1] in scopes
        if (path, own) == (known["path"], name) and is_in_class:
            return True
    return False


def kinds(ours: Row) -> list[str]:
    return [CHANGED, *([ANY] if ours["evidence"] else []), *ours["evidence"]]


def share(part: int, whole: int) -> str:
    return f"{part}/{whole}" + (f" ({part / whole:.0%})" if whole else "")


def print_scores(title: str, fixes: list[tuple[list[Row], list[Row]]], every: list[str]) -> None:
    """Each fix is its known functions and our rows."""
    recalled, given, right = Counter[str](), Counter[str](), Counter[str]()
    for known, rows in fixes:
        for case in known:
            recalled.update({kind for it in rows if is_same(case, it) for kind in kinds(it)})
        for row in rows:
            given.update(kinds(row))
            right.update(kinds(row) if any(is_same(it, row) for it in known) else [])
    cases = sum(len(known) for known, _ in fixes)
    for kind in every:
        scores = f"{share(recalled[kind], cases)} | {share(right[kind], given[kind])}"
        print(f"| {title} | {len(fixes)} | {kind} | {scores} |")


def print_differences(fix: Fix, known: list[Row], rows: list[Row]) -> None:
    place = f"{fix[0]} {fix[1][:12]}"
    for case in known:
        if not any(is_same(case, it) for it in rows):
            beside = [it["name"] for it in rows if case["path"] in (it["path"], it["before_path"])]
            found = f"{len(rows)} rows, in this file: {' '.join(beside[:8]) or 'none'}"
            print(f"missed {place} {case['path']} {case['function']} | {found}")
    for row in rows:
        if row["evidence"] and not any(is_same(it, row) for it in known):
            print(f"unlisted {place} {row['path']} {row['name']} | {' '.join(row['evidence'])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, metavar="ORACLEBUILD")
    parser.add_argument("known", type=Path, metavar="KNOWN.csv")
    parser.add_argument("clones", type=Path, metavar="CLONES")
    parser.add_argument("--osv", type=Path, metavar="DIR", help="a folder of OSV's zip files")
    parser.add_argument("--list", action="store_true", help="print each difference")
    arguments = parser.parse_args()
    with arguments.known.open(newline="") as file:
        known = list(csv.DictReader(file))
    fixes, absent = locate(known, arguments.clones)
    require(bool(fixes), f"{arguments.clones} has none of the fixes")
    words = words_by_commit(arguments.osv) if arguments.osv else {}
    rows = changed(arguments.program.resolve(), list(fixes), words, arguments.clones.resolve())
    if arguments.list:
        for fix, cases in fixes.items():
            print_differences(fix, cases, rows[fix])

    worded = [fix for fix in fixes if fix[1] in words]
    print(f"{len(known) - absent.total()} of {len(known)} known functions are measured.")
    print(f"{absent['repository']} lack their repository, and {absent['commit']} their commit.")
    print(f"{len(fixes)} fixes in {len({repo for repo, _ in fixes})} repositories:", end=" ")
    print(f"{len(worded)} have an advisory, and {sum(not it for it in rows.values())} give no row.")
    seen = {kind for own in rows.values() for it in own for kind in it["evidence"]}
    every = [CHANGED, ANY, *sorted(seen)]
    print("\n| Source | Fixes | Kind | Recall | Precision |\n|---|---|---|---|---|")
    for source in sorted({it["source"] for cases in fixes.values() for it in cases}):
        own = [([it for it in fixes[fix] if it["source"] == source], rows[fix]) for fix in fixes]
        print_scores(source, [it for it in own if it[0]], every)
    print_scores("all", [(fixes[fix], rows[fix]) for fix in fixes], every)
    print_scores("all with an advisory", [(fixes[fix], rows[fix]) for fix in worded], every)


if __name__ == "__main__":
    main()
