"""How well the target `affected` finds the tags that advisories call affected.

Usage: python3 benches/affected.py KNOWN.csv CLONES [OWNER/NAME...]

The CSV has the columns repo, advisory, fix_shas and affected_tags, the last two separated by `;`.
CLONES has the clones as OWNER/NAME. No advisory is given to the run.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

from measuring import PROGRAM, history_project, measure

Pair = tuple[set[str], set[str]]


def found_for(clone: Path, known: list[dict[str, str]]) -> dict[str, set[str]]:
    with tempfile.TemporaryDirectory() as name:
        folder = history_project(Path(name) / "project")
        lines = [f"{sha},{it['advisory']}" for it in known for sha in it["fix_shas"].split(";")]
        (folder / "fixes.csv").write_text("\n".join(["sha,cve", *lines]))
        measure(
            [PROGRAM, "run", "affected", f"--set=repo={clone}", "--set=fixes=fixes.csv"], folder
        )
        lines = (folder / "out/affected-versions-osv.jsonl").read_text().splitlines()
        return {it["id"]: set(it["affected"][0]["versions"]) for it in map(json.loads, lines)}


def report(title: str, pairs: list[Pair]) -> None:
    right = sum(len(found & stated) for found, stated in pairs)
    found, stated = (sum(len(it[side]) for it in pairs) for side in (0, 1))
    mean = sum(2 * len(a & b) / (len(a) + len(b)) for a, b in pairs) / len(pairs)
    exact = sum(a == b for a, b in pairs)
    shares = [right / max(found, 1), right / stated, 2 * right / (found + stated), mean]
    print(
        "|", title, "|", len(pairs), "|", " | ".join(f"{it:.2f}" for it in shares), "|", exact, "|"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("projects", nargs="*", metavar="OWNER/NAME")
    arguments = parser.parse_args()
    with arguments.known.open(newline="") as file:
        known = list(csv.DictReader(file))
    print("| Project | Flaws | Precision | Recall | F1 | Mean F1 of a flaw | Exact |")
    pairs: list[Pair] = []
    for name in arguments.projects or sorted({it["repo"] for it in known}):
        own = [it for it in known if it["repo"] == name]
        if own and (arguments.clones / name).exists():
            found = found_for((arguments.clones / name).resolve(), own)
            stated = [set(it["affected_tags"].split(";")) for it in own]
            new = [
                (found.get(it["advisory"], set()), tags)
                for it, tags in zip(own, stated, strict=True)
            ]
            report(name, new)
            pairs += new
    report("All", pairs)


if __name__ == "__main__":
    main()
