"""Blames files with `git_blame` and with git, and compares the lines and the CPU time.

Usage: python3 benches/blame.py REPOSITORY [FILES]

The files are drawn from the C and header files at HEAD, or from all if those are too few. git
works in a scratch repository that borrows the objects and has a commit graph with Bloom filters,
whose making is not timed.
"""

import json
import random
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import PROGRAM

PIPELINE = """
params: {repo: {type: path}}
nodes:
  files: {op: read, path: files.jsonl, key: path}
  blame: {op: git_blame, over: files, repo: "{{ params.repo }}", commit: files.at, path: files.path}
  lines: {op: export, over: blame, formats: [jsonl]}
"""


def git(folder: str | Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", folder, *arguments]).decode(errors="replace")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    repository, count = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1000
    head = git(repository, "rev-parse", "HEAD").strip()
    paths = git(repository, "ls-tree", "-r", "-z", "--name-only", head).split("\0")[:-1]
    sources = [it for it in paths if it.endswith((".c", ".h"))]
    paths = sources if len(sources) >= count else paths
    paths = random.Random(1).sample(paths, min(count, len(paths)))
    with tempfile.TemporaryDirectory() as name:
        folder, peer = Path(name), Path(name) / "peer"
        git(folder, "init", "--quiet", "--bare", "peer")
        objects = git(repository, "rev-parse", "--path-format=absolute", "--git-path", "objects")
        (peer / "objects/info/alternates").write_text(objects)
        git(peer, "update-ref", "refs/heads/tip", head)
        git(peer, "commit-graph", "write", "--reachable", "--changed-paths")
        (folder / "pipeline.yaml").write_text(PIPELINE)
        rows = (json.dumps({"path": it, "at": head}) + "\n" for it in paths)
        (folder / "files.jsonl").write_text("".join(rows))

        start = cpu_seconds()
        command = [
            str(PROGRAM),
            f"--file={folder}/pipeline.yaml",
            "run",
            f"--set=repo={repository}",
        ]
        subprocess.run(command, check=True)
        between = cpu_seconds()
        by_git = {it: git(peer, "blame", "--porcelain", head, "--", it) for it in paths}
        own_cpu, git_cpu = between - start, cpu_seconds() - between
        own = map(json.loads, (folder / "out/lines.jsonl").read_bytes().splitlines())
        found = {row["_key"]: row["commits"] for row in own}

    lines = equal = 0
    for path, text in by_git.items():
        expected = re.findall(r"^([0-9a-f]{40,64}) \d+ \d+", text, re.MULTILINE)
        lines += len(expected)
        equal += sum(a == b for a, b in zip(expected, found.get(path, []), strict=False))
    print(f"{len(paths)} files: {equal} of {lines} lines agree ({equal / lines:.3%})")
    print(f"CPU: {own_cpu:.1f} s, and git {git_cpu:.1f} s ({own_cpu / git_cpu:.2f} of it)")


if __name__ == "__main__":
    main()
