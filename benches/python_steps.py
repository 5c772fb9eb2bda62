"""The `python` op beside a plain script, and the memory of a million rows through `near_duplicates`.

Usage: python3 benches/python_steps.py
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from measuring import compare, measure, require, run

SLOW_ROWS, MANY_ROWS = 10_000, 1_000_000
# The sleep stands for loading a model.
STEP = """
import time
time.sleep({start})
def count(row):
    return {{"words": len(row["text"].split())}}
"""
SCRIPT = """
import json, steps
with open("plain.jsonl", "w") as out:
    for row in map(json.loads, open("in.jsonl")):
        print(json.dumps({"id": row["id"], **steps.count(row)}), file=out)
"""
PIPELINE = """
nodes:
  notes: {op: read, path: in.jsonl, key: id}
  counted: {op: python, over: notes, function: "steps.py:count"}
  all: {op: export, over: counted, formats: [jsonl], columns: {id: notes.id, words: counted.words}}
  distinct: {op: near_duplicates, over: counted, text: notes.text}
  kept: {op: export, over: distinct, columns: {id: notes.id, text: notes.text, words: counted.words}}
"""


def write_project(folder: Path, rows: int, start: float) -> None:
    """Every tenth text is the one before it, with another last word."""
    draw, vocabulary, words = random.Random(0), [f"w{it}" for it in range(50_000)], [""]
    with (folder / "in.jsonl").open("w") as out:
        for row in range(rows):
            words = [*words[:-1], "other"] if row % 10 == 9 else draw.choices(vocabulary, k=60)
            print(json.dumps({"id": row, "text": " ".join(words)}), file=out)
    files = {"steps.py": STEP.format(start=start), "plain.py": SCRIPT, "pipeline.yaml": PIPELINE}
    for name, text in files.items():
        (folder / name).write_text(text)


def counts_in(file: Path) -> dict[int, int]:
    return {it["id"]: it["words"] for it in map(json.loads, file.read_text().splitlines())}


def slow_start(folder: Path) -> None:
    write_project(folder, SLOW_ROWS, 3)
    ours, plain = run(folder, "all"), measure([sys.executable, "plain.py"], folder)
    require(counts_in(folder / "out/all.jsonl") == counts_in(folder / "plain.jsonl"), "they differ")
    compare(
        f"{SLOW_ROWS:,} rows, a start of 3 s, wall time", ours.wall, "a script", plain.wall, 1.3
    )


def many(folder: Path, rows: int) -> None:
    write_project(folder, rows, 0)
    cost = run(folder, "kept")
    dropped = rows - cost.nodes()["distinct"]["rows"]
    print(f"{rows:,} rows: {cost.cpu:.1f} s of CPU, {cost.wall:.1f} s of wall time,", end=" ")
    print(f"{cost.peak_mib} MiB; dropped {dropped:,} of {rows // 10:,} near copies", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        slow_start(Path(name))
    for size in [MANY_ROWS // 10, MANY_ROWS]:
        with tempfile.TemporaryDirectory() as name:
            many(Path(name), size)
