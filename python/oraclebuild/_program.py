"""Finds the program that was installed with this module, and runs it."""

import collections
import functools
import importlib.metadata
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

KEPT_LINES = 200


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str


@functools.cache
def find() -> str:
    """Another version on PATH might write another cache format, so PATH is not searched."""
    for file in importlib.metadata.files("oraclebuild") or []:
        if file.name == "oraclebuild" and os.path.isfile(path := str(file.locate())):
            return os.path.abspath(path)
    raise FileNotFoundError("the oraclebuild program is missing; install the package again")


def environment() -> dict[str, str]:
    """`python` nodes run in the caller's interpreter, which has the caller's packages."""
    return {"ORACLEBUILD_PYTHON": sys.executable, **os.environ}


def call(arguments: Sequence[str], is_quiet: bool) -> Ran:
    # The lines go through sys.stderr, since a notebook shows nothing else.
    said: collections.deque[str] = collections.deque(maxlen=KEPT_LINES)
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as stdout,
        subprocess.Popen(
            [find(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=environment(),
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        try:
            for line in process.stderr or []:
                said.append(line)
                if not is_quiet:
                    sys.stderr.write(line)
        except KeyboardInterrupt:
            # A notebook interrupts only Python. In a terminal the program has had its own signal,
            # and a second would give up the answers that are in flight.
            if not os.isatty(0):
                process.send_signal(signal.SIGINT)
            process.communicate()
            raise
        status = process.wait()
        stdout.seek(0)
        return Ran(status, stdout.read(), "".join(said))
