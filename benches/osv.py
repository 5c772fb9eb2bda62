"""Reads OSV's zip files with oraclebuild, and with Python's zipfile and json.

Usage: python3 benches/osv.py FOLDER

oraclebuild starts from an empty cache, and also sorts, hashes and stores the records.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from measuring import PROGRAM, ROOT

ROUNDS = 9


def with_python(folder: Path) -> int:
    ids: set[str] = set()
    for path in folder.rglob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            ids.update(json.loads(archive.read(name))["id"] for name in archive.namelist())
    return len(ids)


def with_oraclebuild(folder: Path) -> int:
    with tempfile.TemporaryDirectory() as cache:
        command = [str(PROGRAM), "run", "records", "--json"]
        command += [f"--file={ROOT}/examples/cve/pipeline.yaml", f"--cache={cache}"]
        command += [f"--set=advisories={folder}"]
        report = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return int(report["nodes"]["records"]["rows"])


def cpu_seconds() -> float:
    uses = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(use.ru_utime + use.ru_stime for use in uses)


def measure(read: Callable[[Path], int], folder: Path) -> tuple[int, float, float]:
    wall, cpu = time.monotonic(), cpu_seconds()
    return read(folder), time.monotonic() - wall, cpu_seconds() - cpu


def main() -> None:
    folder = Path(sys.argv[1])
    readers = {"oraclebuild": with_oraclebuild, "Python": with_python}
    rounds = [[measure(read, folder) for read in readers.values()] for _ in range(ROUNDS)]
    if len({records for results in rounds for records, _, _ in results}) != 1:
        sys.exit(f"the readers count different records: {rounds[0]}")
    for name, results in zip(readers, zip(*rounds, strict=True), strict=True):
        records, wall, cpu = map(statistics.median, zip(*results, strict=True))
        print(f"| {name} | {records:,} | {wall:.2f} s | {cpu:.2f} s |")


if __name__ == "__main__":
    main()
