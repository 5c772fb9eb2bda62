"""One-row requests to a mock of OpenAI on loopback: CPU beside Curator, and the rate under latency.

Usage: python3 benches/model_requests.py [--curator]
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from measuring import PROGRAM, Cost, compare, measure, require
from mock_openai import MODEL, Mock

ROWS = 2000
LATENCY, AT_ONCE, SLOW_ROWS = 0.2, 64, 6400
PIPELINE = f"""
models: {{"openai:{MODEL}": {{concurrency: {AT_ONCE}}}}}
nodes:
  notes: {{op: read, path: in.jsonl, key: id}}
  label: {{op: model, over: notes, model: "openai:{MODEL}", prompt: prompt.j2, schema: schema.json}}
  all: {{op: export, over: label, formats: [jsonl], columns: {{id: notes.id, number: label.number}}}}
"""
SCHEMA = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
CURATOR = f"""
import json, os
import litellm.litellm_core_utils.default_encoding  # Else the tokenizer is downloaded.
from bespokelabs import curator
class Labeller(curator.LLM):
    def prompt(self, row): return row["text"]
    def parse(self, row, answer): return dict(id=row["id"], **json.loads(answer))
limits = dict(max_requests_per_minute=10**7, max_tokens_per_minute=10**10, base_url=os.environ["OPENAI_BASE_URL"])
labelled = Labeller(model_name="{MODEL}", backend="openai", backend_params=limits)([json.loads(it) for it in open("in.jsonl")])
labelled.dataset.to_json("out/all.jsonl")
"""


def number_in(request: str) -> object:
    asked = re.findall(r"note (\d+)", request)
    return {"number": int(asked[0])} if asked else None


def label(command: list[str | Path], rows: int, latency: float) -> Cost:
    mock = Mock(number_in, latency)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        notes = (json.dumps({"id": it, "text": f"note {it}"}) + "\n" for it in range(rows))
        files = {"in.jsonl": "".join(notes), "prompt.j2": "{{ notes.text }}", "curate.py": CURATOR}
        for file, text in (
            files | {"pipeline.yaml": PIPELINE, "schema.json": json.dumps(SCHEMA)}
        ).items():
            (folder / file).write_text(text)
        cost = measure(command, folder, mock.variables(folder))
        answers = map(json.loads, (folder / "out/all.jsonl").read_text().splitlines())
        right = sum(it["id"] == it["number"] for it in answers)
        require(
            right == rows == mock.requests, f"{right} right answers from {mock.requests} requests"
        )
        return cost


def main() -> None:
    ours = label([PROGRAM, "run"], ROWS, 0)
    if "--curator" in sys.argv:
        theirs = label([sys.executable, "curate.py"], ROWS, 0)
        compare(f"{ROWS:,} requests", ours.cpu, "Curator", theirs.cpu, 1 / 15)
    else:
        print(f"{ROWS:,} requests: {ours.cpu:.2f} s of CPU")
    slow = label([PROGRAM, "run"], SLOW_ROWS, LATENCY)
    work = f"{SLOW_ROWS:,} requests of {LATENCY} s, {AT_ONCE} at once, wall time"
    compare(work, slow.wall, "the limit", SLOW_ROWS * LATENCY / AT_ONCE, 1 / 0.9)


if __name__ == "__main__":
    main()
