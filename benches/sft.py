"""The `sft` template beside the same job in Curator, against one mock.

Usage: python3 benches/sft.py

Each builds from 200 made-up documents, then after one paragraph is edited, and then after the
judge's prompt has changed. The two must give the same pairs each time.
"""

import json
import random
import re
import sys
import tempfile
from pathlib import Path

from measuring import PROGRAM, measure, require
from mock_openai import MODEL, Mock

DOCUMENTS, SECTIONS = 200, 5
CURATOR = f'''
import json, os, pathlib, re, zlib
import litellm.litellm_core_utils.default_encoding  # Else the tokenizer is downloaded.
from bespokelabs import curator
from datasketch import MinHash, MinHashLSH
from pydantic import BaseModel

class Pair(BaseModel):
    question: str
    answer: str

class Verdict(BaseModel):
    reason: str
    is_good: bool

class Writer(curator.LLM):
    response_format = Pair
    def prompt(self, row):
        return "Write one question that this passage answers, and its answer.\\n" + row["text"]
    def parse(self, row, pair):
        return {{**row, "question": pair.question, "answer": pair.answer}}

class Judge(curator.LLM):
    response_format = Verdict
    def prompt(self, row):
        return "Judge this pair for a training set.\\n{{text}}\\n{{question}}\\n{{answer}}".format(**row)
    def parse(self, row, verdict):
        return {{**row, "is_good": verdict.is_good}}

chunks = []
for path in sorted(pathlib.Path("documents").rglob("*.md")):
    for section in re.split(r"(?m)^(?=#+ )", path.read_text()):
        pieces = (section[at : at + 2000].strip() for at in range(0, len(section), 2000))
        chunks += [{{"document": path.name, "text": it}} for it in pieces if len(it) >= 150]
limits = dict(max_requests_per_minute=10**7, max_tokens_per_minute=10**10, base_url=os.environ["OPENAI_BASE_URL"])
model = dict(model_name="{MODEL}", backend="openai", backend_params=limits)
judged = Judge(**model)(Writer(**model)(chunks).dataset).dataset
seen = MinHashLSH(threshold=0.8)
with open("chats.jsonl", "w") as out:
    for number, row in enumerate(it for it in judged if it["is_good"]):
        words, signature = (row["question"] + " " + row["answer"]).lower().split(), MinHash()
        signature.update_batch(" ".join(words[at : at + 5]).encode() for at in range(len(words) - 4))
        if not seen.query(signature):
            seen.insert(number, signature)
            messages = [dict(role="user", content=row["question"]), dict(role="assistant", content=row["answer"])]
            split = "test" if zlib.crc32(row["document"].encode()) % 10 == 0 else "train"
            print(json.dumps(dict(messages=messages, document=row["document"], split=split)), file=out)
'''


def answer(request: str) -> object:
    """One pair in ten is judged to be poor, and the pairs of facts 1 and 901, say, are copies."""
    facts = re.findall(r"Fact (\d+)", request)
    if not facts:
        return None
    if "Judge this pair" in request:
        return {"reason": "It follows from the passage.", "is_good": int(facts[0]) % 10 > 0}
    words = words_of(
        int(facts[0]) if int(facts[0]) >= DOCUMENTS * SECTIONS else int(facts[0]) % 900
    )
    return {"question": " ".join(words[:10]) + "?", "answer": " ".join(words[10:30]) + "."}


def words_of(seed: int) -> list[str]:
    return [f"word{it}" for it in random.Random(seed).sample(range(10_000), 80)]


def replace(file: Path, old: str, new: str) -> None:
    require(old in file.read_text(), f"{file} lacks `{old}`")
    file.write_text(file.read_text().replace(old, new))


def pairs_in(lines: str) -> list[str]:
    return sorted(
        json.dumps(json.loads(it)["messages"], sort_keys=True) for it in lines.splitlines()
    )


def lines_in(*files: Path) -> int:
    lines = (line.strip() for file in files for line in file.read_text().splitlines())
    return sum(bool(it) and not it.startswith("#") for it in lines)


def compare_in(folder: Path) -> None:
    measure([PROGRAM, "init", "sft", "."], folder)
    documents, script, mock = folder / "documents", folder / "curate.py", Mock(answer)
    for file in list(documents.rglob("*.md")):
        file.unlink()
    for number in range(DOCUMENTS):
        facts = range(number * SECTIONS, (number + 1) * SECTIONS)
        sections = (f"## Part\n\nFact {it}. {' '.join(words_of(-it - 1))}.\n\n" for it in facts)
        (documents / f"{number:03}.md").write_text("".join(sections))
    script.write_text(CURATOR)

    def build(work: str) -> None:
        ours: list[str | Path] = [PROGRAM, "run", "release", f"--set=model=openai:{MODEL}"]
        theirs: list[str | Path] = [sys.executable, script]
        cells = []
        for command in [ours, theirs]:
            mock.requests = 0
            cpu = measure(command, folder, mock.variables(folder)).cpu
            cells.append(f"{mock.requests:,} requests, {cpu:.2f} s")
        shown = measure([PROGRAM, "show", "--json", "chats"], folder, mock.variables(folder))
        pairs = pairs_in(shown.stdout)
        require(pairs == pairs_in((folder / "chats.jsonl").read_text()), "the pairs differ")
        print(f"| {work}, {len(pairs)} pairs | {' | '.join(cells)} |", flush=True)

    build("The first build")
    replace(documents / "100.md", "Fact 502.", "Fact 5002.")
    build("One paragraph is edited")
    for file in [folder / "judge.j2", script]:
        replace(file, "for a training set", "for a training set, strictly")
    build("The judge's prompt changes")
    written = [
        folder / it for it in ["pipeline.yaml", "write.j2", "judge.j2", "write.json", "judge.json"]
    ]
    print(f"| Lines of the user's | {lines_in(*written)} | {lines_in(script)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        compare_in(Path(name))
