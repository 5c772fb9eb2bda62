"""Releases load in datasets, pandas, Polars, DuckDB and mlcroissant. Usage: readers.py"""

import datetime
import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_DATASETS_DISABLE_PROGRESS_BARS"] = "1"

import datasets
import duckdb
import mlcroissant
import pandas
import polars
import pyarrow.parquet
from harness import ProjectTest


class ReadersTest(ProjectTest):
    def release(self, template, *settings):
        self.ok("init", template)
        self.ok("run", "release", *[f"--set={it}" for it in settings])
        return self.folder / "out/release"

    def load(self, *name):
        return datasets.load_dataset(
            str(self.folder / "out/release"), *name, cache_dir=str(self.folder / "hf")
        )

    def check_documents(self, release):
        subprocess.run(["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=release, check=True)
        validator = Path(sys.executable).parent / "mlcroissant"
        ran = subprocess.run(
            [validator, "validate", "--jsonld", release / "croissant.json"],
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(ran.returncode, 0, ran.stderr)
        card = (release / "README.md").read_text()
        dictionary = (release / "DICTIONARY.md").read_text()
        listed = re.findall(r"\| `(\w+)` \| `(\w+)` \| (\d+) \| (\d+) \| (\d+) \| `(.*)` \|", card)
        self.assertEqual({release / it[-1] for it in listed}, set(release.glob("data/*/*")))
        for config, split, rows, columns, size, file in listed:
            table = pyarrow.parquet.read_table(release / file)
            self.assertEqual(table.shape, (int(rows), int(columns)))
            self.assertEqual((release / file).stat().st_size, int(size))
            self.assertEqual(self.load(config)[split].to_list(), table.to_pylist())
            for column in table.column_names:
                self.assertIn(f"| `{column}` |", dictionary)

    def test_sft(self):
        self.check_documents(self.release("sft", "license=CC-BY-4.0"))
        data = self.load()
        self.assertEqual(list(data), ["train", "test"])
        self.assertFalse(set(data["train"]["document"]) & set(data["test"]["document"]))
        for messages in data["train"]["messages"]:
            self.assertEqual([it["role"] for it in messages], ["user", "assistant"])
            self.assertTrue(all(it["content"] for it in messages))

    def test_history(self):
        release = self.release("history", "license=CC-BY-4.0", "creator=A lab")
        self.check_documents(release)
        data = self.load()
        self.assertEqual(list(data), ["train", "eval"])
        fixes = sum(sum(it["is_security_fix"]) for it in data.values())
        self.assertIn(f"`true` {fixes}", (release / "README.md").read_text())
        self.assertNotIn("cve", data["train"].column_names)

        file = next(release.glob("data/full/train-*"))
        noon = datetime.datetime(2023, 5, 15, 12, tzinfo=datetime.UTC)
        frame = pandas.read_parquet(file)
        self.assertEqual((frame["date"][0], list(frame["cve"][0])), (noon, ["CVE-2099-0001"]))
        self.assertEqual(
            polars.read_parquet(file).select("date", "cve").row(0), (noon, ["CVE-2099-0001"])
        )
        query = "SELECT year(date), cve[1] FROM read_parquet(?) LIMIT 1"
        self.assertEqual(duckdb.execute(query, [str(file)]).fetchone(), (2023, "CVE-2099-0001"))

    def test_the_cve_corpus_has_real_structs(self):
        release = self.release("cve")
        self.check_documents(release)
        file = next(release.glob("data/full/train-*"))
        frame = pandas.read_parquet(file)
        sha = frame["fix_sha"][0]
        self.assertEqual(frame["patch_commits"][0][0]["sha"], sha)
        self.assertIsInstance(frame["published"][0], pandas.Timestamp)
        self.assertEqual(polars.read_parquet(file)["patch_commits"][0].struct["sha"][0], sha)
        query = "SELECT patch_commits[1].sha FROM read_parquet(?) LIMIT 1"
        self.assertEqual(duckdb.execute(query, [str(file)]).fetchone(), (sha,))

    def test_datasets_sees_a_rebuild_in_place(self):
        release = self.release("reviews")
        self.check_documents(release)
        before = self.load()["eval"]["id"][:]
        with (self.folder / "reviews.csv").open("a") as reviews:
            reviews.write("new,2025-01-01,A Book,5,A wonderful and moving story\n")
        self.ok("run")
        self.assertEqual(set(self.load()["eval"]["id"]), {*before, "new"})

        self.ok("run", "--set=split_date=2030-01-01")
        self.assertEqual(list(self.load()), ["train"])

    def test_croissant_leads_to_the_rows(self):
        release = self.release("reviews")
        described = mlcroissant.Dataset(release / "croissant.json")
        names = [it.uuid for it in described.metadata.record_sets]
        read = sum(len(list(described.records(name))) for name in names)
        self.assertEqual(read, sum(map(len, self.load().values())))

    def test_odd_splits_and_words_load(self):
        rows = [{"id": at, "part": it} for at, it in enumerate(["hold-out", "a b", None, "all"])]
        (self.folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
        release = {"op": "release", "over": "a", "title": "x: 'y'\n---\n# z", "license": "Ours"}
        release["configs"] = {"default": {"from": "a", "split": "part"}}
        nodes = {"a": {"op": "read", "path": "a.jsonl", "key": "id"}, "release": release}
        (self.folder / "pipeline.yaml").write_text(json.dumps({"nodes": nodes}))
        self.ok("run")
        self.assertEqual([len(it) for it in self.load().values()], [1, 1, 1, 1])


if __name__ == "__main__":
    unittest.main()
