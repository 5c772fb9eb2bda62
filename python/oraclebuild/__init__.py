"""Builds and reads oraclebuild's datasets from Python. Each function calls the program.

>>> oraclebuild.run(params={"documents": "docs"}, budget=5)
>>> oraclebuild.table("chats", where="split == 'train'").to_pandas()
"""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, cast

from oraclebuild import _program

if TYPE_CHECKING:
    import pyarrow

__all__ = ["Error", "Plan", "Report", "Stopped", "plan", "run", "table", "why"]

StrPath = str | os.PathLike[str]


class Report(TypedDict):
    """What `run --json` prints."""

    nodes: dict[str, dict[str, Any]]
    cost_usd: float
    unconfirmed_usd: float
    saved_usd: float
    outputs: list[str]


class Plan(Report):
    """What `plan --json` prints. `is_guess` is whether the cost rests on a node that has not run."""

    is_guess: bool


class Error(Exception):
    """The program failed. `status` is its exit status, and `report` what a run did until then."""

    def __init__(self, message: str, status: int = 1, report: Report | None = None) -> None:
        super().__init__(message)
        self.status, self.report = status, report


class Stopped(Error):
    """The run stopped for now, as on its budget. Run it again to resume."""


def _text(value: object) -> str:
    if isinstance(value, (bool, list, tuple)):
        return json.dumps(value, default=os.fspath)
    return (
        "" if value is None else os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    )


def _call(
    command: str, operands: Sequence[str], flags: Mapping[str, object], is_quiet: bool = True
) -> str:
    arguments = [command, "--json"]
    for name, given in flags.items():
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is not None and value is not False:
                arguments.append(f"--{name}" if value is True else f"--{name}={_text(value)}")
    # After `--`, a key or a name that starts with a dash is no flag.
    ran = _program.call([*arguments, "--", *operands], is_quiet)
    if ran.status == 0:
        return ran.stdout
    start = ("\n" + ran.stderr).find("\nerror: ")
    message = ran.stderr[max(start, 0) :].strip().removeprefix("error: ")
    report = json.loads(ran.stdout) if ran.stdout.startswith("{") else None
    raise (Stopped if ran.status == 3 else Error)(message, ran.status, report)


def _settings(params: Mapping[str, object] | None) -> list[str]:
    return [f"{name}={_text(value)}" for name, value in (params or {}).items()]


def run(
    *targets: str,
    file: StrPath | None = None,
    params: Mapping[str, object] | None = None,
    out: StrPath | None = None,
    cache: StrPath | None = None,
    budget: float | None = None,
    limit: int | None = None,
    force: str | Sequence[str] = (),
    retry: str | Sequence[str] = (),
    jobs: int | None = None,
    offline: bool = False,
    batch_api: bool = False,
    quiet: bool = False,
) -> Report:
    """Builds the targets, or the pipeline's default ones. `file` is ./pipeline.yaml by default."""
    flags: dict[str, object] = {
        "file": file,
        "set": _settings(params),
        "out": out,
        "cache": cache,
        "budget": budget,
    }
    flags |= {"limit": limit, "force": force, "retry": retry, "jobs": jobs}
    flags |= {"offline": offline, "batch-api": batch_api}
    return cast(Report, json.loads(_call("run", targets, flags, quiet)))


def plan(
    *targets: str,
    file: StrPath | None = None,
    params: Mapping[str, object] | None = None,
    cache: StrPath | None = None,
    sample: int | None = None,
) -> Plan:
    """What a run would build and cost. With `sample`, your own steps run on that many rows."""
    flags: dict[str, object] = {
        "file": file,
        "set": _settings(params),
        "cache": cache,
        "sample": sample,
    }
    return cast(Plan, json.loads(_call("plan", targets, flags)))


def why(
    key: str,
    *,
    file: StrPath | None = None,
    out: StrPath | None = None,
    cache: StrPath | None = None,
    raw: bool = False,
    private: bool = False,
) -> dict[str, Any]:
    """A row's lineage, as `why --json` prints it. `raw` adds each model's request and reply."""
    flags: dict[str, object] = {
        "file": file,
        "out": out,
        "cache": cache,
        "raw": raw,
        "private": private,
    }
    return cast(dict[str, Any], json.loads(_call("why", [str(key)], flags)))


def table(
    node: str,
    *,
    file: StrPath | None = None,
    cache: StrPath | None = None,
    columns: Sequence[str] = (),
    where: str | None = None,
    status: str | Sequence[str] = "ok",
    trial: bool = False,
    private: bool = False,
) -> pyarrow.Table:
    """Any node's rows in the last run, with their keys in `_key`."""
    import pyarrow.parquet

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "rows.parquet")
        flags: dict[str, object] = {
            "file": file,
            "cache": cache,
            "columns": columns,
            "where": where,
        }
        flags |= {"status": status, "trial": trial, "private": private}
        _call("show", [node], {**flags, "parquet": path})
        return pyarrow.parquet.read_table(path)
