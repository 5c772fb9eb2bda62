"""Reads the files of apache/parquet-testing with oraclebuild, and compares each value with pyarrow.

Usage: python3 benches/parquet_files.py CHECKOUT

ORACLEBUILD names the program. Each file directly under CHECKOUT/data that pyarrow reads goes
through `read` and a Parquet export. `show --json` must give the same values, or these spellings:

- bytes as lower-case hex, or as text if every cell of the column is UTF-8;
- decimals, unsigned 64-bit integers, times, dates and timestamps as text with every digit;
- maps as objects, or as lists of keys and values;
- NaN and the infinities as text;
- a float of 16 or 32 bits as the shortest decimal that reads back as it.

The exit status is 1 if any file is different.
"""

import json
import math
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]
from measuring import PROGRAM, require

# For each file, and for pyarrow and oraclebuild each.
MAX_SECONDS = 120
MAX_BYTES = 10 << 30

# Many files have no column that could be a key. The folder's name gives every row the same one,
# and `repeats` then numbers the rows in the file's order.
FOLDER = "in/part=1"
ADDED = {"_key", "part"}
PIPELINE = """version: 1
nodes:
  rows: {op: read, path: in, key: part, repeats: true}
  copy: {op: export, over: rows}
"""

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
NOT_FINITE = re.compile(r"nan|[-+]?inf(inity)?", re.IGNORECASE)
DECIMAL = re.compile(r"-?\d+(\.\d+)?")
MOMENT = re.compile(r"([-+]?\d{4,}-\d\d-\d\d)(?:T(.+)Z)?")
CLOCK = re.compile(r"(\d\d):(\d\d):(\d\d)(?:\.(\d{1,9}))?")


class Different(Exception):
    pass


@dataclass(frozen=True)
class Time:
    """Python's own types stop at microseconds and the year 9999."""

    has_date: bool
    nanoseconds: int

    def __repr__(self) -> str:
        seconds, rest = divmod(self.nanoseconds, 10**9)
        text = f"{numpy.datetime64(seconds, 's')}.{rest:09}"
        return f"{text}Z" if self.has_date else text.partition("T")[2]


def parse_time(text: str) -> Time | None:
    if clock := CLOCK.fullmatch(text):
        hours, minutes, seconds, fraction = clock.groups("")
        whole = (int(hours) * 60 + int(minutes)) * 60 + int(seconds)
        return Time(False, whole * 10**9 + int(fraction.ljust(9, "0")))
    if (moment := MOMENT.fullmatch(text)) and (time := parse_time(moment[2] or "00:00:00")):
        days = int(numpy.datetime64(moment[1], "D").astype("int64"))
        return Time(True, days * 86_400 * 10**9 + time.nanoseconds)
    return None


def plain(cell: Any) -> Any:
    """An Arrow scalar as Python values. A map is a list of pairs."""
    if not cell.is_valid:
        return None
    if isinstance(cell, pa.ExtensionScalar | pa.DictionaryScalar):
        return plain(cell.value)
    if isinstance(cell, pa.TimestampScalar | pa.Time32Scalar | pa.Time64Scalar):
        return Time(pa.types.is_timestamp(cell.type), cell.value * NANOSECONDS[cell.type.unit])
    if isinstance(cell, pa.Date32Scalar):
        return Time(True, cell.value * 86_400 * 10**9)
    if isinstance(cell, pa.MapScalar):
        return [(plain(pair[0]), plain(pair[1])) for pair in cell.values]
    if isinstance(cell, pa.ListScalar):
        return [plain(it) for it in cell.values]
    if isinstance(cell, pa.StructScalar):
        return {name: plain(it) for name, it in cell.items()}
    return cell.as_py()


def is_same_float(kind: Any, right: float, got: Any) -> bool:
    if isinstance(got, str) and NOT_FINITE.fullmatch(got):
        got = float(got)
    if type(got) not in (int, float):
        return False
    if math.isnan(right):
        return math.isnan(got)
    shortest = float(str(numpy.dtype(f"float{kind.bit_width}").type(right)))
    return got in (right, shortest) and math.copysign(1, got) == math.copysign(1, right)


def is_same(kind: Any, right: Any, got: Any) -> bool:
    if isinstance(right, float):
        return is_same_float(kind, right, got)
    if isinstance(got, str) and isinstance(right, Time):
        return parse_time(got) == right
    if isinstance(got, str) and (isinstance(right, Decimal) or pa.types.is_uint64(kind)):
        return bool(DECIMAL.fullmatch(got)) and Decimal(got) == right
    return isinstance(got, bool) == isinstance(right, bool) and bool(got == right)


