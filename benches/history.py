"""Time, memory and reuse of the history pipeline on one repository. Linux only.

Usage: python3 benches/history.py REPOSITORY

Prints a row of the table in docs/measurements.md.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NEW_COMMITS = 10


@dataclass
class Run:
    seconds: float
    # Anonymous memory, which leaves out the packs that are mapped.
    peak_mib: int
    nodes: dict[str, dict[str, int]]


def run(folder: Path, *settings: str) -> Run:
    command = [str(ROOT / "target/release/oraclebuild"), f"--file={ROOT}/pipeline.yaml", "run"]
    command += ["--json", f"--cache={folder}/cache", f"--out={folder}/out"]
    command += [f"--set={setting}" for setting in settings]
    started, peak_kib = time.monotonic(), 0
    with tempfile.TemporaryFile() as report:
        process = subprocess.Popen(command, stdout=report, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak_kib = max([peak_kib, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.01)
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
        report.seek(0)
        return Run(time.monotonic() - started, peak_kib // 1024, json.load(report)["nodes"])


def tips_before_newest(repository: str) -> set[str]:
    """The tips of the history as it was without its newest commits."""

    def commits(*options: str) -> list[list[str]]:
        command = ["git", "-C", repository, "rev-list", *options, "--branches", "--tags", "HEAD"]
        return [line.split() for line in subprocess.check_output(command, text=True).splitlines()]

    newest = commits("--date-order", "--parents", f"--max-count={NEW_COMMITS}")
    reachable = {commit for line in newest + commits("--no-walk") for commit in line}
    return reachable - {line[0] for line in newest}


def main() -> None:
    repo = f"repo={sys.argv[1]}"
    with tempfile.TemporaryDirectory() as name:
        whole, growing = Path(name) / "whole", Path(name) / "growing"
        cold, second = run(whole, repo), run(whole, repo)
        before = run(growing, repo, "revs=" + ",".join(tips_before_newest(sys.argv[1])))
        grown = run(growing, repo)
        for file in (whole / "out").iterdir():
            if file.read_bytes() != (growing / "out" / file.name).read_bytes():
                sys.exit(f"{file.name} differs from that of a clean build")
    commits = cold.nodes["commits"]["rows"]
    if commits - before.nodes["commits"]["rows"] != NEW_COMMITS:
        sys.exit(f"the older history does not lack exactly {NEW_COMMITS} commits")
    cells = [
        f"{commits:,}",
        f"{cold.nodes['security_commits']['rows']:,}",
        f"{cold.seconds:.1f} s",
        f"{cold.peak_mib} MiB",
        f"{second.seconds:.1f} s, {sum(it['shards_run'] for it in second.nodes.values())} shards",
        f"{grown.seconds:.1f} s, {grown.nodes['triage']['rows_run'] / commits:.1%} of triage rows",
    ]
    print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
