"""pyarrow reads what oraclebuild writes, and the other way round. Usage: pyarrow_reads.py"""

import datetime
import decimal
import json
import unittest

import pyarrow as pa
import pyarrow.parquet as pq
from harness import BUNDLE, ROOT, ProjectTest


class PyarrowTest(ProjectTest):
    def build_sample(self):
        ran = self.oraclebuild("-f", ROOT / "pipeline.yaml", "--cache=cache", "run", "--out=out")
        self.assertEqual(ran.returncode, 0, ran.stderr)
        return pq.read_table(self.folder / "out/security-commits.parquet")

    def test_the_history_datasets_have_real_types(self):
        fixes = self.build_sample()
        negatives = pq.read_table(self.folder / "out/negatives.parquet")
        for name, expected in {
            "date": pa.timestamp("us", "UTC"),
            "cve": pa.list_(pa.string()),
            "diff_chars": pa.int64(),
            "label_confidence": pa.float64(),
            "is_security_fix_regate": pa.bool_(),
            "vuln_summary": pa.string(),
        }.items():
            self.assertEqual(fixes.schema.field(name).type, expected, name)
        first = fixes.to_pylist()[0]
        self.assertEqual(first["date"], datetime.datetime(2023, 5, 15, 12, tzinfo=datetime.UTC))
        self.assertEqual(first["cve"], ["CVE-2099-0001"])
        self.assertEqual(fixes.select(negatives.column_names).schema, negatives.schema)

    def test_verify_fails_on_a_file_that_pyarrow_tampered_with(self):
        fixes = self.build_sample()
        hashes = fixes["patch_sha256"].to_pylist()
        at = fixes.column_names.index("patch_sha256")
        pq.write_table(
            fixes.set_column(at, "patch_sha256", [["0" * 64, *hashes[1:]]]),
            self.folder / "bad.parquet",
        )
        ran = self.oraclebuild("verify", "bad.parquet", "--repo", BUNDLE, "--json")
        summary = json.loads(ran.stdout)
        self.assertEqual(
            (ran.returncode, summary["verified"], summary["hash_mismatch"]), (1, 10, 1)
        )

    def test_read_takes_pyarrows_types_and_codecs(self):
        noon = datetime.datetime(2024, 1, 2, 12, tzinfo=datetime.UTC)
        columns = {
            "id": (pa.array([1], pa.int16()), 1),
            "kind": (pa.array(["a"]).dictionary_encode(), "a"),
            "long": (pa.array(["b"], pa.large_string()), "b"),
            "time": (pa.array([noon], pa.timestamp("ns", "UTC")), "2024-01-02T12:00:00Z"),
            "day": (pa.array([noon.date()]), "2024-01-02T00:00:00Z"),
            "price": (pa.array([decimal.Decimal("1.10")]), "1.10"),
            "nested": (pa.array([[{"a": None, "b": [0.5]}]]), [{"a": None, "b": [0.5]}]),
            "map": (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), {"k": 1}),
        }
        table = pa.table({name: array for name, (array, _) in columns.items()})
        expected = {"_key": "1"} | {name: value for name, (_, value) in columns.items()}
        (self.folder / "pipeline.yaml").write_text(
            "nodes: {a: {op: read, path: a.parquet, key: id}}"
        )
        for codec in ["none", "snappy", "gzip", "zstd", "lz4"]:
            pq.write_table(table, self.folder / "a.parquet", compression=codec)
            ran = self.oraclebuild("run")
            self.assertEqual(ran.returncode, 0, ran.stderr)
            self.assertEqual(json.loads(self.oraclebuild("show", "a", "--json").stdout), expected)


if __name__ == "__main__":
    unittest.main()
