"""Wall time of two independent model nodes on slow servers, beside one after the other.

Usage: python3 benches/overlap.py
"""

import json
import tempfile
from pathlib import Path

from measuring import PROGRAM, compare, measure, require
from mock_openai import Mock
from model_requests import SCHEMA, number_in

ROWS, LATENCY = 160, 0.25
NODES = ("first", "second")


def build(runs: list[list[str]]) -> tuple[float, list[str]]:
    """The wall time of these runs in a new project, and the files that they wrote."""
    mocks = {it: Mock(number_in, LATENCY) for it in NODES}
    nodes: dict[str, object] = {"notes": {"op": "read", "path": "in.jsonl", "key": "id"}}
    for node in NODES:
        asking = {"model": f"openai:{node}", "prompt": "prompt.j2", "schema": "schema.json"}
        nodes[node] = {"op": "model", "over": "notes", **asking}
        nodes[f"{node}_rows"] = {"op": "export", "over": node, "formats": ["jsonl"]}
    # The endpoints are named, so that the records do not depend on the mocks' ports.
    models = {
        f"openai:{it}": {"base_url": mocks[it].url, "endpoint": it, "concurrency": 4}
        for it in NODES
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        notes = (json.dumps({"id": it, "text": f"note {it}"}) + "\n" for it in range(ROWS))
        (folder / "in.jsonl").write_text("".join(notes))
        (folder / "prompt.j2").write_text("{{ notes.text }}")
        (folder / "schema.json").write_text(json.dumps(SCHEMA))
        (folder / "pipeline.yaml").write_text(json.dumps({"models": models, "nodes": nodes}))
        variables = {"OPENAI_API_KEY": "not-a-secret", "XDG_DATA_HOME": f"{name}/data"}
        wall = sum(measure([PROGRAM, "run", *it], folder, variables).wall for it in runs)
        require(all(it.requests == ROWS for it in mocks.values()), "a row was not asked once")
        return wall, [(folder / f"out/{it}_rows.jsonl").read_text() for it in NODES]


def main() -> None:
    together, files = build([[]])
    in_turn, their_files = build([[f"{it}_rows"] for it in NODES])
    require(files == their_files, "the order changed the output")
    compare("Two model nodes, wall time", together, "one after the other", in_turn, 0.6)


if __name__ == "__main__":
    main()
