"""Writes docs/reference/ops.md and params.md from the source. Usage: reference.py

An op's settings come from schema/pipeline.schema.json, and its description from the `//!` comment
of the file that declares it. The params come from the pipelines' own files.
"""

import itertools
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
# The ops of the first two crates are generic. The others are grouped by their folder.
GROUPS = {
    "ops": "Generic ops",
    "model": "Ops that ask a model",
    "git": "Ops for git history",
    "functions": "Ops for patches and functions",
    "advisories": "Ops for advisories",
    "linking": "Ops for advisories",
    "affected": "Ops for advisories",
    "rules": "Ops for detection rules",
    "witness": "Ops for detection rules",
}
PIPELINES = {"history": ROOT / "pipeline.yaml"} | {
    name: ROOT / "examples" / name / "pipeline.yaml"
    for name in ["cve", "invariants", "sft", "reviews", "ranker"]
}

OPS_INTRO = """# Ops

`scripts/reference.py` generates this page from the ops' doc comments and `schema/pipeline.schema.json`.

An op is what a node does. Each section below describes one op and lists its settings. A setting takes text unless it
says otherwise. An *expression* is evaluated for each row, as [pipeline.md](pipeline.md) explains. Where a setting takes
*expressions*, write a map from names to expressions. The examples go under `nodes:`, where `notes` is a node of yours.
"""
PARAMS_INTRO = """# Params

`scripts/reference.py` generates this page from the `params:` sections of the pipelines' files.

`oraclebuild set NAME=VALUE` saves a param for the project, and `--set NAME=VALUE` gives it a value for one command.
A default path is shown as it is in the source tree, and `oraclebuild init` copies that file into your project.
"""


def wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


class Source:
    """The Rust source, for what the schema leaves out."""

    def __init__(self) -> None:
        self.files: dict[str, Path] = {}
        self.required: set[tuple[str, str]] = set()
        self.expressions: set[tuple[str, str]] = set()
        for file in sorted(ROOT.glob("crates/*/src/**/*.rs")):
            code = file.read_text()
            for name in re.findall(r'const \w+: OpKind =\s+OpKind \{\s+name: "(\w+)"', code):
                self.files[name] = file
            keys = re.findall(
                r'Key::(new|needed)\(\s*"(\w+)",(.*?),\s*"([^"]*)",?\s*\)', code, re.DOTALL
            )
            self.required |= {(name, doc) for how, name, _, doc in keys if how == "needed"}
            self.expressions |= {(name, doc) for _, name, of, doc in keys if "expr" in of.lower()}

    def group(self, op: str) -> str:
        _, crate, _, folder, *_ = self.files[op].relative_to(ROOT).parts
        return GROUPS.get(crate) or GROUPS.get(folder, f"Ops for {folder}")

    def description(self, op: str) -> str:
        """The `//!` comment without its "`op`: ", and with each path of a page made a link."""
        text = "\n".join(re.findall(r"^//! ?(.*)", self.files[op].read_text(), re.MULTILINE))
        text = text.removeprefix(f"`{op}`: ")
        text = re.sub(r"docs/([\w-]+/([\w-]+\.md)(?:#[\w-]+)?)", r"[\2](../\1)", text)
        text = text.replace("](../reference/", "](")
        blocks = (text[0].upper() + text[1:]).split("\n\n")
        return "\n\n".join(
            it if re.search(r"^(```|- |\|)", it, re.MULTILINE) else wrap(it) for it in blocks
        )


def takes(schema: Json) -> str:
    """What a setting accepts, in words."""
    if options := schema.get("anyOf"):
        return " or ".join(
            dict.fromkeys(kind for it in options for kind in takes(it).split(" or "))
        )
    if "examples" in schema:
        return ", ".join(f"`{it}`" for it in schema["examples"])
    kind: str = "0 to 1" if "maximum" in schema else schema.get("type", ["any value"])[0]
    return {"string": "text", "array": "list", "object": "map"}.get(kind, kind)


def record_in(schema: Any) -> Json | None:
    """The map with fixed keys that a setting takes or holds, if there is one."""
    if not isinstance(schema, dict) or "properties" in schema:
        return schema or None
    inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", [])]
    return next(filter(None, map(record_in, inner)), None)


