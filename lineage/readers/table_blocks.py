"""Cutting a model's files into blocks that each define a table and do nothing else.

A block that is not needed can then be read as a stub, which has its name and its number of lines.
The patterns only propose: all else is the frame, which is always read, and the stored index checks
what the readers make of each block.
"""

import re
from collections.abc import Container, Iterator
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
_NEXT_STATEMENT = re.compile(
    r"(?i)\b(alter|create|declare|delete|drop|exec(ute)?|go|insert|into|set|update|use)\b"
)
"""Some dialects need no semicolon before it."""
_ANCHOR = re.compile(r"&(?<![^\s\[{,:]&)[\w-]")
_ODD_BREAKS = "\x85\u2028\u2029"
_LONG_NAME = re.compile(rb'[\w$\x80-\xff]{63}|"[^"\n]{63}')


class Block(NamedTuple):
    file: str
    line: int
    start: int
    text: str
    stub: str

    def has(self, at: Location) -> bool:
        return at.file == self.file and 0 <= at.line - self.line <= self.text.count("\n")


def blocks_of(files: list[SourceFile]) -> tuple[list[Block], dict[str, list[str]]]:
    """The blocks, and for each file the texts around them."""
    blocks, frames = [], {file.name: [file.inner_name] for file in files}
    is_sql = all(file.name.endswith(".sql") for file in files)
    scripts = (file.text for file in files if not file.name.endswith(_YAML))
    # Where languages are mixed, the words of YAML decide whether SQL cuts a long name.
    is_tied = not is_sql and any(_LONG_NAME.search(text.encode()) for text in scripts)
    for file in files:
        line, end, frame = 1, 0, frames[file.name]
        for start, text, stub in () if is_tied else (_sql_blocks if is_sql else _yaml_blocks)(file):
            frame.append(file.text[end:start])
            line, end, lines = line + frame[-1].count("\n"), start + len(text), text.count("\n")
            padding = "\n" * (lines - stub.count("\n"))
            blocks.append(Block(file.name, line, start, text, stub + padding))
            line += lines
        frame.append(file.text[end:])
    return blocks, frames


def _sql_blocks(file: SourceFile) -> Iterator[tuple[int, str, str]]:
    for found in _SQL_TABLE.finditer(file.text):
        if not _NEXT_STATEMENT.search(found["body"]):
            head = file.text[found.start("block") : found.end("head")]
            yield found.start("block"), found["block"], f"{head} AS SELECT 1 AS stub"


def _yaml_blocks(file: SourceFile) -> Iterator[tuple[int, str, str]]:
    first = file.name.endswith(_YAML) and _FIRST_TABLE.search(file.text)
    # An anchor lets one table change another.
    if first and not (_ANCHOR.search(file.text) or any(one in file.text for one in _ODD_BREAKS)):
        for found in re.finditer(_YAML_TABLE.format(first[1]), file.text):
            yield found.start(), found[0], f"{found['head']} {{columns: [stub]}}"


def with_stubs(
    files: list[SourceFile], blocks: list[Block], stubs: Container[int]
) -> list[SourceFile]:
    """The files, with a stub for each block whose number is among `stubs`."""
    texts = {file.name: (file.text, list[str](), 0) for file in files}
    for block in (block for number, block in enumerate(blocks) if number in stubs):
        text, parts, end = texts[block.file]
        parts += (text[end : block.start], block.stub)
        texts[block.file] = text, parts, block.start + len(block.text)
    joined = ("".join((*parts, text[end:])) for text, parts, end in texts.values())
    return [replace(file, text=text) for file, text in zip(files, joined, strict=True)]
