"""How close a first `plan` comes to what a run of the history pipeline then costs.

Usage: python3 benches/estimates.py TOKENIZER.json CLONE...

The model is a mock that bills by a real tokenizer. It flags the commits that a build with no key
flags. It fills an answer with the schema's examples, and any other text with one fixed sentence.
The script needs tokenizers 1.0.
"""

import argparse
import json
import statistics
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from measuring import PROGRAM, built, history_project, measure
from mock_openai import MODEL, Mock
from tokenizers import CompiledTokenizer, Tokenizer  # type: ignore[import-not-found]

Json = dict[str, Any]
PRICED = f"\nmodels:\n  openai:{MODEL}:\n    price: {{input: 1, output: 5}}\n"
SENTENCE = (
    "The name of an uploaded file was joined to the storage folder without a check, "
    "so a crafted name could reach files outside that folder."
)


def example(schema: Json) -> object:
    if "anyOf" in schema:
        return example(schema["anyOf"][0])
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: example(it) for name, it in schema["properties"].items()}
    kind = schema["type"] if isinstance(schema["type"], str) else schema["type"][0]
    return {"boolean": True, "number": 0.85, "integer": 1, "array": [], "string": SENTENCE}[kind]


def subjects(folder: Path, node: str) -> Counter[str]:
    """The first line of each commit's prompt."""
    return Counter(f"Subject: {it['subject'][:300]}" for it in built(folder, node, "subject"))


def share_planned(clone: Path, tokenizer: CompiledTokenizer, folder: Path) -> float:
    measure([PROGRAM, "set", f"repo={clone.resolve()}"], folder)
    fixes, every = subjects(folder, "security_commits"), subjects(folder, "commits")
    # The mock sees no sha, so a subject that many commits share is judged by most of them.
    flagged = {it for it, count in fixes.items() if 2 * count >= every[it]}
    examples = {
        name: it["examples"][0]
        for path in ("schema/triage.json", "schema/diff.json")
        for name, it in json.loads((folder / path).read_text())["properties"].items()
        if "examples" in it
    }

    def item(schema: Json, row: Json) -> Json:
        fields: Any = example(schema)
        for part in (fields, fields.get("details", {})):
            part |= {name: it for name, it in examples.items() if name in part}
        is_triage = "confidence" in fields.get("details", {})
        if is_triage and row["text"].split("\n")[0] not in flagged:
            fields |= {"is_security_fix": False, "details": None}
        return {**fields, "id": row["id"]}

    def answer(body: str) -> object:
        request = json.loads(body)
        schema = request["response_format"]["json_schema"]["schema"]
        rows = map(json.loads, request["messages"][-1]["content"].split("\n"))
        items = [item(schema["properties"]["items"]["items"], it) for it in rows]
        return {name: example(it) for name, it in schema["properties"].items()} | {"items": items}

    def tokens(body: str, reply: str) -> tuple[int, int]:
        request = json.loads(body)
        texts = [it["content"] for it in request["messages"]]
        # Servers that follow a schema write JSON without spaces.
        schema, reply = (
            json.dumps(it, separators=(",", ":"))
            for it in (request["response_format"], json.loads(reply))
        )
        read = sum(len(tokenizer.encode(it).ids) for it in [*texts, schema])
        return read, len(tokenizer.encode(reply).ids)

    with (folder / "pipeline.yaml").open("a") as pipeline:
        pipeline.write(PRICED)
    variables = Mock(answer, tokens=tokens).variables(folder)

    def cost(command: str) -> float:
        arguments = [command, "--json", f"--set=model=openai:{MODEL}"]
        nodes = measure([PROGRAM, *arguments], folder, variables).nodes().values()
        return float(sum(it["cost_usd"] for it in nodes))

    planned, used = cost("plan"), cost("run")
    print(f"{clone}: ${planned:.2f} planned, ${used:.2f} used", flush=True)
    return planned / used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer")
    parser.add_argument("clones", nargs="+", type=Path)
    arguments = parser.parse_args()
    tokenizer, shares = Tokenizer.from_file(arguments.tokenizer).compile(), []
    for clone in arguments.clones:
        with tempfile.TemporaryDirectory() as temporary:
            shares.append(share_planned(clone, tokenizer, history_project(Path(temporary) / "p")))
    print(f"Planned over used: median {statistics.median(shares):.2f}", end=", ")
    print(f"from {min(shares):.2f} to {max(shares):.2f}")


if __name__ == "__main__":
    main()
