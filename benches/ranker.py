"""How the embedded labeller fares on known fixes, and what a hosted model would cost.

Usage: python3 benches/ranker.py KNOWN.csv CLONES OWNER/NAME...

The CSV has the columns repo, sha and cwe, and CLONES has the clones as OWNER/NAME. Give projects
that the ranker was not trained on. It prints each project's figures, and then their means.
"""

import argparse
import csv
import json
import re
import statistics
import tempfile
from pathlib import Path
from typing import Any

from measuring import PROGRAM, ROOT, built, history_project, measure, require

Row = dict[str, Any]
# The name of no real model. `plan` sends nothing.
PRICED = "\nmodels:\n  anthropic:priced:\n    price: {input: 1, output: 5}\n"
COST = "dollars for 100,000 commits"


def categories_of(cwe: str) -> set[str]:
    text = (ROOT / "rules/categories.yaml").read_text()
    entries = re.findall(r"^- name: (\S+)\n  cwe: \[(.*?)\]", text, re.MULTILINE | re.DOTALL)
    return {name for name, cwes in entries if cwe in re.findall(r"CWE-\d+", cwes)}


def flagged_without_ids(folder: Path) -> list[Row]:
    """`mask_ids` hides the ids from the ranker only, so this hides them from the rules as well."""
    path = folder / "rules/triage.yaml"
    rules = path.read_text()
    masked, count = re.subn(
        r"(?m)^  (subject|body|notes): (.*)",
        r"  \1: >-\n    ((\2) or '') | regex_replace(patterns.advisory_id, '')",
        rules,
    )
    require(count == 3, "rules/triage.yaml no longer has the inputs subject, body and notes")
    path.write_text(masked.replace("cves: commits.cve | length", "cves: 0"))
    flagged = built(folder, "candidates", "by_twin", "mask_ids=true")
    path.write_text(rules)
    return flagged


def figures(folder: Path, cwes: dict[str, str]) -> dict[str, float]:
    """`cwes` has the CWE, or an empty text, for the first seven digits of each known fix."""
    rows = built(folder, "scores", "sha,score")
    known = [it["sha"] for it in rows if it["sha"][:7] in cwes]

    def recall(some: list[Row]) -> float:
        return len({it["_key"] for it in some}.intersection(known)) / len(known)

    def best(some: list[Row]) -> list[Row]:
        return sorted(some, key=lambda it: -it["score"])[: round(0.05 * len(some))]

    found = {"best 5%": recall(best(rows))}
    found["best 5%, ids masked"] = recall(best(built(folder, "scores", "score", "mask_ids=true")))
    planned = json.loads(
        measure([PROGRAM, "plan", "--json", "--set=model=anthropic:priced"], folder).stdout
    )
    found[COST] = sum(it["cost_usd"] for it in planned["nodes"].values()) * 100_000 / len(rows)
    found["asked"] = planned["nodes"]["triage"]["rows_asked"] / len(rows)
    least = float(
        re.findall(
            r"min_triage_score: .*?default: ([\d.]+)", (folder / "phases/triage.yaml").read_text()
        )[0]
    )
    by_rules = built(folder, "candidates", "by_twin", "threshold=3")
    found["fixes skipped"] = 1 - recall([it for it in rows if it["score"] >= least] + by_rules)
    for name, flagged in [
        ("rules", by_rules),
        ("default", built(folder, "candidates", "by_twin")),
        ("default, ids masked", flagged_without_ids(folder)),
    ]:
        found |= {f"{name}, flagged": len(flagged) / len(rows), f"{name}, recall": recall(flagged)}

    (folder / "corrections.csv").write_text("sha,label\n" + "".join(f"{it},true\n" for it in known))
    for name, settings in [("rules", ["threshold=3"]), ("default", [])]:
        labels = {
            it["_key"]: it["category"] for it in built(folder, "labels", "category", *settings)
        }
        pairs = [(labels[it], categories_of(cwes[it[:7]])) for it in known]
        if right := [given in possible for given, possible in pairs if possible]:
            found[f"{name}, right category"] = statistics.mean(right)
    return found


def described(found: dict[str, float]) -> str:
    return "; ".join(
        f"{name} {it:{'.1f' if name == COST else '.1%'}}" for name, it in found.items()
    )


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
        with tempfile.TemporaryDirectory() as temporary:
            folder = history_project(Path(temporary) / "p")
            with (folder / "pipeline.yaml").open("a") as pipeline:
                pipeline.write(PRICED)
            measure([PROGRAM, "set", f"repo={(arguments.clones / name).resolve()}"], folder)
            every.append(figures(folder, {it["sha"][:7]: it["cwe"].split(";")[0] for it in own}))
        print(f"{name}: {described(every[-1])}", flush=True)
    names = max(every, key=len)
    print(
        "Mean:",
        described(
            {name: statistics.mean(it[name] for it in every if name in it) for name in names}
        ),
    )


if __name__ == "__main__":
    main()
