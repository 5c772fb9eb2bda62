"""Makes a test of `links` from advisories that cite their fixes, by hiding what they cite."""

import csv
import json
import re
import subprocess
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

Record = dict[str, Any]
Flaws = dict[str, list[Record]]

DIGITS = re.compile(r"(?<![0-9A-Za-z])(?=[0-9a-f]*\d)(?=[0-9]*[a-f])[0-9a-f]{7,40}(?![0-9A-Za-z])")
COMMIT_URL = re.compile(r"(?:/commits?/|/\+/|[?;&](?:id|h)=)([0-9a-f]{7,40})\b")
PSEUDO_VERSION = re.compile(r"v?\d+\.\d+\.\d+-[\w.-]*\d{14}-[0-9a-f]{12}(\+incompatible)?")
ISSUE_URL = re.compile(r"/(pull|issues?|merge_requests|cl|browse|c/.*/\+)/[A-Z-]*\d+|show_bug")
URL = re.compile(r"https?://[^\s<>()\[\]\"']+")
# Each way to hide: as advisories that link no commit often are, and harder and easier ones.
VARIANTS = ["usual", "no-issues", "pseudo-versions"]
MAX_BROUGHT = 40


@dataclass
class Case:
    name: str
    records: list[Record]
    fixes: set[str] = field(default_factory=set)
    # If not, no advisory cites the fix, and it is known from another source.
    was_linked: bool = True


@dataclass
class Change:
    origins: set[str]
    subject: list[str]
    lines: set[str]


@cache
def git(clone: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", clone, *arguments], check=False, capture_output=True)
    return done.stdout.decode(errors="replace")


def flaws_in(folder: Path) -> Flaws:
    records: dict[str, Record] = {}
    for path in sorted(folder.glob("**/*.zip")):
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                record = json.loads(archive.read(member))
                records[record["id"]] = record
    flaws: Flaws = defaultdict(list)
    for record in records.values():
        names = [record["id"], *(record.get("aliases") or []), *(record.get("upstream") or [])]
        cves = {it for it in names if it.startswith("CVE-")}
        if len(cves) < 2 and not record.get("withdrawn"):
            flaws[min(cves, default=record["id"])].append(record)
    return flaws


def cited_by(record: Record) -> set[str]:
    """The commits that a record links, and those that end its ranges if it links none."""
    references = [it for it in record.get("references") or [] if it.get("type") != "INTRODUCED"]
    linked = {sha for it in references for sha in COMMIT_URL.findall(it.get("url") or "")}
    ranges = [
        it for affected in record.get("affected") or [] for it in affected.get("ranges") or []
    ]
    events = [event for it in ranges if it.get("type") == "GIT" for event in it["events"]]
    # Only curl's ranges end at the fix. Others end at a release.
    return linked or {it["fixed"] for it in events if "fixed" in it and "CURL" in record["id"]}


def known_fixes_in(file: Path) -> dict[str, set[str]]:
    known = defaultdict(set)
    with file.open(newline="") as opened:
        for row in csv.DictReader(opened):
            known[row["advisory"]].add(row["sha"])
    return known


def cases_of(clone: Path, flaws: Flaws, known: dict[str, set[str]]) -> list[Case]:
    """The flaws with a cited or otherwise known fix on one of the clone's branches or tags."""
    commits = {it[:7]: it for it in git(clone, "rev-list", "--branches", "--tags").split()}
    cases = []
    for name, records in flaws.items():
        cited = {sha for record in records for sha in cited_by(record)}
        named = cited or known.get(name, set())
        fixes = {commits[it[:7]] for it in named if commits.get(it[:7], "").startswith(it)}
        if fixes:
            cases.append(Case(name, records, fixes, was_linked=bool(cited)))
    return cases


def unfixed_cases_of(name: str, clone: Path, flaws: Flaws) -> list[Case]:
    """The project's flaws from after the clone's last commit, for which no link is right."""
    last = git(clone, "log", "-1", "--format=%cs", "--branches").strip()
    known = {it.name for it in cases_of(clone, flaws, {})}
    return [
        Case(flaw, records)
        for flaw, records in flaws.items()
        if flaw not in known
        and min(it.get("published") or "" for it in records) > last
        and any(f"/{name}/commit/" in str(it.get("references")) for it in records)
    ]


def hidden(record: Record, variant: str) -> Record:
    def is_kept(url: str) -> bool:
        is_hidden_issue = variant == "no-issues" and ISSUE_URL.search(url)
        return not (COMMIT_URL.search(url) or re.search(r"[0-9a-f]{40}", url) or is_hidden_issue)

    def cleaned(text: str) -> str:
        text = URL.sub(lambda it: it[0] if is_kept(it[0]) else "", text)
        return DIGITS.sub("", PSEUDO_VERSION.sub("", text))

    def without_pseudo_versions(value: Any) -> Any:
        if isinstance(value, dict):
            kept = {
                name: it
                for name, it in value.items()
                if not PSEUDO_VERSION.search(str(it)) or not isinstance(it, str)
            }
            return {name: without_pseudo_versions(it) for name, it in kept.items()}
        return [without_pseudo_versions(it) for it in value] if isinstance(value, list) else value

    affected = [
        {**it, "ranges": [own for own in it.get("ranges") or [] if own.get("type") != "GIT"]}
        for it in record.get("affected") or []
    ]
    return {
        **record,
        "summary": cleaned(record.get("summary") or ""),
        "details": cleaned(record.get("details") or ""),
        "references": [it for it in record.get("references") or [] if is_kept(it.get("url") or "")],
        "affected": affected if variant == "pseudo-versions" else without_pseudo_versions(affected),
    }


@cache
def change_of(clone: Path, sha: str) -> Change:
    message = git(clone, "log", "-1", "--format=%B", sha)
    diff = git(clone, "diff", "-U0", "--no-renames", f"{sha}~", sha)
    changed = re.findall(r"^[-+](?![-+]{2} ).*[A-Za-z].*", diff, re.MULTILINE)
    return Change(
        {sha, *re.findall(r"cherry picked from commit ([0-9a-f]{40})", message)},
        re.sub(r"\[.*?\]|\(.*?\)", "", message.partition("\n")[0]).lower().split(),
        {re.sub(r"\s", "", it) for it in changed},
    )


def is_backport(one: Change, other: Change) -> bool:
    """One names the other, or they share half of their lines, or a fifth and their subject."""
    shared = len(one.lines & other.lines) / max(len(one.lines), len(other.lines), 1)
    return bool(one.origins & other.origins) or shared >= (
        0.2 if one.subject == other.subject else 0.5
    )


def is_right(clone: Path, case: Case, sha: str) -> bool:
    """Whether it is a cited commit, one that a cited merge brings, or a backport of either."""
    fixes = set(case.fixes)
    for cited in case.fixes:
        brought = git(clone, "rev-list", "--no-merges", f"{cited}~..{cited}").split()
        fixes |= set(brought) if len(brought) <= MAX_BROUGHT else set()
    return any(is_backport(change_of(clone, sha), change_of(clone, it)) for it in fixes)
