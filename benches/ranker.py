"""How many known fixes the target `scores` ranks highly, beside the rules.

Usage: python3 benches/ranker.py KNOWN.csv CLONES OWNER/NAME...

The CSV has the columns repo, sha and cwe, and CLONES has the clones as OWNER/NAME. Give projects
that the ranker was not trained on. Each figure is a share of a project's known fixes or commits.
"""

import argparse
import csv
import json
import re
import statistics
import tempfile
from pathlib import Path
from typing import Any

from measuring import PROGRAM, ROOT, history_project, measure

Row = dict[str, Any]
SHARES = [0.01, 0.02, 0.04, 0.05, 0.1]
CUTS = [0.2, 0.3, 0.4]


def scored(folder: Path, clone: Path, is_masked: bool) -> list[Row]:
    """The best first."""
    settings = [f"--set=repo={clone}", f"--set=mask_ids={str(is_masked).lower()}"]
    measure([PROGRAM, "run", "scores", "--set=min_category_score=0", *settings], folder)
    shown = measure([PROGRAM, "show", "--json", "scores"], folder).stdout
    return sorted(map(json.loads, shown.rstrip("\n").split("\n")), key=lambda it: -it["score"])


def categories_by_cwe() -> dict[str, str]:
    text = (ROOT / "rules/categories.yaml").read_text()
    entries = re.findall(r"^- name: (\S+)\n  cwe: \[(.*?)\]", text, re.MULTILINE | re.DOTALL)
    return {cwe: name for name, cwes in entries for cwe in re.findall(r"CWE-\d+", cwes)}


def figures(rows: list[Row], masked: list[Row], cwes: dict[str, str]) -> dict[str, float]:
    def known_in(some: list[Row]) -> list[Row]:
        return [it for it in some if it["sha"][:7] in cwes]

    def recall(some: list[Row]) -> float:
        return len(known_in(some)) / len(known_in(rows))

    found: dict[str, float] = {}
    for cut in [2.0, *CUTS]:
        name = "rules" if cut > 1 else f"rules or {cut}"
        flagged = [it for it in rows if it["is_flagged_by_rules"] or it["score"] >= cut]
        found |= {f"{name}, flagged": len(flagged) / len(rows), f"{name}, recall": recall(flagged)}
    found |= {f"best {it:.0%}": recall(rows[: round(it * len(rows))]) for it in SHARES}
    found["best 5%, ids masked"] = recall(masked[: round(0.05 * len(rows))])
    found["diff read"] = sum(it["category"] is not None for it in rows) / len(rows)
    categories = categories_by_cwe()
    pairs = [(it["category"], categories.get(cwes[it["sha"][:7]])) for it in known_in(rows)]
    if right := [given == known for given, known in pairs if known]:
        found["right category"] = statistics.mean(right)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("projects", nargs="+", metavar="OWNER/NAME")
    arguments = parser.parse_args()
    with arguments.known.open(newline="") as file:
        known = sorted(csv.DictReader(file), key=lambda it: bool(it["cwe"]))
    every: list[dict[str, float]] = []
    for name in arguments.projects:
        own = [it for it in known if it["repo"].lower() == name.lower()]
        cwes = {it["sha"][:7]: it["cwe"].split(";")[0] for it in own}
        with tempfile.TemporaryDirectory() as temporary:
            folder, clone = (
                history_project(Path(temporary) / "p"),
                (arguments.clones / name).resolve(),
            )
            every.append(figures(scored(folder, clone, False), scored(folder, clone, True), cwes))
        print(name, ", ".join(f"{it:.0%}" for it in every[-1].values()), flush=True)
    for figure in max(every, key=len):
        print(f"{figure}: {statistics.mean(it[figure] for it in every if figure in it):.1%}")


if __name__ == "__main__":
    main()
