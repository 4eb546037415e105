"""Joining the readers' definitions into one project, each table after those that it reads."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from lineage.model import Diagnostics, Function, Location, Project, Table, fault
from lineage.readers.definitions import Deferred, Definitions
from lineage.readers.externals import with_externals
from lineage.readers.keys import in_building_order, with_checked_keys
from lineage.sql.catalog import Catalog, NotLinkedError
from lineage.sql.names import (
    CASE_SENSITIVE_DIALECTS,
    call_name,
    find_on_path,
    identifier,
    name_of,
    table_references,
)
from lineage.sql.nodes import nodes_of
from lineage.sql.resolve.tables import resolve_table


def link(
    definitions: Definitions,
    diagnostics: Diagnostics,
    texts: Mapping[str, str],
    *,
    allow_gaps: bool = False,
) -> Project:
    """Raises LineageError with every fault that the readers and linking found."""
    texts = {**definitions.texts, **texts}
    linker = _Linker(definitions, diagnostics)
    for name in linker.drafts:
        linker.link(name)
    tables = with_externals(linker.tables, linker.undefined, diagnostics)
    tables = {name: with_checked_keys(table, tables, diagnostics) for name, table in tables.items()}
    of_gaps = dict.fromkeys(gap.diagnostic for gap in definitions.gaps)
    diagnostics.add(*of_gaps)
    said = diagnostics.settle(texts, of_gaps if allow_gaps else ())
    return Project(
        in_building_order(tables, linker.inputs),
        tuple(definitions.functions),
        definitions.types,
        tuple(definitions.domains),
        tuple(found for found in said if found.severity == "warning"),
        texts,
        gaps=tuple(sorted(definitions.gaps, key=lambda gap: gap.location)),
        errors=tuple(found for found in said if found.severity == "error"),
    )


class _Linker:
    def __init__(self, definitions: Definitions, diagnostics: Diagnostics) -> None:
        self.diagnostics = diagnostics
        self.drafts: dict[str, Table | Deferred] = {}
        for draft in definitions.tables:
            first = self.drafts.setdefault(draft.name, draft)
            if first is not draft:
                fix = f"rename or remove one; the other is at {first.location}"
                diagnostics.error(f"{draft.name} is defined twice", draft.location, fix)
        self.names = self.drafts.keys() | definitions.broken
        self.spellings = {name.lower(): name for name in self.drafts}
        self.tables: dict[str, Table] = {}
        self.inputs: dict[str, list[str]] = {}
        self.undefined: dict[str, tuple[exp.Table, Location]] = {}
        """Each table that nothing defines, and where it is first read."""
        self.catalog = Catalog(self.tables, definitions.functions, definitions.types)
        self.catalog.unlinked.update(self.drafts)
        self.has_functions = bool(definitions.functions)
        self.finishers = definitions.finishers
        self.done: set[str] = set()

    def link(self, start: str) -> None:
        """Depth first, with a stack of our own: a model may be hundreds of views deep."""
        path = {} if start in self.done else {start: self._steps(self.drafts[start])}
        while path:
            name = next(reversed(path))
            needed = next(path[name], None)
            if needed is None:
                self.done.add(path.popitem()[0])
            elif needed in path:
                self._report_cycle([*list(path)[list(path).index(needed) :], needed])
            elif needed in self.drafts and needed not in self.done:
                path[needed] = self._steps(self.drafts[needed])

    def _steps(self, draft: Table | Deferred) -> Iterator[str]:
        """Link one table, pausing with the name of each table that must be linked first."""
        references = draft.references if isinstance(draft, Deferred) else None
        self.catalog.unlinked.discard(draft.name)
        with self.diagnostics.collecting():
            if isinstance(draft, Deferred):
                needs = list(draft.needs(self.names))
                yield from needs
                if any(name in self.names and name not in self.tables for name in needs):
                    return  # the fault of that table is already reported
                draft = draft.lower(self.tables)
            inputs = self._tables_read(draft, references)
            if draft.fixed_columns:
                # Its columns are declared, so it may read itself, as an incremental load does.
                self.tables[draft.name] = draft
                inputs = [name for name in inputs if name != draft.name]
            self.inputs[draft.name] = inputs
            yield from inputs
            while row_type := self._resolve(draft):
                yield row_type
            if finish := self.finishers.get(draft.name):
                self.tables[draft.name] = finish(self.tables[draft.name])

    def _resolve(self, table: Table) -> str | None:
        """Add the table, or name another whose row type it needs first."""
        try:
            self.tables[table.name] = resolve_table(table, self.catalog, self.diagnostics)
        except NotLinkedError as error:
            self.catalog.bodies.clear()  # some were under way
            return error.table
        except RecursionError:
            message = f"{table.name} is nested too deeply"
            raise fault(message, table.location, "split it into CTEs or views") from None
        return None

    def _tables_read(self, table: Table, references: Sequence[exp.Table] | None) -> list[str]:
        """Those that its SQL names, and the SQL functions that it calls."""
        trees = [table.query, *(column.generated for column in table.columns)]
        waiting: list[tuple[exp.Expr, Table | Function]] = [(t, table) for t in trees if t]
        names: dict[str, None] = {}
        seen: set[Function] = set()
        while waiting:
            tree, owner = waiting.pop()
            known = references if tree is table.query else None
            for node in known or table_references(tree, owner.dialect):
                names[self._qualify(node, owner)] = None
            for call in nodes_of(tree, exp.Anonymous) if self.has_functions else ():
                for function in self.catalog.overloads(call_name(call) or "", owner.search_path):
                    if function.body and function not in seen:
                        seen.add(function)
                        waiting.append((function.body, function))
        return list(names)

    def _qualify(self, node: exp.Table, owner: Table | Function) -> str:
        """Write into a reference the full name of the table that it means."""
        if not node.db and (schema := find_on_path(node.name, owner.search_path, self.names)):
            node.set("db", identifier(schema))
        name = name_of(node)
        if name in self.names:
            return name
        spelt = self.spellings.get(name.lower())
        if spelt and owner.dialect not in CASE_SENSITIVE_DIALECTS:
            schema, _, relation = spelt.rpartition(".")
            node.set("catalog", None)
            node.set("db", identifier(schema) if schema else None)
            node.set("this", identifier(relation))
            return spelt
        line = node.this.meta_get("line") or owner.location.line
        self.undefined.setdefault(name, (node, Location(owner.location.file, line)))
        return name

    def _report_cycle(self, cycle: list[str]) -> None:
        self.diagnostics.error(
            f"these tables are made from each other in a cycle: {' → '.join(cycle)}",
            self.drafts[cycle[0]].location,
            "make one of them read an earlier table instead",
        )
