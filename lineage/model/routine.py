"""Stored code that moves data. Its statements are lowered to queries, like those of a script."""

from dataclasses import dataclass
from typing import Literal

from lineage.model.diagnostics import Location


@dataclass(frozen=True, slots=True)
class Routine:
    name: str
    """Spelt like a table's name."""
    kind: Literal["procedure", "function", "trigger", "task"]
    location: Location
    dialect: str
    definition: str
    """The statement that creates it, as written. Mask it before it is shown."""
    checksum: str = ""
    """Changes with its code, and not with its place or layout."""
    parameters: tuple[str, ...] = ()
    description: str = ""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """Both name permanent tables, and count what the routines that it calls do."""
    calls: tuple[str, ...] = ()
    spans: tuple[tuple[Location, int], ...] = ()
    """Where each overload starts, and its last line."""
    fired_by: tuple[str, ...] = ()
    """For a trigger: the tables whose writes run it."""
