"""CPU seconds beside ninja, Snakemake and DVC: `cat` on each of many files, and one export.

Usage: python3 benches/build_tools.py [PEER...]    (default: ninja snakemake dvc, found on PATH)
"""

import itertools
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import PROGRAM, Cost, compare, measure, median, require

FILES, ROWS = 1000, 100
# DVC takes too long over more.
DVC_FILES = 200
PIPELINE = """
nodes:
  notes: {op: read, path: in/*.jsonl, key: id}
  copied: {op: command, over: notes, run: [cat]}
  all: {op: export, over: copied, formats: [jsonl]}
"""
SNAKEFILE = """
rule all:
    input: expand("mid/{name}.jsonl", name=sorted(glob_wildcards("in/{name}.jsonl").name))
    output: "out/all.jsonl"
    shell: "cat {input} > {output}"
rule copy:
    input: "in/{name}.jsonl"
    output: "mid/{name}.jsonl"
    shell: "cat {input} > {output}"
"""
# The most that we aim to take of a peer's time: cold, with nothing changed, with one file changed.
AIMS = {"ninja": (1.3, 1.5, None), "snakemake": (0.1, 0.02, 0.125), "dvc": (0.1, None, None)}


def write_input(folder: Path, file: int, edit: int = 0) -> None:
    ids = range(file * ROWS, (file + 1) * ROWS)
    rows = (json.dumps({"id": it, "text": f"note {it}, edit {edit}"}) + "\n" for it in ids)
    (folder / f"in/{file:04}.jsonl").write_text("".join(rows))


def prepare(tool: str, folder: Path, files: int) -> Callable[[], Cost]:
    for name in ("in", "mid", "out"):
        (folder / name).mkdir(parents=True)
    for file in range(files):
        write_input(folder, file)
    names = [f"{it:04}.jsonl" for it in range(files)]
    copies = " ".join(f"mid/{it}" for it in names)
    if tool == "ninja":
        edges = "".join(f"build mid/{it}: cat in/{it}\n" for it in names)
        rule = "rule cat\n  command = cat $in > $out\n"
        (folder / "build.ninja").write_text(f"{rule}{edges}build out/all.jsonl: cat {copies}\n")
        return lambda: measure(["ninja", "-j2"], folder)
    if tool == "snakemake":
        (folder / "Snakefile").write_text(SNAKEFILE)
        return lambda: measure(["snakemake", "--cores=2", "--quiet"], folder)
    if tool == "dvc":

        def stage(inputs: list[str], output: str) -> dict[str, str | list[str]]:
            return {"cmd": f"cat {' '.join(inputs)} > {output}", "deps": inputs, "outs": [output]}

        stages = {f"copy{it[:4]}": stage([f"in/{it}"], f"mid/{it}") for it in names}
        stages["all"] = stage(copies.split(), "out/all.jsonl")
        (folder / "dvc.yaml").write_text(json.dumps({"stages": stages}))
        # DVC_TEST also keeps it from looking for an update.
        quiet = {"DVC_NO_ANALYTICS": "1", "DVC_TEST": "1"}
        measure(["dvc", "init", "--no-scm"], folder, quiet)
        return lambda: measure(["dvc", "repro", "--quiet"], folder, quiet)
    (folder / "pipeline.yaml").write_text(PIPELINE)
    return lambda: measure([PROGRAM, "run", "-j2"], folder)


def three_runs(tool: str, files: int, times: int) -> tuple[list[float], list[tuple[int, str]]]:
    with tempfile.TemporaryDirectory() as name:
        folder, edits = Path(name), itertools.count(1)
        build = prepare(tool, folder, files)

        def edit_and_build() -> Cost:
            write_input(folder, files // 2, next(edits))
            return build()

        costs = [build(), median(times, build), median(times, edit_and_build)]
        rows = map(json.loads, (folder / "out/all.jsonl").read_text().splitlines())
        return [it.cpu for it in costs], [(it["id"], it["text"]) for it in rows]


def main() -> None:
    for peer in sys.argv[1:] or AIMS:
        files = DVC_FILES if peer == "dvc" else FILES
        times = 21 if peer == "ninja" else 3
        (ours, rows), (theirs, their_rows) = (three_runs(it, files, times) for it in ("us", peer))
        require(rows == their_rows and len(rows) == files * ROWS, f"{peer} made other rows")
        works = [f"{files:,} files, cold", "nothing changed", "one file changed"]
        for work, our_cpu, their_cpu, aim in zip(works, ours, theirs, AIMS[peer], strict=True):
            if aim:
                compare(work, our_cpu, peer, their_cpu, aim)


if __name__ == "__main__":
    main()
