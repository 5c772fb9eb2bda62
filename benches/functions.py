"""How many of the C and C++ functions that universal-ctags finds `git_functions` finds too.

Usage: python3 benches/functions.py ORACLEBUILD CLONE... [--list]

Each file at a clone's HEAD is added to a scratch repository by a commit of its own, under a
number, so that generated files are parsed too. A file that the op refuses has all of its
functions missed. Two functions match if they have one file
and one unqualified name, and ctags' line is within our lines. ctags counts lambdas, which to
the op are part of the function around them, so the share is given with and without them.
ctags is a peer, not the truth: it reads one branch of some `#if`s, and macros mislead it too.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from measuring import measure, require

PIPELINE = """
version: 1
nodes:
  commits: {op: git_commits, repo: added.git}
  pairs: {op: git_functions, over: commits, repo: added.git, max_failed: 1}
  result:
    op: export
    over: pairs
    formats: [jsonl]
    columns:
      path: pairs.path
      name: pairs.name
      line: pairs.after_start_line
      end: pairs.after_end_line
"""
# What ctags takes for C or C++, and .ipp.
SOURCE = re.compile(r"\.(c|cc|cp|cpp|cxx|c\+\+|h|hh|hp|hpp|hxx|h\+\+|inl|ipp|C|H|CPP|CXX)$")
HEAD_LINES = 4


@dataclass(frozen=True)
class Function:
    path: str
    name: str
    line: int
    end: int | None

    def is_lambda(self) -> bool:
        return self.name.startswith("__anon")


@dataclass
class Comparison:
    # Theirs, then ours.
    found: list[tuple[Function, Function]] = field(default_factory=list)
    missed: list[Function] = field(default_factory=list)
    extra: list[Function] = field(default_factory=list)


def git(repository: Path, *arguments: str, given: bytes = b"") -> bytes:
    command = ["git", "-C", str(repository), *arguments]
    return subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE).stdout


def sources(clone: Path) -> dict[str, bytes]:
    blobs = {}
    for entry in git(clone, "ls-tree", "-rz", "HEAD").decode(errors="replace").split("\0")[:-1]:
        about, path = entry.split("\t", 1)
        if about.startswith("100") and SOURCE.search(path):
            blobs[path] = about.split()[2]
    batch = git(clone, "cat-file", "--batch", given="\n".join(blobs.values()).encode())
    files, at = {}, 0
    for path in blobs:
        start = batch.index(b"\n", at) + 1
        size, at = batch[at:start].split()[-1], start
        if size == b"missing":
            print(f"{clone} lacks {path}, which is left out")
            continue
        files[path] = batch[start : start + int(size)]
        at += int(size) + 1
    return files


def by_oraclebuild(program: Path, files: dict[str, bytes], folder: Path) -> list[Function]:
    commit = b"commit refs/heads/main\ncommitter A <a@example.invalid> 0 +0000\ndata 0\n"
    paths = {f"{number}{Path(path).suffix}": path for number, path in enumerate(files)}
    added = (
        b"%sM 100644 inline %s\ndata %d\n%s\n" % (commit, it.encode(), len(text), text)
        for it, text in zip(paths, files.values(), strict=True)
    )
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "added.git")
    importing = ["-c", "core.compression=0", "fast-import", "--quiet", "--depth=0"]
    git(folder / "added.git", *importing, given=b"".join(added))
    (folder / "pipeline.yaml").write_text(PIPELINE)
    measure([program, "run"], folder)
    rows = (folder / "out/result.jsonl").read_bytes().splitlines()
    return [Function(**(it | {"path": paths[it["path"]]})) for it in map(json.loads, rows)]


def by_ctags(files: dict[str, bytes], folder: Path) -> list[Function]:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text)
    command = ["ctags", "--options=NONE", "--languages=C,C++", "--map-C++=+.ipp", "--sort=no"]
    command += ["--kinds-C=f", "--kinds-C++=f", "--output-format=json", "--fields=NFne"]
    printed = measure([*command, "--exclude=", "-R", "-f", "-"], folder).stdout
    tags = (json.loads(line) for line in printed.split("\n") if line)
    return [Function(it["path"], it["name"], it["line"], it.get("end")) for it in tags]


def is_named(ours: Function, name: str) -> bool:
    """Our name may have scopes before it, and a template's or a macro's arguments after it."""
    before, found, after = "".join(ours.name.split()).partition(name := "".join(name.split()))
    while found:
        is_whole = not before or before.endswith((".", "::"))
        if is_whole and re.fullmatch(r"(<.*>|\(.*\))?", after):
            return True
        skipped, found, after = after.partition(name)
        before += name + skipped
    return False


def compare(theirs: list[Function], ours: list[Function]) -> Comparison:
    unmatched = defaultdict(list)
    for function in ours:
        unmatched[function.path].append(function)
    result = Comparison()
    for tag in theirs:
        around = (it for it in unmatched[tag.path] if it.line <= tag.line <= (it.end or 0))
        named = (it for it in around if is_named(it, tag.name))
        if innermost := max(named, key=lambda it: it.line, default=None):
            unmatched[tag.path].remove(innermost)
            result.found.append((tag, innermost))
        else:
            result.missed.append(tag)
    result.extra = [it for functions in unmatched.values() for it in functions]
    return result


def print_differences(result: Comparison, files: dict[str, bytes]) -> None:
    listed = [("lambda" if it.is_lambda() else "missed", it, "") for it in result.missed]
    listed += [
        ("end", tag, f" (ends at {ours.end}, by ctags {tag.end})")
        for tag, ours in result.found
        if tag.end != ours.end
    ]
    listed += [("extra", it, "") for it in result.extra]
    lines = {path: files[path].split(b"\n") for path in {it.path for _, it, _ in listed}}
    for kind, it, note in listed:
        text = b" ".join(lines[it.path][it.line - 1 : it.line - 1 + HEAD_LINES])
        head = " ".join("".join(text.decode(errors="replace").partition("{")[:2]).split())
        print(f"{kind} {it.path}:{it.line} {' '.join(it.name.split())}{note} | {head[:200]}")


def share(part: int, whole: int) -> str:
    return f"{part} ({part / whole:.2%})" if whole else "0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, metavar="ORACLEBUILD")
    parser.add_argument("clones", type=Path, nargs="+", metavar="CLONE")
    parser.add_argument("--list", action="store_true", help="print each difference")
    arguments = parser.parse_args()
    version = subprocess.run(["ctags", "--version"], check=True, capture_output=True).stdout
    require(version.startswith(b"Universal Ctags"), "ctags is not universal-ctags")

    table = []
    for clone in arguments.clones:
        files = sources(clone)
        require(bool(files), f"{clone} has no C or C++ files")
        with tempfile.TemporaryDirectory() as tree, tempfile.TemporaryDirectory() as project:
            theirs = by_ctags(files, Path(tree))
            ours = by_oraclebuild(arguments.program.resolve(), files, Path(project))
        result = compare(theirs, ours)
        if arguments.list:
            print(f"# {clone}")
            print_differences(result, files)
        found, lambdas = len(result.found), sum(it.is_lambda() for it in theirs)
        same_end = sum(tag.end == it.end for tag, it in result.found)
        cells = [clone, len(files), len(theirs), share(found, len(theirs)), lambdas]
        cells += [share(found, len(theirs) - lambdas), share(same_end, found), len(result.extra)]
        table.append(f"| {' | '.join(map(str, cells))} |")
    print(
        "| Clone | Files | By ctags | Found | Lambdas | Found, lambdas aside | Same end | Extra |"
    )
    print("|---" * 8 + "|", *table, sep="\n")


if __name__ == "__main__":
    main()
