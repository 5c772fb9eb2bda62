"""Writes the known tags for affected.py, from the ranges that OSV records state.

Usage: python3 benches/stated_ranges.py OSV CLONES OWNER/NAME... > KNOWN.csv

A flaw is used if it links a commit of the clone, and each of its ranges starts at a release that has
a tag. Pre-releases are left out.
"""

import argparse
import csv
import re
import sys
from pathlib import Path

from hidden_links import COMMIT_URL, Record, flaws_in, git

Version = tuple[int, ...]


def version(text: str) -> Version | None:
    found = re.fullmatch(r"(?:v|REL|rel/[a-z-]+|[a-z]+-)?(\d+(?:\.\d+)+)(?:\.Final|\+\w+)?", text)
    return (*map(int, found[1].split(".")), 0, 0)[:4] if found else None


def own_entries(records: list[Record], project: str) -> list[Record]:
    """The entries for the project's own packages. Julia's `_jll` ones number their builds anew."""
    name = project.split("/")[1].lower()
    entries = [it for record in records for it in record.get("affected") or []]
    packages = [it.get("package", {}).get("name", "").lower() for it in entries]
    return [
        it for it, one in zip(entries, packages, strict=True) if name in one and "_jll" not in one
    ]


def stated_tags(entries: list[Record], tags: dict[str, Version]) -> set[str]:
    """Is empty if any end of a range is unknown."""
    ranges = [it for entry in entries for it in entry.get("ranges") or []]
    events = [it for one in ranges if one["type"] != "GIT" for it in one["events"]]
    stated: set[str] = set()
    if len(events) % 2:
        return stated
    for first, last in zip(events[::2], events[1::2], strict=True):
        start = version(first.get("introduced", ""))
        end = version(last.get("fixed") or last.get("last_affected", ""))
        if not start or not end or start not in tags.values():
            return set()
        stated |= {
            tag
            for tag, it in tags.items()
            if start <= it < end or it == end and "fixed" not in last
        }
    return stated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("osv", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("projects", nargs="+", metavar="OWNER/NAME")
    arguments = parser.parse_args()
    flaws, out = flaws_in(arguments.osv), csv.writer(sys.stdout)
    out.writerow(["repo", "advisory", "fix_shas", "affected_tags"])
    for name in arguments.projects:
        clone = arguments.clones / name
        commits = set(git(clone, "rev-list", "--branches", "--tags").split())
        tags = {tag: it for tag in git(clone, "tag").split() if (it := version(tag))}
        for advisory, records in flaws.items():
            urls = [it.get("url") or "" for one in records for it in one.get("references") or []]
            own = " ".join(it for it in urls if f"/{name.lower()}/" in it.lower())
            if fixes := commits.intersection(COMMIT_URL.findall(own)):
                stated = stated_tags(own_entries(records, name), tags)
                if stated and advisory.startswith("CVE-"):
                    out.writerow(
                        [name, advisory, ";".join(sorted(fixes)), ";".join(sorted(stated))]
                    )


if __name__ == "__main__":
    main()
