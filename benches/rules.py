"""How often a known fix gives a rule, whether Semgrep agrees, and what the rules would have foreseen.

Usage: python3 benches/rules.py KNOWN.csv CLONES OWNER/NAME... [--keep FOLDER]

The CSV has the columns repo and sha, and CLONES has the clones as OWNER/NAME. Only the known fixes
are mined. SEMGREP names the real Semgrep. `--keep` leaves each project's outputs in that folder,
and the findings in `findings.jsonl` there.
"""

import argparse
import csv
import json
import os
import re
import statistics
import subprocess
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from measuring import PROGRAM, ROOT, measure

Row = dict[str, Any]
EXTENSIONS = {"CSharp": "cs", "Cpp": "cc", "JavaScript": "js", "TypeScript": "ts"}
EXTENSIONS |= {"Python": "py", "Ruby": "rb", "Rust": "rs"}
NOT_SOURCE = re.compile(
    r"(?i)(^|/)(tests?|spec|vendor|node_modules|examples?|docs?)/|[._](test|spec|min)\."
)
SCAN = """
nodes:
  rules: {op: read, path: rules.jsonl, key: id, types: {rule: json}}
  all: {op: collect, over: rules, columns: {rules: {list: rules.rule}}}
  files: {op: source_files, path: tree}
  findings: {op: scan, over: files, path: tree, rules: all.rules, file: findings.sarif}
"""


@dataclass
class Project:
    name: str
    clone: Path
    folder: Path
    fixes: list[Row]
    rules: list[Row]

    def git(self, *arguments: str) -> str:
        command = ["git", "-c", "safe.directory=*", "-C", str(self.clone), *arguments]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode(
            errors="replace"
        )

    def date(self, sha: str) -> int:
        return int(self.git("log", "-1", "--format=%ct", sha))


def mine(name: str, clone: Path, known: set[str], folder: Path, more: list[str]) -> Project:
    folder.mkdir(parents=True, exist_ok=True)
    project = Project(name, clone, folder, [], [])
    shas = [it for it in project.git("rev-list", "--branches", "--tags").split() if it in known]
    (folder / "fixes.csv").write_text("sha,label\n" + "".join(f"{it},true\n" for it in shas))
    program: list[str | Path] = [
        PROGRAM,
        "-f",
        ROOT / "examples/invariants/pipeline.yaml",
        "--cache",
        "cache",
    ]
    params = [f"repo={clone}", f"corrections={folder}/fixes.csv", "threshold=1000"]
    params += more
    measure([*program, "run", "--out", "out", *(f"--set={it}" for it in params)], folder)

    def rows(node: str) -> list[Row]:
        return [
            json.loads(it)
            for it in measure([*program, "show", "--json", node], folder).stdout.splitlines()
        ]

    project.fixes = [
        it for it in rows("qualifications") if it["sha"] in known and it["is_canonical"]
    ]
    files = {it["rule"]["id"]: it["rule"] for it in rows("qualified_rules") + rows("project_rules")}
    project.rules = [it | {"rule": files[it["id"]]} for it in rows("rule_index")]
    return project


def semgrep_disagreements(project: Project) -> list[str]:
    """The rules that Semgrep cannot read, or that do otherwise than they should on a fixture."""
    rules = [it for it in project.rules if it["is_in_semgrep"]]
    if not rules:
        return []
    with tempfile.TemporaryDirectory() as name:
        for rule in rules:
            fixtures, extension = (
                rule["fixtures"],
                EXTENSIONS.get(rule["language"], rule["language"].lower()),
            )
            codes = [fixtures["vulnerable"], fixtures["repaired"], *fixtures["negatives"]]
            for number, code in enumerate(codes):
                Path(name, f"{rule['id']}.{number}.{extension}").write_text(code)
        command = [
            os.environ["SEMGREP"],
            "scan",
            "--metrics=off",
            "--disable-version-check",
            "--json",
        ]
        command += ["--no-rewrite-rule-ids", "--config", str(project.folder / "out/semgrep"), name]
        report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    if report["errors"]:
        print(*(it.get("message", it)[:200] for it in report["errors"][:3]), sep="\n")
    fired = defaultdict(set)
    for result in report["results"]:
        rule_id, fixture, _ = Path(result["path"]).name.split(".")
        if rule_id == result["check_id"]:
            fired[rule_id].add(fixture)
    return [it["id"] for it in rules if fired[it["id"]] != {"0"}]