@dataclass
class Comparison:
    # For each column of bytes, the spellings that fit all its cells so far.
    spellings: dict[str, set[str]] = field(default_factory=dict)

    def check(self, place: str, kind: Any, right: Any, got: Any) -> None:
        if right is None or got is None:
            is_equal = right is got
        elif isinstance(right, bytes):
            is_equal = self.is_same_bytes(place, right, got)
        elif isinstance(right, list | dict):
            is_equal = self.is_same_nested(place, getattr(kind, "storage_type", kind), right, got)
        else:
            is_equal = is_same(kind, right, got)
        if not is_equal:
            raise Different(f"`{place}`: {right!r:.100} became {got!r:.100}")

    def is_same_bytes(self, place: str, right: bytes, got: Any) -> bool:
        fits = {
            "bytes": got == right,
            "hex": got == right.hex(),
            "text": isinstance(got, str) and got.encode() == right,
        }
        left = self.spellings.setdefault(place, set(fits))
        left &= {name for name, does_fit in fits.items() if does_fit}
        if not left and any(fits.values()):
            raise Different(f"`{place}` mixes hex and text: {right!r:.100} became {got!r:.100}")
        return bool(left)

    def is_same_nested(self, place: str, kind: Any, right: Any, got: Any) -> bool:
        if pa.types.is_struct(kind):
            if not isinstance(got, dict) or got.keys() != right.keys():
                return False
            parts = [(it.name, it.type, right[it.name], got[it.name]) for it in kind]
        elif pa.types.is_map(kind) and isinstance(got, dict):
            named = {key if isinstance(key, str) else str(key).lower(): it for key, it in right}
            if got.keys() != named.keys() or len(named) != len(right):
                return False
            parts = [("value", kind.item_type, it, got[key]) for key, it in named.items()]
        elif not isinstance(got, list) or len(got) != len(right):
            return False
        elif pa.types.is_map(kind):
            pairs = [(it.get("key"), it.get("value")) if isinstance(it, dict) else it for it in got]
            parts = []
            for (key, value), (got_key, got_value) in zip(right, pairs, strict=True):
                parts.append(("key", kind.key_type, key, got_key))
                parts.append(("value", kind.item_type, value, got_value))
        else:
            parts = [("item", kind.value_type, a, b) for a, b in zip(right, got, strict=True)]
        for name, *part in parts:
            self.check(f"{place}.{name}", *part)
        return True


def reference(path: Path) -> Any:
    table = pq.read_table(path)
    # By default pyarrow wraps an INT96 outside the years 1677 to 2262 round to another century.
    coarse = pq.read_table(path, coerce_int96_timestamp_unit="us")
    for at, (fine, wide) in enumerate(zip(table.columns, coarse.columns, strict=True)):
        is_int96 = pa.types.is_timestamp(fine.type) and fine.type != wide.type
        if is_int96 and any(it.is_valid and abs(it.value) * 1000 >= 2**63 for it in wide):
            table = table.set_column(at, table.column_names[at], wide)
    return table


def row_number(key: str) -> int:
    repeat = re.search(r"\((\d+)\)$", key)
    return int(repeat[1]) if repeat else 1


def compare(right: Any, got: list[dict[str, Any]]) -> None:
    if len(got) != right.num_rows:
        raise Different(f"{right.num_rows} rows became {len(got)}")
    if got and (odd := (set(right.column_names) ^ set(got[0])) - ADDED):
        raise Different(f"only one side has the columns {sorted(odd)}")
    got.sort(key=lambda it: row_number(it["_key"]))
    comparison = Comparison()
    for name, column in zip(right.column_names, right.columns, strict=True):
        for row, (cell, got_row) in enumerate(zip(column, got, strict=True), 1):
            try:
                comparison.check(name, column.type, plain(cell), got_row[name])
            except Different as cause:
                raise Different(f"row {row}, {cause}") from None


def judge(path: Path, folder: Path) -> tuple[str, str]:
    """The verdict and its cause. It sets limits, so it needs a process of its own."""
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))
    try:
        right = reference(path)
    except (pa.ArrowException, OSError) as cause:
        return "left out", f"pyarrow: {cause}"
    (folder / FOLDER).mkdir(parents=True)
    shutil.copy(path, folder / FOLDER)
    (folder / "pipeline.yaml").write_text(PIPELINE)
    command = [str(PROGRAM.resolve()), "run", "--cache=cache"]
    try:
        ran = subprocess.run(
            command, cwd=folder, check=False, capture_output=True, text=True, timeout=MAX_SECONDS
        )
    except subprocess.TimeoutExpired:
        return "different", f"no result in {MAX_SECONDS} s"
    if ran.returncode in (1, 2):
        return "refused", ran.stderr.split("error: ", 1)[-1]
    if ran.returncode != 0:
        return "different", f"exit status {ran.returncode}: {ran.stderr[-200:]}"
    try:
        show = [command[0], "show", "rows", "--json", "--cache=cache"]
        shown = subprocess.run(show, cwd=folder, check=True, capture_output=True).stdout
        compare(right, [json.loads(line) for line in shown.splitlines()])
    except Different as cause:
        return "different", str(cause)
    return "equal", ""


def main() -> None:
    require(len(sys.argv) == 2, str(__doc__))
    paths = sorted(Path(sys.argv[1], "data").glob("*.parquet"))
    require(bool(paths), f"{sys.argv[1]} has no data/*.parquet")
    counts: Counter[str] = Counter()
    for path in paths:
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
            try:
                verdict, cause = pool.submit(judge, path, Path(folder)).result()
            except (BrokenProcessPool, MemoryError):
                verdict, cause = "different", "the comparison ran out of time or memory"
        counts[verdict] += 1
        if verdict != "equal":
            print(f"{path.name}: {verdict}: {cause.strip().splitlines()[0]}", flush=True)
    print(", ".join(f"{counts[it]} {it}" for it in ("equal", "refused", "different", "left out")))
    sys.exit(1 if counts["different"] else 0)


if __name__ == "__main__":
    main()
