"""Time, memory and cache size on a made-up history or table, and on one ten times as large.

Usage: python3 benches/growth.py history|table [SMALLER_SIZE]
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import Cost, history_project, mib_in, require, run

WORDS = [
    "parser",
    "cache",
    "router",
    "session",
    "upload",
    "index",
    "token",
    "header",
    "buffer",
    "query",
    "worker",
    "config",
]
VERBS = ["Add", "Refactor", "Rename", "Test", "Document", "Speed up", "Simplify", "Fix"]
FIX_EVERY, MERGE_EVERY = 200, 10
FIRST_SECOND, SPAN_SECONDS = 1_300_000_000, 460_000_000
TABLE = """
nodes:
  notes: {op: read, path: in.jsonl, key: id}
  size: {op: select, over: notes, where: notes.score > 0, columns: {words: notes.text | split | length}}
  by_author: {op: collect, over: size, by: notes.author, columns: {words: {sum: size.words}}}
  author: {op: lookup, over: size, from: by_author, "on": notes.author, columns: {words: by_author.words}}
  threads: {op: group, over: size, links: {thread: notes.thread}}
  split: {op: split, over: threads, group: threads.group, shares: {train: 0.9, eval: 0.1}}
  drawn: {op: sample, over: split, size: 1000, per: split.split}
  checked: {op: check, over: size, unique: {text: notes.text}}
  all:
    op: export
    over: split
    checks: [checked]
    columns: {id: notes.id, text: notes.text, words: author.words, split: split.split, drawn: drawn._status}
"""


def history(folder: Path, commits: int) -> tuple[Path, Callable[[], Cost]]:
    """Each commit rewrites one of 4,096 files. Every tenth merges a branch of one commit."""
    source, draw = folder / "source.git", random.Random(1)
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", source], check=True)
    with subprocess.Popen(
        ["git", "fast-import", "--quiet"], cwd=source, stdin=subprocess.PIPE, text=True
    ) as git:
        assert git.stdin
        change = ""
        for at in range(1, commits + 1):
            message = f"{draw.choice(VERBS)} the {' '.join(draw.sample(WORDS, 3))} ({at})"
            if at % FIX_EVERY == 3:
                message = f"Fix XSS vulnerability in the {draw.choice(WORDS)} ({at})"
            parents = f"from :{at - 1}\n" if at > 1 else ""
            if at % MERGE_EVERY == 0:
                message, parents = (
                    f"Merge branch 'change-{at}'",
                    f"from :{at - 2}\nmerge :{at - 1}\n",
                )
            else:
                text = "".join(f"{it}_{at} = check({draw.getrandbits(40)})\n" for it in WORDS[:4])
                path = "/".join(f"{draw.getrandbits(4):x}" for _ in range(3))
                change = f"M 100644 inline src/{path}.py\ndata {len(text)}\n{text}"
            who = f"Dev {at % 500} <dev{at % 500}@made-up.invalid> {FIRST_SECOND + SPAN_SECONDS * at // commits} +0000"
            git.stdin.write(
                f"commit refs/heads/main\nmark :{at}\ncommitter {who}\ndata {len(message)}\n{message}\n{parents}{change}\n"
            )
    require(git.returncode == 0, "git could not import the history")
    return source, lambda: run(history_project(folder), f"--set=repo={source}")


def table(folder: Path, rows: int) -> tuple[Path, Callable[[], Cost]]:
    draw, source = random.Random(1), folder / "source"
    source.mkdir()
    with (source / "in.jsonl").open("w") as file:
        for at in range(rows):
            row = {
                "id": at,
                "text": f"{' '.join(draw.choices(WORDS, k=8))} {at}",
                "score": draw.randrange(20),
            }
            row |= {
                "author": f"user{draw.randrange(rows // 100)}",
                "thread": draw.randrange(rows // 2),
            }
            file.write(json.dumps(row) + "\n")
    (folder / "pipeline.yaml").write_text(TABLE.replace("in.jsonl", "source/in.jsonl"))
    return source, lambda: run(folder)


def main() -> None:
    make, smaller, first = {
        "history": (history, 200_000, "commits"),
        "table": (table, 1_000_000, "notes"),
    }[sys.argv[1]]
    smaller = int(sys.argv[2]) if sys.argv[2:] else smaller
    for size in (smaller, 10 * smaller):
        with tempfile.TemporaryDirectory() as name:
            source, build = make(Path(name), size)
            cost, cache = build(), Path(name) / "cache"
            require(cost.nodes()[first]["rows"] == size, "rows were lost")
            cells = [
                f"{size:,} {first}",
                f"{cost.cpu:.1f} s",
                f"{cost.wall:.1f} s",
                f"{cost.peak_mib} MiB",
            ]
            cells += [
                f"{mib_in(source):.0f} MiB",
                f"{mib_in(cache):.0f} MiB",
                f"{sum(it.is_file() for it in cache.rglob('*')):,}",
            ]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
