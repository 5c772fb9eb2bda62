"""CPU seconds of the history pipeline once it has run, beside `git log` listing the commits.

Usage: python3 benches/refreshes.py REPOSITORY
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import (
    PROGRAM,
    compare,
    files_in,
    history_project,
    measure,
    median,
    mib_in,
    require,
    run,
)

NEW_COMMITS = 100
REFS = ["--branches", "--tags", "HEAD"]


def tips_before_newest(repository: Path) -> set[str]:
    """The tips of the history as it was without its newest commits."""

    def commits(*options: str) -> list[list[str]]:
        listed = subprocess.check_output(["git", "rev-list", *options, *REFS], cwd=repository)
        return [line.split() for line in listed.decode().splitlines()]

    newest = commits("--date-order", "--parents", f"--max-count={NEW_COMMITS}")
    reachable = {commit for line in newest + commits("--no-walk") for commit in line}
    return reachable - {line[0] for line in newest}


def main() -> None:
    repository = Path(sys.argv[1]).resolve()
    repo = f"--set=repo={repository}"
    with tempfile.TemporaryDirectory() as name:
        whole, growing = (history_project(Path(name) / it) for it in ("whole", "growing"))
        log = median(5, lambda: measure(["git", "log", "--format=%H %s", *REFS], repository))
        cold = run(whole, repo)
        commits = cold.nodes()["commits"]["rows"]
        require(commits == log.stdout.count("\n"), "git lists other commits")
        print(f"cold: {commits:,} commits, {cold.cpu:.1f} s of CPU, {cold.peak_mib} MiB")
        print(f"the cache: {files_in(whole / 'cache'):,} files, {mib_in(whole / 'cache'):.0f} MiB")

        again = median(21, lambda: run(whole, repo))
        require(again.shards_run() == 0, "a shard ran again")
        compare("History, nothing changed", again.cpu, "`git log`", log.cpu, 0.1)

        before = run(growing, repo, "--set=revs=" + ",".join(tips_before_newest(repository)))
        grown = run(growing, repo)
        require(commits - before.nodes()["commits"]["rows"] == NEW_COMMITS, "not so many are new")
        for file in (whole / "out").iterdir():
            same = file.read_bytes() == (growing / "out" / file.name).read_bytes()
            require(same, f"{file.name} differs from that of a clean build")
        compare(f"History, {NEW_COMMITS} new commits", grown.cpu, "`git log`", log.cpu, 0.7)

        fixes = measure([PROGRAM, "show", "security_commits", "--json", "--columns=sha"], whole)
        shas = [json.loads(it)["sha"] for it in fixes.stdout.splitlines()]
        asked = iter(shas[:: len(shas) // 9])
        why = median(9, lambda: measure([PROGRAM, "why", next(asked)[:10]], whole))
        require("is in security-commits" in why.stdout, "why does not know the row")
        compare("`why`", why.cpu, "`git log`", log.cpu, 0.1)


if __name__ == "__main__":
    main()
