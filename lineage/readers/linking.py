"""Joining the readers' definitions into one project, each table after those that it reads."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import (
    Diagnostic,
    Diagnostics,
    Function,
    Gap,
    LineageError,
    Location,
    Project,
    Table,
    fault,
)
from lineage.model.project import name_parts
from lineage.model.versions import STEP_MARK, Effect, Version
from lineage.readers.definitions import Deferred, Definitions
from lineage.readers.link_gaps import Calls, merged, set_steps_aside, stand_in, with_any_tables
from lineage.readers.link_tables import in_building_order, with_checked_keys, with_externals
from lineage.sql.dependencies import Uses, find_uses, with_dependencies
from lineage.sql.names import find_on_path, name_of, table_key
from lineage.sql.parse.depth_limits import too_deep
from lineage.sql.resolve.from_clause import NAMES_ARRAY
from lineage.sql.resolve.relation import Catalog, NotLinkedError
from lineage.sql.resolve.table_columns import resolve_table
from lineage.sql.trees import identifier, table_node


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
    for name in (*linker.defined, *sorted(linker.broken)):
        linker.link(name)
    linker.link_versions()
    tables, gaps, not_run = linker.with_gaps()
    versions = linker.finished_versions(tables)
    of_gaps = dict.fromkeys(gap.diagnostic for gap in gaps)
    diagnostics.add(*of_gaps)
    is_whole = linker.names <= tables.keys()
    said = diagnostics.settle(texts, of_gaps if allow_gaps and is_whole else ())
    tables, steps = set_steps_aside(in_building_order(tables, linker.inputs), definitions.steps)
    return Project(
        tables,
        tuple(definitions.functions),
        definitions.types,
        tuple(definitions.domains),
        tuple(found for found in said if found.severity == "warning"),
        texts,
        versions=versions,
        script_steps=definitions.script_steps,
        steps=steps,
        not_run=tuple(not_run),
        gaps=tuple(sorted(gaps, key=lambda gap: gap.location)),
        errors=tuple(found for found in said if found.severity == "error"),
    )


class _Linker:
    def __init__(self, definitions: Definitions, diagnostics: Diagnostics) -> None:
        self.definitions, self.diagnostics = definitions, diagnostics
        self.faults: dict[Diagnostic, list[str]] = {}
        """Errors that become gaps, each with its tables."""
        self.defined: dict[str, Table | Deferred] = {}
        for table in definitions.tables:
            first = self.defined.setdefault(table.name, table)
            if first is not table:
                fix = f"rename or remove one; the other is at {first.location}"
                message = f"{table.name} is defined twice"
                self._report(table.name, [Diagnostic(message, table.location, fix)])
        self.names = self.defined.keys() | definitions.broken
        self.spellings = {name.lower(): name for name in self.defined}
        self.tables: dict[str, Table] = {}
        self.inputs: dict[str, list[str]] = {}
        self.undefined: dict[str, tuple[exp.Table, Location]] = {}
        """Each table that nothing defines, and where it is first read."""
        self.catalog = Catalog(self.tables, definitions.functions, definitions.types)
        self.catalog.unlinked.update(self.defined)
        has_functions = definitions.functions or any(gap.function for gap in definitions.gaps)
        self.functions = self.catalog if has_functions else None
        """Where calls are looked up, unless there is no need to look for any."""
        self.references: dict[str, tuple[exp.Query | None, list[exp.Table]]] = {}
        """Each table's query and the tables that it names, so that it is searched once."""
        self.finishers = definitions.finishers
        self.versions: dict[str, tuple[Version, ...]] = {}
        self.done: set[str] = set()
        self.stand_ins: dict[str, list[str]] = {}
        """Each faulty table, with the tables that it names."""
        self.broken = {
            name: self._gaps_of(name) for name in definitions.broken - self.defined.keys()
        }
        """Tables that a reader could not read, with their gaps."""

    def link(self, start: str) -> None:
        """Depth first, with a stack of our own: a model may be hundreds of views deep."""
        path = {} if start in self.done else {start: self._steps(start)}
        while path:
            name = next(reversed(path))
            needed = next(path[name], None)
            if needed is None:
                self.done.add(path.popitem()[0])
            elif needed in path:
                if name not in self.broken:
                    self._report_cycle([*list(path)[list(path).index(needed) :], needed])
                    self._stand_in(name)
                    self.done.add(path.popitem()[0])
            elif needed in self.names and needed not in self.done:
                path[needed] = self._steps(needed)

    def _steps(self, name: str) -> Iterator[str]:
        """Link one table, pausing with the name of each table that must be linked first."""
        self.catalog.unlinked.discard(name)
        if name in self.broken:
            self.inputs[name] = [other for gap in self.broken[name] for other in gap.reads]
            yield from self.inputs[name]
            self._stand_in(name)
            return
        found = Diagnostics()
        try:
            yield from self._resolve_steps(self.defined[name], found)
        except LineageError as error:
            found.add(*error.diagnostics)
            self._stand_in(name)
        self._report(name, found)

    def _resolve_steps(self, table: Table | Deferred, found: Diagnostics) -> Iterator[str]:
        references = table.references if isinstance(table, Deferred) else None
        if isinstance(table, Deferred):
            needs = self.inputs[table.name] = list(table.needs(self.names))
            yield from needs
            table = table.lower(self.tables)
        for rewrite in self.definitions.rewriters:
            rewrite(table)
            references = None  # it may now name further tables
        # A default may read a table that is made from this one, so it does not decide the order.
        uses = find_uses(table, self.functions, defaults=False, references=references)
        own = [node for node, owner in uses.tables if owner is table]
        self.references[table.name] = table.query, own
        inputs = list(dict.fromkeys(self._qualify(node, owner) for node, owner in uses.tables))
        if table.fixed_columns:
            # Its columns are declared, so it may read itself, as an incremental load does.
            self.tables[table.name] = table
            inputs = [name for name in inputs if name != table.name]
        if early := self.definitions.early_reads:
            inputs = [name for name in inputs if (table.name, name) not in early]
        self.inputs[table.name] = inputs
        yield from inputs
        while row_type := self._resolve(table, found):
            yield row_type
        if finish := self.finishers.get(table.name):
            with found.collecting():
                self.tables[table.name] = finish(self.tables[table.name])

    def link_versions(self) -> None:
        """A write is resolved last, so it may read any table, and the one that it writes."""
        undefined = set(self.undefined)
        self.catalog.versions_of = self._versions_of
        self.catalog.bodies.clear()

        def inputs(name: str) -> Iterator[str]:
            yield from self.inputs.get(name, ())
            for version in self._versions_of(name):
                yield from (version.guard, *(version.rows.inputs if version.rows else ()))

        # Most variables reach no table, and need not be resolved.
        tables = [name for name in self.tables if not STEP_MARK.search(name)]
        reachable([*tables, *(name for gap in self.definitions.gaps for name in gap.reads)], inputs)
        self.definitions.steps |= self.undefined.keys() - undefined

    def _versions_of(self, name: str) -> tuple[Version, ...]:
        if name not in self.versions and name in self.tables:
            self.versions[name] = ()
            lowered = self.definitions.versions.get(name, ())
            found = [one for lower in lowered for one in lower(self.tables, self._resolve_write)]
            own = [Version(Effect.REPLACE, rows=self.tables[name])]  # in another language
            if self.definitions.followed_functions:
                found = list(map(self._into_functions, found or own))
            self.versions[name] = tuple(found) if found != own else ()
        return self.versions.get(name, ())

    def _into_functions(self, version: Version) -> Version:
        """`run` calls a procedural function as it is. The graph goes through its steps."""
        rows = version.rows
        if rows and rows is self.tables.get(rows.name):
            called = {function.name for function in find_uses(rows, self.catalog).functions}
            if called & self.definitions.followed_functions:
                return replace(version, rows=self._resolve_write(rows, Diagnostics()))
        return version

    def _resolve_write(self, rows: Table, found: Diagnostics) -> Table:
        uses = find_uses(rows, self.functions)
        for node, owner in uses.tables:
            self._qualify(node, owner)
        try:
            rows = resolve_table(rows, self.catalog, found)
        except RecursionError:
            raise too_deep(rows.location) from None
        if unread := [function for function in uses.functions if function.reads]:
            for name in (n for function in unread for n in function.reads if n not in self.names):
                self.undefined.setdefault(name, (table_node(*name_parts(name)), rows.location))
            rows = Calls({}).with_inputs(rows, self.tables)
        nodes = (node for node, _ in uses.tables if not node.meta_get(NAMES_ARRAY))
        names = {*(read.table for read in rows.all_reads), *map(name_of, nodes)}
        calls = {name for one in uses.functions for name in (one.name, *one.calls)}
        return replace(rows, inputs=tuple(sorted(names)), calls=tuple(sorted(calls)))

    def finished_versions(self, tables: Mapping[str, Table]) -> dict[str, tuple[Version, ...]]:
        """A table's own query may have got further columns and reads since it was linked."""
        return {
            name: tuple(
                replace(v, rows=tables[name]) if v.rows is self.tables[name] else v for v in found
            )
            for name, found in self.versions.items()
            if found
        }

    def _gaps_of(self, name: str) -> list[Gap]:
        return [gap for gap in self.definitions.gaps if gap.is_error and name in gap.writes]

    def _report(self, name: str, found: Iterable[Diagnostic]) -> None:
        for one in found:
            if one.severity == "error" and name in self.definitions.in_routines:
                reads = tuple(self.stand_ins.get(name, self.inputs.get(name, ())))
                error = replace(one, message=STEP_MARK.sub("", one.message))
                gap = Gap.of_error(error, Location(""), reads=reads, writes=(name,))
                self.definitions.gaps.append(gap.as_warning(self.definitions.in_routines[name]))
                continue
            self.diagnostics.add(one)
            if one.severity == "error":
                self.faults.setdefault(one, []).append(name)

    def _stand_in(self, name: str) -> None:
        named = self.stand_ins[name] = list(dict.fromkeys(self.inputs.pop(name, ())))
        outlines = (outline(name) for outline in self.definitions.outliners)
        outline = self.definitions.outlines.get(name) or next(filter(None, outlines), None)
        places = [self.defined[name]] if name in self.defined else self.broken[name]
        inputs = self.inputs[name] = [n for n in named if n in self.done and n in self.tables]
        at = places[0].location if places else Location("")
        self.tables[name] = stand_in(name, at, outline, inputs)

    def with_gaps(self) -> tuple[dict[str, Table], list[Gap], list[Gap]]:
        """The tables, with checked keys and their dependencies, and the gaps that touch them."""
        gaps = list(self.definitions.gaps)
        uses = {name: self._uses(table) for name, table in self.tables.items()}
        calls = Calls(uses)
        for function in (function for called in calls.functions.values() for function in called):
            for name in (name for name in function.reads if name not in self.names):
                self.undefined.setdefault(name, (table_node(*name_parts(name)), function.location))
        tables = with_externals(self.tables, self.undefined, self.diagnostics)
        for name in self.definitions.lent_columns.keys() & tables.keys() - self.stand_ins.keys():
            tables[name] = self._without_lent_columns(tables[name])
        for name, table in tables.items():
            found = Diagnostics()
            tables[name] = with_checked_keys(table, tables, found)
            if list(found):
                self._report(name, found)
                tables[name] = replace(table, primary_key=(), foreign_keys=(), indexes=())
        calls.order(self.inputs)
        tables |= {n: calls.with_inputs(t, tables) for n, t in tables.items() if calls.functions}
        tables |= {name: with_dependencies(tables[name], uses[name], tables) for name in uses}
        for error, names in self.faults.items():
            reads = (r for n in names for r in self.stand_ins.get(n, self.inputs.get(n, [])))
            known = {"reads": tuple(dict.fromkeys(reads)), "writes": tuple(names)}
            gaps.append(Gap.of_error(error, Location(""), **known))
        shown, not_run = (
            [with_any_tables(calls.with_callers(gap, tables), tables) for gap in merged(found)]
            for found in (gaps, self.definitions.not_run)
        )
        return tables, shown, not_run

    def _uses(self, table: Table) -> Uses:
        query, known = self.references.get(table.name, (None, None))
        return find_uses(table, self.functions, references=known if query is table.query else None)

    def _without_lent_columns(self, table: Table) -> Table:
        name, lent = table.name, self.definitions.lent_columns[table.name]
        if more := [c.name for c in table.columns if c.name not in self.tables[name].by_name]:
            reason = f'a query reads "{more[0]}" of {name}, which none of its inserts fills'
            fix = "add its CREATE TABLE statement to the model"
            self.definitions.not_run.append(Gap(table.location, reason, fix, writes=(name,)))
        return replace(table, columns=tuple(c for c in table.columns if c.name not in lent))

    def _resolve(self, table: Table, found: Diagnostics) -> str | None:
        """Add the table, or name another whose row type it needs first."""
        try:
            self.tables[table.name] = resolve_table(table, self.catalog, found)
        except NotLinkedError as error:
            self.catalog.bodies.clear()  # some were under way
            return error.table
        except RecursionError:
            message = f"{table.name} is nested too deeply"
            raise fault(message, table.location, "split it into CTEs or views") from None
        if list(found):
            self.catalog.bodies.clear()  # each caller of a faulty function is faulty
        return None

    def _qualify(self, node: exp.Table, owner: Table | Function) -> str:
        """Write into a reference the full name of the table that it means."""
        if not node.db and (schema := find_on_path(node.name, owner.search_path, self.names)):
            node.set("db", identifier(schema))
        name = name_of(node)
        if name in self.names:
            return name
        spelt = self.spellings.get(name.lower())
        if spelt and table_key(spelt, owner.dialect) == table_key(name, owner.dialect):
            schema, _, relation = spelt.rpartition(".")
            node.set("catalog", None)
            node.set("db", identifier(schema) if schema else None)
            node.set("this", identifier(relation))
            return spelt
        line = node.this.meta_get("line") or owner.location.line
        self.undefined.setdefault(name, (node, Location(owner.location.file, line)))
        return name

    def _report_cycle(self, cycle: list[str]) -> None:
        error = Diagnostic(
            f"these tables are made from each other in a cycle: {' → '.join(cycle)}",
            self.defined[cycle[-2] if cycle[0] in self.broken else cycle[0]].location,
            "make one of them read an earlier table instead",
        )
        for name in cycle[:-1]:
            self._report(name, [error])
