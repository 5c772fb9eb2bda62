"""Calls a `python` node's function. oraclebuild starts this once, and sends it many shards.

The first line of stdin names the function. Each later line names a file of rows and a file for
their outcomes, both JSON lines. After each of those lines, this prints one: null, or a traceback.
"""

import dataclasses
import importlib
import itertools
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

Row = dict[str, Any]
# The row may be sound, so the next run tries it again.
PASSING = (MemoryError, ConnectionError, TimeoutError, ImportError)
# Whatever the user's code raises, even by `sys.exit`, is its result.
CAUGHT = (Exception, SystemExit)
MAX_FRAMES = 5
STAGED = sys.argv[1] + os.sep


class BadResultError(Exception):
    """The function returned something other than what its node needs."""


def plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, (set, frozenset)):
        return sorted(value)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise BadResultError(f"a column cannot hold a {type(value).__name__}; convert it first")


encode = json.JSONEncoder(default=plain, separators=(",", ":")).encode


def described(error: BaseException) -> str:
    """The error comes first, since a summary shows only the start."""
    if isinstance(error, BadResultError):
        return str(error)
    frames = [it for it in traceback.extract_tb(error.__traceback__) if it.filename[0] != "<"]
    places = "".join(traceback.format_list(frames[-MAX_FRAMES:][::-1]))
    said = traceback.format_exception_only(type(error), error)
    head = (said[-1].strip()[:300] + "\n") + "".join(said[:-1])
    # The folder of the copies differs from run to run.
    return (head + places).replace(STAGED, "").rstrip()


def failure(error: BaseException) -> str:
    return encode({"failed": described(error), "may_pass": isinstance(error, PASSING)})


def columns(result: Any) -> Any:
    if isinstance(result, (dict, Mapping)) or dataclasses.is_dataclass(result):
        return result
    raise BadResultError(f"the function gave a {type(result).__name__}, and not a dict of columns")


def several(result: Any) -> Iterable[Any]:
    if isinstance(result, (str, bytes, Mapping)) or not isinstance(result, Iterable):
        raise BadResultError(f"the function gave a {type(result).__name__}, and not a list")
    return result


class Step:
    def __init__(self, setup: dict[str, Any]) -> None:
        sys.path[:0] = setup["roots"]
        module, name = importlib.import_module(setup["module"]), setup["function"]
        if not (module.__file__ or "").startswith(STAGED):
            raise BadResultError(f"Python has its own module `{setup['module']}`; rename the file")
        if not callable(getattr(module, name, None)):
            raise BadResultError(f"{setup['module']} has no function `{name}`")
        self.function: Callable[..., Any] = getattr(module, name)
        self.keywords, self.takes, self.gives = setup["with"], setup["takes"], setup["gives"]

    def outcome(self, result: Any) -> str:
        if result is None:
            return "{}"
        if self.gives == "columns":
            return encode({"columns": columns(result)})
        rows = [result] if isinstance(result, Mapping) else several(result)
        return encode({"rows": [columns(it) for it in rows]})

    def of_row(self, line: str) -> str:
        try:
            return self.outcome(self.function(json.loads(line), **self.keywords))
        except CAUGHT as error:
            return failure(error)

    def of_batch(self, lines: list[str]) -> list[str]:
        """A batch that raises is halved, until only the rows that raise have failed."""
        try:
            results = list(several(self.function(list(map(json.loads, lines)), **self.keywords)))
            if len(results) == len(lines):
                return [self.outcome(it) for it in results]
        except CAUGHT as error:
            if len(lines) == 1:
                return [failure(error)]
            half = len(lines) // 2
            return self.of_batch(lines[:half]) + self.of_batch(lines[half:])
        raise BadResultError(
            f"the function gave {len(results)} results for {len(lines)} rows; "
            "give one for each, and None to drop a row"
        )

    def of_table(self, path: str, count: int) -> Iterator[str]:
        for result in several(self.function(Table(path, count), **self.keywords)):
            yield "{}" if result is None else encode({"columns": columns(result)})

    def answer(self, task: dict[str, Any]) -> None:
        with (
            open(task["rows"], encoding="utf-8", newline="\n") as lines,
            open(task["outcomes"], "w", encoding="utf-8") as out,
        ):
            outcomes: Iterable[str] = map(self.of_row, lines)
            if self.takes == "table":
                outcomes = self.of_table(task["rows"], task["count"])
            elif self.takes == "batch":
                batches = iter(lambda: list(itertools.islice(lines, task["batch"])), [])
                outcomes = itertools.chain.from_iterable(map(self.of_batch, batches))
            out.writelines(it + "\n" for it in outcomes)


class Table:
    """All the rows. Each pass over them reads them from disk, so they need not fit in memory."""

    def __init__(self, path: str, count: int) -> None:
        self.path, self.count = path, count

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Row]:
        with open(self.path, encoding="utf-8", newline="\n") as lines:
            yield from map(json.loads, lines)


def main() -> None:
    # The function may print or read, so it gets other streams than these.
    tasks = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    step = None
    for line in tasks:
        try:
            if step is None:
                step = Step(json.loads(line))
            else:
                step.answer(json.loads(line))
            said = None
        except CAUGHT as error:
            said = described(error)
        sys.stdout.flush()
        replies.write(json.dumps(said) + "\n")


if __name__ == "__main__":
    main()
