"""`read` takes what pandas, Polars, DuckDB, datasets and pyarrow write. Usage: writers.py"""

import bz2
import datetime
import decimal
import gzip
import json
import lzma
import math
import os
import unittest
import uuid

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_DATASETS_DISABLE_PROGRESS_BARS"] = "1"

import datasets
import duckdb
import pandas
import polars
import pyarrow
import pyarrow.parquet
from harness import ProjectTest

ROWS = [
    {"id": "a", "zip": "007", "text": 'say "hi", \\ and\nthen\té😀', "n": 2**53 + 1, "x": 0.25},
    {"id": "b", "zip": "12", "text": "NA", "n": -1, "x": 1e-7},
    {"id": "c", "zip": "3.10", "text": " ", "n": 0, "x": None},
]
TABLE = pyarrow.Table.from_pylist(ROWS)


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


class WritersTest(ProjectTest):
    def read(self, path):
        (self.folder / "pipeline.yaml").write_text(
            f"nodes: {{rows: {{op: read, path: '{path}', key: id}}, copy: {{op: export, over: rows}}}}"
        )
        self.ok("run")
        rows = [json.loads(it) for it in self.ok("show", "rows", "--json").splitlines()]
        return sorted(
            ({name: it for name, it in row.items() if name != "_key"} for row in rows),
            key=lambda row: row["id"],
        )

    def column(self, values, **options):
        table = pyarrow.table({"id": range(len(values)), "value": values})
        pyarrow.parquet.write_table(table, self.folder / "in.parquet", **options)
        return [row["value"] for row in self.read("in.parquet")]

    def test_each_writer_gives_the_same_rows(self):
        frame, polar = TABLE.to_pandas(), polars.from_arrow(TABLE)
        dataset, database = datasets.Dataset(TABLE), duckdb.connect()
        database.register("rows", TABLE)

        def copy(options):
            return lambda path: database.execute(f"COPY rows TO '{path}' ({options})")

        writers = {
            "pandas.csv": frame.to_csv,
            "pandas.tsv.xz": lambda path: frame.to_csv(path, sep="\t", index=False),
            "pandas.jsonl.bz2": lambda path: frame.to_json(path, orient="records", lines=True),
            "pandas.parquet.gzip": lambda path: frame.to_parquet(path, compression="gzip"),
            "pandas-parts": lambda path: frame.to_parquet(path, partition_cols=["zip"]),
            "polars.csv": polar.write_csv,
            "polars.json": polar.write_json,
            "polars.ndjson": polar.write_ndjson,
            "polars.parquet": lambda path: polar.write_parquet(path, compression="brotli"),
            "duckdb.csv.zst": copy("FORMAT csv"),
            "duckdb.json": copy("FORMAT json, ARRAY true"),
            "duckdb-parts": copy("FORMAT csv, PARTITION_BY (text, id)"),
            "datasets.json": dataset.to_json,
            "datasets.parquet": dataset.to_parquet,
        }
        for orient in ["columns", "index", "records", "split"]:
            writers[f"{orient}.json"] = lambda path, it=orient: frame.to_json(path, orient=it)
        writers["table.json"] = lambda path: frame.to_json(path, orient="table", index=False)
        for name, write in writers.items():
            with self.subTest(name):
                write(str(self.folder / name))
                self.assertEqual(self.read(name), ROWS)

    def test_each_compression_of_each_format_in_several_streams(self):
        frame = TABLE.to_pandas()
        contents = {
            "csv": frame.to_csv(index=False).encode(),
            "JSON": json.dumps(ROWS, indent=1).encode(),
            "parquet": frame.to_parquet(),
        }
        packers = {"gz": gzip.compress, "zst": zstd, "BZ2": bz2.compress, "xz": lzma.compress}
        for extension, content in contents.items():
            for ending, pack in packers.items():
                path = self.folder / f"in.{extension}.{ending}"
                packed = pack(content[:20]) + pack(content[20:])
                with self.subTest(path.name):
                    path.write_bytes(packed)
                    self.assertEqual(self.read(path.name), ROWS)
                    path.write_bytes(packed[:-9])
                    self.assertEqual(self.oraclebuild("run").returncode, 1)

    def test_a_frames_labels_are_kept_unless_they_count_rows(self):
        frame = pandas.DataFrame({"id": ["a", "b"]}, index=[7, 3])
        frame.to_csv(self.folder / "in.csv")
        frame.to_json(self.folder / "in.json")
        for name in ["in.csv", "in.json"]:
            self.assertEqual([row["index"] for row in self.read(name)], [7, 3])
        ranged = pandas.DataFrame({"n": [1, 2]}, index=pandas.RangeIndex(10, 13, 2, name="id"))
        ranged.to_parquet(self.folder / "in.parquet")
        self.assertEqual(self.read("in.parquet"), [{"id": 10, "n": 1}, {"id": 12, "n": 2}])

    def test_parquet_types_that_no_value_holds_keep_every_digit(self):
        digits, name = "1234567890" * 4 + ".25", uuid.UUID(int=2**100)
        for value, kind, text in [
            (datetime.time(1, 2, 3, 4000), pyarrow.time32("ms"), "01:02:03.004"),
            (datetime.time(23, 59), pyarrow.time64("ns"), "23:59:00"),
            (decimal.Decimal(digits), pyarrow.decimal256(50, 2), digits),
            (datetime.timedelta(seconds=-90.5), pyarrow.duration("us"), "-PT90.5S"),
            (datetime.date.max, pyarrow.date32(), "9999-12-31T00:00:00Z"),
            (name.bytes, pyarrow.uuid(), str(name)),
        ]:
            self.assertEqual(self.column(pyarrow.array([value, None], kind)), [text, None])
        duckdb.execute(
            "COPY (SELECT 1 AS id, [INTERVAL '14 months 3 days 1.5 seconds'] AS value) "
            f"TO '{self.folder / 'in.parquet'}'"
        )
        self.assertEqual(self.read("in.parquet")[0]["value"], ["P14M3DT1.5S"])

    def test_int96_keeps_far_years_and_nanoseconds(self):
        old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
        moments = [[datetime.datetime(year, 6, 7, tzinfo=datetime.UTC), None] for year in (1, 2999)]
        texts = [[f"{year}-06-07T00:00:00Z", None] for year in ("0001", "2999")]
        self.assertEqual(self.column(moments, **old), texts)
        fine = pyarrow.array([1], pyarrow.timestamp("ns"))
        self.assertEqual(self.column(fine, **old), ["1970-01-01T00:00:00.000000001Z"])

    def test_floats_that_are_not_finite_reach_the_export(self):
        self.column([1.5, math.inf, -math.inf, math.nan, None])
        exported = pyarrow.parquet.read_table(self.folder / "out/copy.parquet")["value"]
        self.assertEqual(repr(exported.to_pylist()), "[1.5, inf, -inf, nan, None]")

    def test_a_column_of_bytes_has_one_spelling_in_all_files(self):
        (self.folder / "in").mkdir()
        for number, (cell, texts) in enumerate([(b"hi", ["hi"]), (b"\xca", ["6869", "ca"])]):
            table = pyarrow.table({"id": [number], "value": [cell]})
            pyarrow.parquet.write_table(table, self.folder / f"in/{number}.parquet")
            self.assertEqual([row["value"] for row in self.read("in")], texts)


if __name__ == "__main__":
    unittest.main()
