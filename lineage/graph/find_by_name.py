"""Finding a table or a column by the name that a user types."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import TypeVar

from lineage.model import Column, Project, Table, fault

_Found = TypeVar("_Found")
_CANDIDATES_SHOWN = 30
_NEAREST_SHOWN = 5


def find_table(project: Project, name: str) -> Table:
    """The table with this name or suffix of a name, in any letter case. Raises LineageError."""
    return _find(project.tables, name, "table")


def find_column(project: Project, name: str) -> tuple[Table, Column]:
    """The column that `dob`, `ps.dob` or `medicare.ps.dob` means. Raises LineageError."""
    columns = {
        f"{table.name}.{column.name}": (table, column)
        for table in project.tables.values()
        for column in table.columns
    }
    if not _matches(columns, name) and len(tables := _matches(project.tables, name)) == 1:
        own = [f"{tables[0]}.{column}" for column in project.tables[tables[0]].by_name]
        raise fault(f'"{name}" is a table', fix=f"name one of its columns:{_listed(own)}")
    return _find(columns, name, "column")


def _find(known: Mapping[str, _Found], name: str, what: str) -> _Found:
    matches = _matches(known, name)
    if not matches:
        offer = " or ".join(f'"{full}"' for full in _nearest(known, _unquoted(name).casefold()))
        fix = f"did you mean {offer}?" if offer else "`lineage graph` lists every table and column"
        raise fault(f'there is no {what} "{name}"', fix=fix)
    if len(matches) > 1:
        raise fault(
            f'"{name}" could be any of {len(matches)} {what}s',
            fix=f"name one of them:{_listed(sorted(matches))}",
        )
    return known[matches[0]]


def _matches(known: Mapping[str, object], name: str) -> list[str]:
    """A full name beats a suffix, and letter case only parts names that differ in nothing else."""
    typed = _unquoted(name.strip())
    suffix = f".{typed.casefold()}"
    found = [full for full in known if f".public.{_unquoted(full)}".casefold().endswith(suffix)]
    whole = [full for full in found if _unquoted(full).casefold() == typed.casefold()]
    found = whole or found
    if len({full.casefold() for full in found}) == 1:
        for at, part in enumerate(reversed(typed.split(".")), 1):
            found = [f for f in found if _unquoted(f).split(".")[-at:][0] == part] or found
    return found


def _unquoted(name: str) -> str:
    return name.replace('"', "")


def _nearest(known: Mapping[str, object], typed: str) -> list[str]:
    """Compares last parts first, so that a shared schema and table do not make all names near."""
    by_last_part: dict[str, list[str]] = {}
    for full in known:
        by_last_part.setdefault(full.rpartition(".")[2].casefold(), []).append(full)
    near = get_close_matches(typed.rpartition(".")[2], by_last_part)
    candidates = [full for last in near for full in by_last_part[last]]
    if "." not in typed:
        return candidates[:_NEAREST_SHOWN]
    parts = typed.count(".") + 1
    tails = {".".join(full.casefold().split(".")[-parts:]): full for full in candidates}
    return [tails[tail] for tail in get_close_matches(typed, tails, cutoff=0)]


def _listed(names: list[str]) -> str:
    shown = names[:_CANDIDATES_SHOWN]
    if len(names) > len(shown):
        shown.append(f"and {len(names) - len(shown)} more")
    return "".join(f"\n      {name}" for name in shown)
