"""Measures the target `links` on advisories whose links are hidden, or fits its weights to them.

Usage: python3 benches/links.py measure|fit OSV KNOWN.csv CLONES OWNER/NAME...

OSV is a folder of OSV's zip files, and CLONES has the clones as OWNER/NAME. The CSV has the columns
advisory and sha, and gives the fixes of advisories that link none. `fit` rewrites the weights in
rules/links.yaml. They decide which candidates are read in full, so fit twice after a large change,
and measure on other projects.
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import logit
from hidden_links import (
    VARIANTS,
    Case,
    cases_of,
    flaws_in,
    hidden,
    is_right,
    known_fixes_in,
    unfixed_cases_of,
)
from measuring import PROGRAM, ROOT, measure

RULES = ROOT / "rules/links.yaml"
PIPELINE = """
version: 1
params: {{repo: {{type: path}}, name: {{type: string}}}}
nodes:
  records: {{op: osv, path: records.json, ranges: true, max_failed: 1}}
  flaws: {{op: osv_merge, over: records, ranges: true}}
  search:
    op: git_links
    over: flaws
    repo: "{{{{ params.repo }}}}"
    name: "{{{{ params.name }}}}"
    rules: {rules}
    candidates: {count}
  result: {{op: export, over: search, formats: jsonl}}
"""
THRESHOLDS = [0.5, 0.6, 0.7, 0.8, 0.9]
PENALTY = 0.5
# A feature that is shown as a reason must point the way that its words do, so it is dropped if the
# fit says otherwise. These may not be positive, these may be either, and the rest not negative.
AGAINST = "names_other_id adds_other_id no_source release chore"
EITHER = """base has_window window_size days_before days_after years_off copies files
    lines mostly_adds feature dependency"""


@dataclass
class Candidate:
    sha: str
    confidence: float
    features: dict[str, float]
    is_right: bool


@dataclass
class Result:
    project: str
    variant: str
    advisory: str
    was_linked: bool
    # In the order of their ranks. It is empty if the advisory was not found to be the project's.
    candidates: list[Candidate]


def linked(name: str, clone: Path, cases: list[Case], variant: str, count: int) -> list[Result]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        records = [hidden(record, variant) for case in cases for record in case.records]
        (folder / "records.json").write_text(json.dumps(records))
        pipeline = PIPELINE.format(rules=json.dumps(str(RULES)), count=count)
        (folder / "pipeline.yaml").write_text(pipeline)
        measure([PROGRAM, "run", f"--set=repo={clone}", f"--set=name={name}"], folder)
        rows = map(json.loads, (folder / "out/result.jsonl").read_bytes().splitlines())
        found = {row["_key"]: row["candidates"] for row in rows}
    return [
        Result(
            name,
            variant,
            case.name,
            case.was_linked,
            [
                Candidate(
                    it["sha"],
                    it["confidence"],
                    json.loads(it["features"]),
                    is_right(clone, case, it["sha"]),
                )
                for it in found.get(case.name, [])
            ],
        )
        for case in cases
    ]


def fitted(results: list[Result], penalty: float = PENALTY) -> dict[str, float]:
    cases = [
        [(it.features, it.is_right) for it in each.candidates if it.features] for each in results
    ]
    cases = [[*case, ({}, not any(is_right for _, is_right in case))] for case in cases]
    # An advisory counts once however many variants it has, and a large project counts for less.
    sizes = Counter(it.project for it in results)
    counts = [min(1, (60 / sizes[it.project]) ** 0.5) / len(VARIANTS) for it in results]
    return logit.fit(
        cases,
        counts,
        # Few advisories name a commit, so the usual penalty would hide how much that tells.
        lambda name: 0.01 if name in ("base", "named_commit") else penalty,
        lambda name: 0 if name in EITHER.split() else -1 if name in AGAINST.split() else 1,
    )


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / max(total, 1):.0%})"


def report(title: str, results: list[Result]) -> None:
    firsts = [it.candidates[0] for it in results if it.candidates]
    in_five = sum(any(it.is_right for it in result.candidates[:5]) for result in results)
    first = share(sum(it.is_right for it in firsts), len(results))
    print(f"{title}: first {first}, top five {share(in_five, len(results))}")


def report_calibration(results: list[Result]) -> None:
    firsts = [it.candidates[0] for it in results if it.candidates]
    for least in THRESHOLDS:
        accepted = [it.is_right for it in firsts if it.confidence >= least]
        right = share(sum(accepted), len(accepted))
        print(f"  from {least}: accepts {share(len(accepted), len(results))}, right {right}")
    changes = [it for result in results for it in result.candidates[:5] if it.features]
    for low, high in [(0, 0.1), (0.1, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1)]:
        within = [it for it in changes if low <= it.confidence < high]
        mean = sum(it.confidence for it in within) / max(len(within), 1)
        right = share(sum(it.is_right for it in within), len(within))
        print(f"  confidence {low} to {high}: mean {mean:.2f}, right {right}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["measure", "fit"])
    parser.add_argument("osv", type=Path)
    parser.add_argument("known", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("projects", nargs="+", metavar="OWNER/NAME")
    arguments = parser.parse_args()
    is_fitting = arguments.action == "fit"
    flaws, known, results = flaws_in(arguments.osv), known_fixes_in(arguments.known), []
    for name in arguments.projects:
        clone = (arguments.clones / name).resolve()
        cases = cases_of(clone, flaws, known)
        cases += unfixed_cases_of(name, clone, flaws) if is_fitting else []
        for variant in (VARIANTS if is_fitting else VARIANTS[:2]) if cases else []:
            results += linked(name, clone, cases, variant, 40 if is_fitting else 5)
        report(name, [it for it in results if it.project == name and it.variant == "usual"])
    if is_fitting:
        weights = fitted([it for it in results if it.candidates])
        lines = [f"  {name}: {weight}\n" for name, weight in weights.items()]
        start = RULES.read_text().partition("\nweights:\n")[0]
        RULES.write_text(f"{start}\nweights:\n{''.join(lines)}")
        return
    for title, variant, was_linked in [
        ("Links hidden", "usual", True),
        ("Issues and pull requests hidden too", "no-issues", True),
        ("Never linked", "usual", False),
    ]:
        own = [it for it in results if (it.variant, it.was_linked) == (variant, was_linked)]
        report(title, own)
        report_calibration(own)


if __name__ == "__main__":
    main()
