"""Cutting a model's files into blocks that each define a table and do nothing else.

A block that is not needed can then be read as a stub, which has its name and its number of lines.
The patterns only propose: all else is the frame, which is always read, and the stored index checks
what the readers make of each block.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from lineage.model import Location
from lineage.readers.definitions import SourceFile

_YAML = (".yaml", ".yml")
_FIRST_TABLE = re.compile(r" tables: *\n(?: *(?:#.*)?\n)*+( +)")
_YAML_TABLE = r"(?m)^(?P<head>{0}[\w.]+:)(?: .*)?$(?:\n{0} .*|\n *(?:#.*)?$)*+"
_SQL_TABLE = re.compile(
    r"""(?:\A|;[ ]*(?=CREATE)|;[^\n;]*\n)(?P<block>(?:\s|--[^\n{]*+)*+
    (?P<head>CREATE\s+(?:OR\s+REPLACE\s+)?(?:MATERIALIZED\s+)?(?:VIEW|TABLE)\s+(?!IF\s)[\w.]++)
    (?P<body>[\s(][^;\\{]*+))(?=;|\Z)""",
    re.IGNORECASE | re.VERBOSE,
)
_DOES_MORE = re.compile(
    r"(?i)\b(alter|create|declare|delete|drop|exec(ute)?|go|insert|into|set|update|use"
    r"|inherits|partition\s+of)\b"
)
"""Some dialects need no semicolon before the next statement, and a child changes its parent."""
_ANCHOR = re.compile(r"&(?<![^\s\[{,:]&)[\w-]")
_ODD_BREAKS = "\x85\u2028\u2029"
_LONG_NAME = re.compile(rb'[\w$\x80-\xff]{63}|"[^"\n]{63}')


class Block(NamedTuple):
    file: str
    line: int
    start: int
    text: str
    stub: str
    key: str
    """Its table's name and its place in the frame, which find it in another version."""

    def has(self, at: Location) -> bool:
        return at.file == self.file and 0 <= at.line - self.line <= self.text.count("\n")


def blocks_of(files: list[SourceFile]) -> tuple[list[Block], list[tuple[str, str]]]:
    """The blocks, and the pieces of the frame, each after its file's name."""
    blocks, frame, seen = list[Block](), list[tuple[str, str]](), Counter[str]()

    def add_to_frame(label: str, text: str) -> None:
        if text.strip(" ;\n"):
            frame.append((label, text))

    is_sql = all(file.name.endswith(".sql") for file in files)
    scripts = (file.text for file in files if not file.name.endswith(_YAML))
    # Where languages are mixed, the words of YAML decide whether SQL cuts a long name.
    is_tied = not is_sql and any(_LONG_NAME.search(text.encode()) for text in scripts)
    for file in files:
        seen[file.inner_name] += 1  # the files that -m names all have the empty one
        line, end, label = 1, 0, f"{file.inner_name} {seen[file.inner_name]}"
        for start, text, stub in () if is_tied else (_sql_blocks if is_sql else _yaml_blocks)(file):
            add_to_frame(label, file.text[end:start])
            line, lines = line + file.text.count("\n", end, start), text.count("\n")
            key = f"{label} {len(frame)} {stub.splitlines()[-1]}"
            padding = "\n" * (lines - stub.count("\n"))
            blocks.append(Block(file.name, line, start, text, stub + padding, key))
            line, end = line + lines, start + len(text)
        add_to_frame(label, file.text[end:])
    return blocks, frame


def _sql_blocks(file: SourceFile) -> Iterator[tuple[int, str, str]]:
    for found in _SQL_TABLE.finditer(file.text):
        if not _DOES_MORE.search(found["body"]):
            head = file.text[found.start("block") : found.end("head")]
            yield found.start("block"), found["block"], f"{head} AS SELECT 1 AS stub"


def _yaml_blocks(file: SourceFile) -> Iterator[tuple[int, str, str]]:
    first = file.name.endswith(_YAML) and _FIRST_TABLE.search(file.text)
    # An anchor lets one table change another.
    if first and not (_ANCHOR.search(file.text) or any(one in file.text for one in _ODD_BREAKS)):
        for found in re.finditer(_YAML_TABLE.format(first[1]), file.text):
            yield found.start(), found[0], f"{found['head']} {{columns: [stub]}}"


def with_stubs(files: list[SourceFile], blocks: Iterable[Block]) -> list[SourceFile]:
    """The files, with a stub for each of these blocks."""
    texts = {file.name: (file.text, list[str](), 0) for file in files}
    for block in blocks:
        text, parts, end = texts[block.file]
        parts += (text[end : block.start], block.stub)
        texts[block.file] = text, parts, block.start + len(block.text)
    joined = ("".join((*parts, text[end:])) for text, parts, end in texts.values())
    return [replace(file, text=text) for file, text in zip(files, joined, strict=True)]
