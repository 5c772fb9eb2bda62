"""Runs `oraclebuild worker` on a Dask cluster. The binary carries this file, and starts it.

Usage: adapter.py ADDRESS ARGUMENT...

It reads a task's name on each line, and prints a line of JSON as each ends.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import CancelledError
from typing import TypedDict

from distributed import Client, Future, get_worker

EXIT_RESUMABLE = 3
RETRIES = 2
STDERR_CHARS = 2000


class Ended(TypedDict):
    task: str
    status: int
    # The result's digest, or else what went wrong.
    text: str


class PassingFault(Exception):
    """Dask tries the task again, perhaps elsewhere."""


def work(arguments: list[str], task: str) -> Ended:
    cache = os.environ.get("ORACLEBUILD_WORKER_CACHE") or get_worker().local_directory
    command = ["oraclebuild", "worker", f"--cache={cache}", *arguments, "--", task]
    try:
        ran = subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    except OSError as cause:
        return Ended(
            task=task,
            status=1,
            text=f"{socket.gethostname()} cannot run oraclebuild from its PATH: {cause}",
        )
    said = f"on {socket.gethostname()}: {ran.stderr[-STDERR_CHARS:].strip()}"
    if ran.returncode < 0 or ran.returncode == EXIT_RESUMABLE:
        raise PassingFault(said)
    return Ended(
        task=task, status=ran.returncode, text=said if ran.returncode else ran.stdout.strip()
    )


def main() -> None:
    address, *arguments = sys.argv[1:]
    # Dask drops a task whose future nobody holds.
    waiting: dict[Future[Ended], str] = {}
    turn = threading.Lock()

    def report(future: Future[Ended]) -> None:
        with turn:
            task = waiting.pop(future)
            try:
                ended = future.result()
            except CancelledError as cause:
                # No worker's fault. The run tells of the scheduler once this process has ended.
                print(cause, file=sys.stderr, flush=True)
                os._exit(1)
            except BaseException as cause:  # noqa: BLE001 - the run waits for a line, whatever ended the task
                ended = Ended(task=task, status=EXIT_RESUMABLE, text=str(cause) or repr(cause))
            print(json.dumps(ended), flush=True)

    with Client(address) as client:
        print(json.dumps({"workers": len(client.nthreads())}), flush=True)
        for line in sys.stdin:
            future = client.submit(work, arguments, line.strip(), retries=RETRIES, pure=False)
            waiting[future] = line.strip()
            future.add_done_callback(report)


if __name__ == "__main__":
    main()
