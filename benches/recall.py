"""Recall of known fixes, from the datasets that the history pipeline wrote.

Usage: python3 benches/recall.py KNOWN_FIXES.csv OWNER/NAME=REPOSITORY... [--set NAME=VALUE]...

The CSV has the columns repo and sha. Each repository is built twice in a cache of its own: as
shipped, and with a low threshold, so that rows can be ranked past the shipped cut.
"""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from measuring import PROGRAM, ROOT

SHARES = (0.01, 0.02, 0.05)
LOW_THRESHOLD = "threshold=1"


def oraclebuild(cache: Path, *arguments: str) -> str:
    command = [str(PROGRAM), f"--file={ROOT}/pipeline.yaml", f"--cache={cache}", "--json"]
    command += arguments
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def ranked(cache: Path, settings: list[str]) -> tuple[list[str], int]:
    """The flagged commits, surest first, and the number of all commits."""
    report = json.loads(oraclebuild(cache, "run", "labels", *(f"--set={it}" for it in settings)))
    shown = oraclebuild(cache, "show", "labels", "--columns", "confidence")
    rows = [json.loads(line) for line in shown.split("\n") if line]
    # Ties go by id, which knows nothing of the answer.
    rows.sort(key=lambda row: (-row["confidence"], row["_key"]))
    return [row["_key"] for row in rows], report["nodes"]["commits"]["rows"]


def recall(known: set[str], flagged: list[str]) -> float:
    return len(known.intersection(flagged)) / len(known)


def table_row(name: str, shares: list[float]) -> str:
    return f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", type=Path)
    parser.add_argument("repositories", nargs="+", metavar="OWNER/NAME=REPOSITORY")
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    with arguments.known.open(newline="") as file:
        fixes = list(csv.DictReader(file))

    print("| Project | Flagged | Recall | " + " | ".join(f"At {it:.0%}" for it in SHARES) + " |")
    print("|---" * (3 + len(SHARES)) + "|")
    results = []
    for name, path in (it.split("=", 1) for it in arguments.repositories):
        known = {row["sha"] for row in fixes if row["repo"] == name}
        settings = [f"repo={path}", *arguments.set]
        with tempfile.TemporaryDirectory() as cache:
            flagged, commits = ranked(Path(cache), settings)
            wider, _ = ranked(Path(cache), [*settings, LOW_THRESHOLD])
        at_shares = [recall(known, wider[: int(commits * share)]) for share in SHARES]
        results.append([len(flagged) / commits, recall(known, flagged), *at_shares])
        print(table_row(f"{name} ({len(known)} fixes)", results[-1]), flush=True)
    print(table_row("Mean", [statistics.mean(column) for column in zip(*results, strict=True)]))


if __name__ == "__main__":
    main()
