"""The tables and functions that a table needs. Linking writes them into `inputs` and `calls`."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from sqlglot import exp

from lineage.model import Diagnostics, Function, Project, Table, TableKind, table_name
from lineage.sql.names import call_name, find_on_path, name_of, table_references
from lineage.sql.resolve.relation import Catalog
from lineage.sql.trees import nodes_of

_MOST_NAMED = 3


@dataclass(slots=True)
class Uses:
    """What some trees name, themselves or in the functions that they call."""

    tables: list[tuple[exp.Table, Table | Function]] = field(default_factory=list)
    """Each reference, with the table or function in which it stands."""
    functions: dict[Function, None] = field(default_factory=dict)
    """Every overload of the model's functions."""
    other_calls: set[str] = field(default_factory=set)
    """The names of functions that the model does not define."""


def find_uses(
    table: Table,
    catalog: Catalog | None,
    *,
    defaults: bool = True,
    references: Sequence[exp.Table] | None = None,
) -> Uses:
    """Those of its query, its generated columns and, with `defaults`, all default values.

    Without a catalog, calls are not looked for. `references` are the query's, if they are known.
    """
    trees = [table.query, *(column.generated for column in table.columns)]
    trees += [column.default for column in table.columns if defaults]
    waiting: list[tuple[exp.Expr, Table | Function]] = [(tree, table) for tree in trees if tree]
    uses = Uses()
    while waiting:
        tree, owner = waiting.pop()
        known = references if tree is table.query else None
        uses.tables += ((node, owner) for node in known or table_references(tree, owner.dialect))
        if not catalog:
            continue
        for name in (call_name(call) or "" for call in nodes_of(tree, exp.Anonymous)):
            overloads = catalog.overloads(name, owner.search_path)
            if not overloads:
                uses.other_calls.add(name)
            for function in (one for one in overloads if one not in uses.functions):
                uses.functions[function] = None
                inner = [function.body, *(p.default for p in function.parameters if defaults)]
                waiting += ((part, function) for part in inner if part)
    return uses


def with_dependencies(table: Table, uses: Uses, known: Container[str]) -> Table:
    """The table with its `inputs`, which are among the `known` tables, and its `calls`."""
    if table.journal_of:
        return replace(table, inputs=(table.journal_of,), calls=())
    names = {key.table for key in table.foreign_keys}
    for node, owner in uses.tables:
        schema = None if node.db else find_on_path(node.name, owner.search_path, known)
        names.add(table_name(schema, node.name) if schema else name_of(node))
    names.update(name for function in uses.functions for name in function.reads)
    inputs = sorted(name for name in names - {table.name} if name in known)
    calls = sorted({name for one in uses.functions for name in (one.name, *one.calls)})
    return replace(table, inputs=tuple(inputs), calls=tuple(calls))


def with_query(table: Table, query: exp.Query, project: Project) -> Table:
    """A table in this one's place that has only the query, with its `inputs` and `calls`."""
    table = replace(table, query=query, columns=(), foreign_keys=())
    uses = find_uses(table, Catalog(project.tables, project.functions))
    return with_dependencies(table, uses, project.tables)


def functions_called(table: Table, project: Project) -> list[Function]:
    """Every overload of the model's functions that the table may call, directly or not."""
    return [function for function in project.functions if function.name in table.calls]


def tables_before(function: Function, project: Project) -> list[str]:
    """The tables that a function's unread code names, but for those that call the function."""
    named = (project.tables[name] for name in function.reads if name in project.tables)
    return [table.name for table in named if function.name not in table.calls]


def upstream(names: Iterable[str], project: Project) -> set[str]:
    """These tables, and all that they need."""
    found, waiting = set(), list(names)
    while waiting:
        name = waiting.pop()
        if name not in found:
            found.add(name)
            waiting += project.tables[name].inputs
    return found


@lru_cache(maxsize=2)
def stored_inputs(project: Project) -> dict[str, set[str]]:
    """Each table's inputs, with their own in the place of a script's steps."""
    found: dict[str, set[str]] = {}
    for name, table in project.tables.items():
        own = (found[one] if one in project.script_steps else {one} for one in table.inputs)
        found[name] = set().union(*own)
    return found


def require_followed(project: Project, tables: Iterable[str] | None = None) -> None:
    """Raises LineageError if a gap could change these tables, or any that they need.

    By default, all the model's own.
    """
    project = project.as_run
    gaps = [gap for gap in project.gaps if gap.changes_rows]
    if not gaps:
        return
    own = (name for name, table in project.tables.items() if table.kind is not TableKind.EXTERNAL)
    needed, refusals = upstream(own if tables is None else tables, project), Diagnostics()
    for gap in gaps:
        if changed := [name for name in gap.writes if name in needed]:
            more = f" and {len(changed) - _MOST_NAMED} more" if changed[_MOST_NAMED:] else ""
            refusals.error(
                f"{', '.join(changed[:_MOST_NAMED])}{more} could get the wrong rows: {gap.reason}",
                gap.location,
                f"{gap.fix or 'remove it'}; `lineage run --table` builds the other tables",
            )
    refusals.settle(project.texts)
