"""What a script does to a table, write by write. Each write makes a version of it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING, NamedTuple

from lineage.model.diagnostics import Location
from lineage.model.edges import Statement
from lineage.model.table import Table

if TYPE_CHECKING:
    from sqlglot import exp

STEP_MARK = re.compile(r"__step\d+")
"""What makes the name of a variable, or of a routine's temporary table, unique."""
DROPPED = "dropped "
"""Before the name of a column that is dropped later, where a statement reads or writes it."""
RAW = " (raw)"
"""After the name of a column: its values as they came in, where later writes add other sources."""
HIT = "hit"
"""In the `meta` of the test that says whether a statement changes or deletes a row."""


class Purpose(IntEnum):
    """What scripts are read for."""

    GRAPH = 0
    RUN = 1
    """Of a model that only creates and fills tables, so that each can be filled in one go."""
    RUN_IN_ORDER = 2
    """Each statement reads the tables exactly as those before it left them."""


class Effect(StrEnum):
    """What a version makes of the one before it, with the rows of its query."""

    REPLACE = "replace"
    """They are all its rows. Without a query, it is empty."""
    INSERT = "insert"
    UPDATE = "update"
    """They are the rows that change, with the new values of the columns that are set."""
    DELETE = "delete"
    LOAD = "load"
    """It has no query, and gets raw rows from files."""
    VIEW = "view"
    """Its query runs whenever the table is read."""
    JOIN = "join"
    """It has no query. Paths of control meet, so the table is as it was at any of `moments`."""


@dataclass(frozen=True, slots=True, eq=False)
class Version:
    effect: Effect
    number: int = 0
    """Its place among the writes of its session."""
    session: str = ""
    """Statements that run in a known order: a file, numbered files, or an uncalled routine."""
    moments: tuple[int, ...] = ()
    """Its query reads each table as it was after the write of this number; without one, at last."""
    statement: Statement | None = None
    rows: Table | None = None
    """Its query, linked, with outputs that are named like the table's columns."""
    partial: bool = False
    """An UPDATE may leave some rows as they were."""
    guard: str = ""
    """A step. The write takes place only if that has a row."""
    ends: tuple[int, ...] = ()
    """The numbers of earlier inserts whose rows it takes out, as when a partition is refilled."""
    is_scheduled: bool = False
    """It stands in a routine that nothing calls, which may run at any time, and often."""
    is_first: bool = False
    """Its session created the table, so all other sessions come later."""


@dataclass(frozen=True, slots=True, eq=False)
class RowEdit:
    """What one statement, or one WHEN of a MERGE, does to the version before it."""

    effect: Effect
    """INSERT, UPDATE or DELETE."""
    rows: exp.Query
    """The new rows, with all columns. Or a SELECT that finds the matches of one earlier row."""
    values: Mapping[str, exp.Expr] = field(default_factory=dict)
    """For an UPDATE: by column, in terms of the row and its match."""


class Forbidden(NamedTuple):
    """Rows at which a statement fails."""

    rows: exp.Query
    problem: str


@dataclass(frozen=True, slots=True, eq=False)
class ScriptStep:
    """What a run knows of a step, beside its query."""

    of: str
    """The table of which it is a version. Empty for anything else."""
    statement: Statement
    calls: tuple[Location, ...] = ()
    """The CALL statements through which it is reached, outermost first."""
    earlier: str = ""
    """The version before it."""
    edits: tuple[RowEdit, ...] = ()
    """They make it of `earlier`, as its query does."""
    alias: str = ""
    """What they call a row of `earlier`."""
    forbidden: tuple[Forbidden, ...] = ()
    is_check: bool = False
    """It is only there for what it forbids, as a RAISE is."""
    working: str = ""
    """The temporary table that holds it. It may take over that of `earlier`."""
