"""What the benchmarks share: running a program, and what that cost. Linux only."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("ORACLEBUILD", ROOT / "target/dist/oraclebuild"))


@dataclass
class Cost:
    # Of the program and all that it started.
    cpu: float
    wall: float
    # Anonymous memory, which leaves out the packs that are mapped.
    peak_mib: int
    stdout: str

    def nodes(self) -> dict[str, dict[str, Any]]:
        return dict(json.loads(self.stdout)["nodes"])

    def shards_run(self) -> int:
        return sum(it["shards_run"] for it in self.nodes().values())


def measure(
    command: Sequence[str | Path],
    folder: Path,
    variables: Mapping[str, str] | None = None,
    stdout: IO[bytes] | None = None,
) -> Cost:
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as said:
        environment, started = {**os.environ, **(variables or {})}, time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=stdout or printed, stderr=said
        )
        peaks, ended = [0], threading.Event()

        def watch() -> None:
            while not ended.wait(0.05):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks.extend(map(int, re.findall(r"RssAnon:\s*(\d+)", status)))

        watcher = threading.Thread(target=watch)
        watcher.start()
        # Not reaped yet, so that the watcher never reads another process.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall = time.monotonic() - started
        ended.set()
        watcher.join()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        said.seek(0)
        if process.returncode != 0:
            sys.exit(f"{command} failed:\n{said.read()[-3000:].decode(errors='replace')}")
        text = printed.read().decode(errors="replace")
        return Cost(usage.ru_utime + usage.ru_stime, wall, max(peaks) // 1024, text)


def run(folder: Path, *arguments: str) -> Cost:
    return measure([PROGRAM, "run", "--json", *arguments], folder)


def built(folder: Path, node: str, columns: str, *settings: str) -> list[dict[str, Any]]:
    measure([PROGRAM, "run", node, *(f"--set={it}" for it in settings)], folder)
    shown = measure([PROGRAM, "show", "--json", "--columns", columns, node], folder).stdout
    return [json.loads(it) for it in shown.split("\n") if it]


def history_project(folder: Path) -> Path:
    subprocess.run([PROGRAM, "init", "history", folder], check=True, capture_output=True)
    return folder


def median(times: int, once: Callable[[], Cost]) -> Cost:
    costs = [once() for _ in range(times)]
    cpu, wall = (statistics.median(getattr(it, name) for it in costs) for name in ("cpu", "wall"))
    return Cost(cpu, wall, max(it.peak_mib for it in costs), costs[-1].stdout)


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(otherwise)


def compare(work: str, ours: float, peer: str, theirs: float, most: float) -> None:
    """Prints a row of the table in docs/reference/performance.md. `most` is the ratio aimed at."""
    ratio = ours / theirs
    cells = [work, f"{ours:.3g}", f"{peer} {theirs:.3g}", f"{ratio:.2g}", f"{most:.2g}"]
    print("|", " | ".join(cells), "|", "met" if ratio <= most else "**missed**", "|", flush=True)


def mib_in(folder: Path) -> float:
    return sum(it.stat().st_size for it in folder.rglob("*") if it.is_file()) / 2**20


def files_in(folder: Path) -> int:
    return sum(it.is_file() for it in folder.rglob("*"))
