"""Parsed procedural code. Each block has all its tokens in `code`; its queries are not parsed."""

from typing import NamedTuple

from lineage.model import LineageError
from lineage.readers.sql.cursor import Cursor


class Plain(NamedTuple):
    """A statement that holds no others."""

    code: Cursor


class Label(NamedTuple):
    code: Cursor
    label: str


class Declaration(NamedTuple):
    """One entry of the section before BEGIN."""

    code: Cursor


class Begin(NamedTuple):
    code: Cursor
    body: "list[Block]"
    handlers: "list[list[Block]]"
    label: str = ""


class Branches(NamedTuple):
    code: Cursor
    branches: "list[tuple[Cursor | None, list[Block]]]"
    """Each after its test, of which ELSE has none."""
    subject: Cursor | None = None
    """What CASE compares the tests with."""


class Loop(NamedTuple):
    code: Cursor
    head: Cursor
    """From WHILE, FOR or the like to the body."""
    body: "list[Block]"
    until: Cursor | None = None
    label: str = ""


class Handler(NamedTuple):
    """DECLARE ... HANDLER, which guards the rest of its block."""

    code: Cursor
    condition: Cursor
    body: "Block"
    continues: bool


class Definition(NamedTuple):
    code: Cursor
    kind: str
    """PROCEDURE, FUNCTION, TRIGGER, TASK or PACKAGE."""
    head: Cursor
    """From its name to its body. A body in quotes is a part of this."""
    body: "Block | None"


class Faulty(NamedTuple):
    code: Cursor
    error: LineageError


Block = Plain | Label | Declaration | Begin | Branches | Loop | Handler | Definition | Faulty
