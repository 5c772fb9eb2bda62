"""Compares the patch of every commit in a repository with what git itself prints.

Usage: python3 benches/patches_against_git.py REPOSITORY
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAM = Path(__file__).resolve().parent.parent / "target/release/oraclebuild"
PATCH_BYTES = 512_000
PIPELINE = """
params: {repo: {type: path}}
nodes:
  commits: {op: git_commits, repo: "{{ params.repo }}"}
  patches: {op: git_patch, over: commits, repo: "{{ params.repo }}", view_chars: 0, max_failed: 1}
  hashes:
    op: export
    over: commits
    formats: [jsonl]
    columns: {sha: commits.sha, parent: "commits.parents[0]", hash: patches.patch_sha256}
"""


class SealedGit:
    """git with the repository's objects and none of its, or the user's, configuration."""

    def __init__(self, repository: str, empty: Path) -> None:
        def ask(*arguments: str) -> str:
            command = ["git", "-C", repository, *arguments]
            return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).strip()

        self.empty = empty
        self.empty_tree = ask("hash-object", "-t", "tree", "--stdin")
        object_format = "--object-format=" + ask("rev-parse", "--show-object-format")
        ask("init", "--quiet", "--bare", "--template=", object_format, str(empty))
        objects = ask("rev-parse", "--path-format=absolute", "--git-path", "objects")
        self.env = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_OBJECT_DIRECTORY": objects,
        }

    def patch_hash(self, parent: str | None, commit: str) -> str | None:
        options = ["-p", "--no-renames", "--full-index", "--ignore-submodules=none"]
        command = ["git", f"--git-dir={self.empty}", "diff-tree", *options]
        command += [parent or self.empty_tree, commit]
        done = subprocess.run(command, env=self.env, capture_output=True, check=False)
        if done.returncode != 0:
            return None
        return hashlib.sha256(done.stdout[:PATCH_BYTES]).hexdigest()


def main() -> int:
    repository = sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pipeline = folder / "pipeline.yaml"
        pipeline.write_text(PIPELINE)
        subprocess.run([PROGRAM, "-f", pipeline, "run", f"--set=repo={repository}"], check=True)
        rows = [json.loads(it) for it in (folder / "out/hashes.jsonl").read_text().splitlines()]
        git = SealedGit(repository, folder / "empty")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            expected = list(pool.map(lambda row: git.patch_hash(row["parent"], row["sha"]), rows))
    different = [row["sha"] for row, it in zip(rows, expected, strict=True) if row["hash"] != it]
    print(f"{len(rows)} commits, {len(different)} different", *different[:20], sep="\n")
    print(f"git itself has no patch for {expected.count(None)}")
    return 1 if different or not rows else 0


if __name__ == "__main__":
    sys.exit(main())
