"""Finding a table or a column by the name that a user types."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from lineage.model import Column, LineageError, Project, Table, fault

_Names = Mapping[str, list[str]]
"""By full name, all the names of a table or a column: that one, dbt's name, its id, others."""
_CANDIDATES_SHOWN = 30
_NEAREST_SHOWN = 5


def find_table(project: Project, name: str) -> Table:
    """The table with this name, suffix of a name or dbt name, in any case. Raises LineageError."""
    return project.tables[_find(_table_names(project), name, "table")]


def find_column(project: Project, name: str) -> tuple[Table, Column]:
    """The column that `dob`, `ps.dob` or `medicare.ps.dob` means. Raises LineageError."""
    columns = {table.name: table.by_name for table in project.tables.values()}
    table, column = column_named(_table_names(project), columns, name)
    return project.tables[table], columns[table][column]


def column_named(
    tables: _Names, columns: Mapping[str, Iterable[str]], name: str
) -> tuple[str, str]:
    """The same from names alone."""
    end = _unquoted(name.strip()).casefold().rpartition(".")[2]
    likely = {
        one for one in set().union(*columns.values()) if _unquoted(one).casefold().endswith(end)
    }
    pairs = {f"{at}.{one}": (at, one) for at in tables for one in columns[at] if one in likely}
    known = {full: [f"{t}.{one}" for t in tables[at]] for full, (at, one) in pairs.items()}
    if not _matches(known, name):
        if len(named := _matches(tables, name)) == 1:
            own = [f"{named[0]}.{column}" for column in columns[named[0]]]
            raise fault(f'"{name}" is a table', fix=f"name one of its columns:{_listed(own)}")
        raise _missing(
            (f"{t}.{c}" for at in tables for c in columns[at] for t in tables[at][:2]),
            name,
            "column",
        )
    return pairs[_find(known, name, "column")]


def _table_names(project: Project) -> _Names:
    return {name: [name, *(t.dbt.names if t.dbt else ())] for name, t in project.tables.items()}


def _find(known: _Names, name: str, what: str) -> str:
    matches = _matches(known, name)
    if not matches:
        raise _missing((one for names in known.values() for one in names[:2]), name, what)
    if len(matches) > 1:
        shown = (full + "".join(f" ({key})" for key in known[full][2:3]) for full in matches)
        raise fault(
            f'"{name}" could be any of {len(matches)} {what}s',
            fix=f"name one of them:{_listed(sorted(shown))}",
        )
    return matches[0]


def _missing(spellings: Iterable[str], name: str, what: str) -> LineageError:
    offer = " or ".join(f'"{full}"' for full in _nearest(spellings, _unquoted(name).casefold()))
    fix = f"did you mean {offer}?" if offer else "`lineage graph` lists every table and column"
    return fault(f'there is no {what} "{name}"', fix=fix)


def _matches(known: _Names, name: str) -> list[str]:
    """A full name beats a suffix, and letter case only parts names that differ in nothing else."""
    typed = _unquoted(name.strip())
    folded = typed.casefold()

    def ends_so(one: str) -> bool:
        return f".public.{_unquoted(one)}".casefold().endswith(f".{folded}")

    found = [full for full, names in known.items() if any(map(ends_so, names))]
    whole = [full for full in found if _unquoted(full).casefold() == folded]
    if by_dbt := [full for full in found if folded in map(str.casefold, known[full][1:])]:
        # `ref` never means a source, but a model's name may well be another's alias.
        sources = {full for full in found if "".join(known[full][2:3]).startswith("source.")}
        found = [f for f in found if f in by_dbt or (ends_so(f) and f not in sources)]
    found = whole or found
    if len({full.casefold() for full in found}) == 1:
        for at, part in enumerate(reversed(typed.split(".")), 1):
            found = [f for f in found if _unquoted(f).split(".")[-at:][0] == part] or found
    return found


def _unquoted(name: str) -> str:
    return name.replace('"', "")


def _nearest(known: Iterable[str], typed: str) -> list[str]:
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