def findings(project: Project, revision: str, rules: list[Row]) -> list[Row]:
    """The hits of these rules in the source files of a revision."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tree").mkdir()
        index = {**os.environ, "GIT_INDEX_FILE": str(folder / "index")}
        git = [
            "git",
            "-c",
            "safe.directory=*",
            f"--git-dir={project.clone}",
            f"--work-tree={folder}/tree",
        ]
        # A copy of a repository may lack its largest files, so git may report an error.
        subprocess.run(
            [*git, "checkout", revision, "--", "."], env=index, capture_output=True, check=False
        )
        lines = (json.dumps({"id": it["id"], "rule": it["rule"]}) + "\n" for it in rules)
        (folder / "rules.jsonl").write_text("".join(lines))
        (folder / "pipeline.yaml").write_text(SCAN)
        measure([PROGRAM, "run"], folder)
        found = []
        for result in json.loads((folder / "out/findings.sarif").read_text())["runs"][0]["results"]:
            place = result["locations"][0]["physicalLocation"]
            path, line = unquote(place["artifactLocation"]["uri"]), place["region"]["startLine"]
            if not NOT_SOURCE.search(path):
                text = (
                    (folder / "tree" / path)
                    .read_text(errors="replace")
                    .split("\n")[line - 1]
                    .strip()
                )
                found.append({"rule": result["ruleId"], "path": path, "line": line, "text": text})
        return found


def is_foreseen(project: Project, sha: str, found: list[Row]) -> bool:
    """Whether a finding is on a line that the fix changed, or within three lines of one."""
    path, lines = "", set()
    for line in project.git("diff", "-U3", f"{sha}^", sha).splitlines():
        if line.startswith("--- a/"):
            path = line[6:].strip()
        elif line[:1] in " -":
            lines.add((path, line[1:].strip()))
    return any((it["path"], it["text"]) in lines for it in found)


def foresight(project: Project, others: list[Project], log: list[Row]) -> Counter[str]:
    """Scans the tree from just before the middle fix, with the rules of the fixes before that."""
    dated = sorted((project.date(it["sha"]), it["sha"]) for it in project.fixes)
    cut = dated[len(dated) // 2][0]
    later = [sha for date, sha in dated if date >= cut]
    revision = project.git(
        "rev-list", "-1", "--first-parent", f"--before={cut - 1}", "HEAD"
    ).strip()
    own = [it for it in project.rules if min(map(project.date, it["fixes"])) < cut]
    foreign = {
        it["id"]: it
        for other in others
        for it in other.rules
        if it["origin"] == "mined" and not it["is_project_rule"]
    }
    counts = Counter(later=len(later))
    for kind, rules in [("own", own), ("foreign", list(foreign.values()))]:
        found = findings(project, revision, rules) if rules and revision else []
        counts[f"{kind} findings"] = len(found)
        counts[f"{kind} foreseen"] = sum(is_foreseen(project, it, found) for it in later)
        log += [it | {"kind": kind, "repo": project.name, "revision": revision} for it in found]
    return counts


def yield_of(project: Project) -> Counter[str]:
    clear = [it for it in project.fixes if it["delta_status"] == "clear"]
    return Counter(
        fixes=len(project.fixes),
        clear=len(clear),
        qualified=sum(it["is_qualified"] for it in clear),
        portable=sum(it["is_qualified"] and not it["is_project_rule"] for it in clear),
        rules=len(project.rules),
        semgrep=sum(it["is_in_semgrep"] for it in project.rules),
    )


def main(folder: Path, arguments: argparse.Namespace) -> None:
    known = defaultdict(set)
    for row in csv.DictReader(arguments.known.open()):
        known[row["repo"].lower()].add(row["sha"])
    projects = [
        mine(
            it,
            (arguments.clones / it).resolve(),
            known[it.lower()],
            folder.resolve() / it,
            arguments.set,
        )
        for it in arguments.projects
    ]
    total: Counter[str] = Counter()
    log: list[Row] = []
    for project in projects:
        counts, wrong = yield_of(project), semgrep_disagreements(project)
        counts["semgrep disagrees"] = len(wrong)
        if project.fixes and not arguments.yield_only:
            counts.update(foresight(project, [it for it in projects if it is not project], log))
        print(project.name, dict(counts), *wrong, flush=True)
        total.update(counts)
    noise = [it["noise"] for project in projects for it in project.rules]
    print("All", dict(total), f"other hits: median {statistics.median(noise)}, most {max(noise)}")
    (folder / "findings.jsonl").write_text("".join(json.dumps(it) + "\n" for it in log))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("projects", nargs="+")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="PARAM=VALUE")
    parser.add_argument("--yield-only", action="store_true", help="do not scan back in time")
    parsed = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(parsed.keep or Path(scratch), parsed)