def settings(keys: Json, source: Source, shown: list[Json], indent: str = "") -> Iterator[str]:
    """A list item for each setting. The keys of an inner map are listed only the first time."""

    def meaning(name: str) -> str:
        doc = keys[name]["description"]
        kind = takes(keys[name])
        if (name, doc) in source.expressions:
            kind = {"text": "expression", "text or list": "expression or list"}.get(
                kind, "expressions"
            )
        notes = [kind] * (kind != "text") + ["required"] * ((name, doc) in source.required)
        return f" ({'; '.join(notes)}): {doc}" if notes else f": {doc}"

    for text, alike in itertools.groupby(keys, meaning):
        names = list(alike)
        yield wrap(f"{indent}- {', '.join(f'`{it}`' for it in names)}{text}", f"{indent}  ")
        if (record := record_in(keys[names[0]])) and record not in shown:
            shown.append(record)
            yield from settings(record["properties"], source, shown, f"{indent}  ")


def ops_page() -> str:
    source = Source()
    defined = json.loads((ROOT / "schema/pipeline.schema.json").read_text())["definitions"]
    ops = {
        it["if"]["properties"]["op"]["const"]: {
            name: defined[name] if "$ref" in key else key
            for name, key in it["then"]["properties"].items()
        }
        for it in defined["a-node"]["allOf"]
    }

    def shared(among: list[Json]) -> Json:
        return {name: key for name, key in among[0].items() if all(name in it for it in among)}

    of_all = shared(list(ops.values()))
    common = shared([it for it in ops.values() if "over" in it])
    groups: dict[str, list[str]] = {title: [] for title in GROUPS.values()}
    for op in ops:
        groups.setdefault(source.group(op), []).append(op)

    shown: list[Json] = []
    index = [
        wrap(f"- {title}: " + ", ".join(f"[{op}](#{op})" for op in names), "  ")
        for title, names in groups.items()
    ]
    parts = [
        OPS_INTRO.strip(),
        "\n".join(index),
        "## Settings of every node",
        "\n".join(settings(of_all, source, shown)),
        "A *source* makes rows of its own. Every other node also takes these:",
        "\n".join(settings({k: v for k, v in common.items() if k not in of_all}, source, shown)),
    ]
    for title, names in groups.items():
        parts.append(f"## {title}")
        for op in names:
            own = {name: key for name, key in ops[op].items() if name not in common}
            text, heading, sections = source.description(op).partition("\n\n# ")
            parts += [f"### {op}", text + "\n\nThis op is a source." * ("over" not in ops[op])]
            parts += ["\n".join(settings(own, source, shown))]
            parts += [(heading + sections).replace("\n\n# ", "\n\n#### ").strip()]
    return "\n\n".join(filter(None, parts)) + "\n"


def params_of(file: Path) -> Json:
    """Each param's declaration, with a default path made relative to the source tree."""
    # PyYAML reads YAML 1.1, which rejects some expressions in `nodes`.
    wanted = re.findall(
        r"^(?:params|include|phases):.*\n(?:[ #].*\n|\n)*", file.read_text(), re.MULTILINE
    )
    document = yaml.safe_load("".join(wanted)) or {}
    params = {}
    for name, declared in document.get("params", {}).items():
        params[name] = declared = declared if isinstance(declared, dict) else {"default": declared}
        if declared.get("type") in ("path", "data") and declared.get("default"):
            declared["default"] = (file.parent / declared["default"]).resolve().relative_to(ROOT)
    included = document.get("include", [])
    others = [included] if isinstance(included, str) else included
    others += [it["file"] for it in document.get("phases", {}).values() if "file" in it]
    for other in others:
        params |= {k: v for k, v in params_of(file.parent / other).items() if k not in params}
    return params


def param_row(name: str, declared: Json) -> str:
    default = declared.get("default")
    kinds: dict[type, str] = {bool: "bool", int: "int", float: "float", list: "list"}
    kind = declared.get("type") or kinds.get(type(default), "string")
    text = json.dumps(default, default=str).strip('"')
    cells = [f"`{name}`", kind, "" if default in (None, "", []) else f"`{text}`"]
    return "| " + " | ".join([*cells, declared.get("doc", "").replace("|", r"\|")]) + " |"


def params_page() -> str:
    parts = [PARAMS_INTRO.strip()]
    history = params_of(PIPELINES["history"])
    for name, file in PIPELINES.items():
        params = params_of(file)
        parts.append(f"## {name}")
        if name != "history" and history.keys() <= params.keys():
            parts.append("It has all the params of [history](#history), and adds or changes these.")
            params = {k: v for k, v in params.items() if history.get(k) != v}
        rows = [param_row(*it) for it in params.items()]
        parts.append(
            "\n".join(["| Param | Type | Default | Meaning |", "|---|---|---|---|", *rows])
        )
    return "\n\n".join(parts) + "\n"


def pages() -> dict[Path, str]:
    folder = ROOT / "docs/reference"
    return {folder / "ops.md": ops_page(), folder / "params.md": params_page()}


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content)
