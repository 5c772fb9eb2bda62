"""The patches of every commit, and the whole history pipeline, beside `git log -p` and PyDriller.

Usage: python3 benches/patches.py REPOSITORY [--pydriller]
"""

import hashlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import compare, history_project, measure, require, run

PATCH_BYTES = 512_000
PIPELINE = """
params: {repo: {type: path}}
nodes:
  commits: {op: git_commits, repo: "{{ params.repo }}"}
  patches: {op: git_patch, over: commits, repo: "{{ params.repo }}"}
  hashes: {op: export, over: patches, formats: [jsonl], columns: [{sha: commits.sha, hash: patches.patch_sha256}]}
"""
PYDRILLER = """
import sys, pydriller
for commit in pydriller.Repository(sys.argv[1], include_refs=True).traverse_commits():
    print(commit.hash, sum(len(it.diff) for it in commit.modified_files))
"""


def hashes_in(log: Path) -> Iterator[tuple[str, str]]:
    # A line of a patch starts with a sign or with one of git's words, and never as the format does.
    parts = re.split(rb"^#commit (\w+)\n\n?", log.read_bytes(), flags=re.MULTILINE)
    for sha, patch in zip(parts[1::2], parts[2::2], strict=True):
        yield sha.decode(), hashlib.sha256(patch[:PATCH_BYTES]).hexdigest()


def main() -> None:
    repository = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name:
        folder, repo = Path(name), f"--set=repo={repository}"
        # A bare clone has none of the repository's configuration or attributes.
        subprocess.run(
            ["git", "clone", "-q", "--bare", "--shared", repository, folder / "bare"], check=True
        )
        sealed = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "HOME": name}
        recipe = ["-p", "--no-renames", "--full-index", "--diff-merges=first-parent"]
        with (folder / "log").open("wb") as log:
            command = ["git", "log", "--format=tformat:#commit %H", "--branches", "--tags", *recipe]
            git = measure(command, folder / "bare", sealed, log)

        (folder / "pipeline.yaml").write_text(PIPELINE)
        ours = run(folder, f"--set=repo={folder}/bare")
        rows = map(json.loads, (folder / "out/hashes.jsonl").read_text().splitlines())
        hashes = {it["sha"]: it["hash"] for it in rows}
        different = set(hashes.items()) ^ set(hashes_in(folder / "log"))
        require(not different, f"patches differ: {sorted(different)[:10]}")
        print(f"{len(hashes):,} patches equal git's")
        compare("Every patch, wall time", ours.wall, "`git log -p`", git.wall, 1)

        cold = run(history_project(folder / "history"), repo)
        compare("History, cold", cold.cpu, "`git log -p`", git.cpu, 1)

        if "--pydriller" in sys.argv:
            theirs = measure([sys.executable, "-c", PYDRILLER, folder / "bare"], folder, sealed)
            seen = {it.split()[0] for it in theirs.stdout.splitlines()}
            require(seen == hashes.keys(), "PyDriller read other commits")
            compare("Every patch", ours.cpu, "PyDriller", theirs.cpu, 1 / 6)
        else:
            print(f"every patch: {ours.cpu:.1f} s of CPU")


if __name__ == "__main__":
    main()
