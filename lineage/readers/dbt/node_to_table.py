"""One node, as a table.

In dbt a model is one SELECT, so generated columns and key checks are written around the table's
own query, which is a CTE. They count as declared only while the model's file is unedited.
"""

import csv
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    Diagnostics,
    EdgeKind,
    LineageError,
    Loading,
    Read,
    RowRule,
    Table,
    TableKind,
    fault,
)
from lineage.model.dbt_meta import HELD, IMPLIED_CAST, ColumnMeta
from lineage.model.dbt_nodes import ON_LATER_RUNS
from lineage.model.loading import Computed
from lineage.readers.dbt.dbt_gaps import (
    catalog_gap,
    fault_gaps,
    model_gaps,
    other_branch_reads,
    possible_parents,
)
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.manifest_format import (
    JINJA_TAG,
    ColumnEntry,
    SeedConfig,
    SnapshotConfig,
    Texts,
    listed,
)
from lineage.readers.dbt.properties import described, with_keys
from lineage.readers.dbt.relation_names import RelationNames
from lineage.readers.definitions import Definitions, read_files
from lineage.readers.watched_paths import is_file
from lineage.sql.parse.parser import parse_expression, parse_query, parse_type
from lineage.sql.resolve.queries import output_names
from lineage.sql.resolve.relation import Catalog
from lineage.sql.trees import conjuncts

_IF_INCREMENTAL = re.compile(
    r"\{%[-+\s]*if\s+(is_incremental\(\))[^%]*%\}(.*?)\{%[-+\s]*(?:el|endif)", re.DOTALL
)
_OTHERWISE = re.compile(r"(?is)se[-+\s]*%\}\s*(?:where|and|having|qualify)?\b(.*?)\{%")
_KINDS = {
    "dynamic_table": TableKind.MATERIALIZED_VIEW,
    "ephemeral": TableKind.EPHEMERAL,
    "materialized_view": TableKind.MATERIALIZED_VIEW,
    "view": TableKind.VIEW,
}


class NodeBuilder:
    def __init__(
        self,
        node: Node,
        relations: RelationNames,
        definitions: Definitions,
        diagnostics: Diagnostics,
    ) -> None:
        self.node, self.relations = node, relations
        self.definitions, self.diagnostics = definitions, diagnostics
        kind = _KINDS.get(node.entry.config.materialized, TableKind.TABLE)
        self.table = Table(
            *relations.parts(node),
            node.location,
            kind,
            dialect=node.dialect,
            database=relations.database(node),
        )
        self.repeats: list[Node] = []
        """The sources that are the same table."""
        self.references: list[exp.Table] = []
        self.inputs: list[str] = []
        self.unseen: dict[str, Node] = {}
        """The nodes that it depends on in a way that its SQL does not show."""
        self.parents: list[Table] = []

    def parse(self) -> None:
        """Raises LineageError."""
        node = self.node
        if node.code and not node.is_python:
            self.definitions.texts[node.location.file] = node.code
            query = parse_query(self.relations.code(node), node.location, node.dialect)
            if IMPLIED_CAST in node.code:
                drop_implied_casts(query)
            if node.entry.config.materialized not in (*_KINDS, "table"):
                mark_later_runs(query, self.relations.code(node), node)
            own = own_query(query, node)
            self.references = self.relations.note(own or query, node)
            self.table = replace(self.table, query=own or query)
            self.table = with_declarations(self.table, node) if own else self.table

    def name_inputs(self) -> None:
        """Once every node is parsed."""
        if self.table.query:
            self.inputs = self.relations.write(self.references, self.node)
            through = self.relations.in_functions
            self.inputs += (name for key in self.node.depends_on for name in through.get(key, ()))
        if self._has_no_sql or (self.table.query and not self.node.is_as_compiled):
            parents = {
                self.relations.name(p): p for p in possible_parents(self.node, self.relations)
            }
            seen = {*self.inputs, self.table.name}
            self.unseen = {name: parent for name, parent in parents.items() if name not in seen}
            self.definitions.gaps += model_gaps(self.node, self.unseen, self.relations)

    def outline(self) -> Table:
        """What the YAML and the catalog tell of it, for when its SQL is faulty."""
        unknown = (Column(UNKNOWN_COLUMNS, self.table.location),)
        table = replace(self.table, query=None, columns=unknown, fixed_columns=False)
        return self._described(table, Diagnostics())

    def needs(self, known: Collection[str]) -> Iterable[str]:
        return [n for n in (*self.inputs, *self.unseen) if n in known and n != self.table.name]

    def lower(self, tables: Mapping[str, Table]) -> Table:
        table = self.table
        self.parents = [tables[name] for name in dict.fromkeys(self.needs(tables.keys()))]
        if not table.query:
            return self._without_query()
        catalog = Catalog(tables, self.definitions.functions, self.definitions.types)
        if self.node.resource == "snapshot":
            query = with_history_columns(table.query, output_names(table, catalog), self.node)
            table = replace(table, query=query)
        if table.name in self.inputs:
            # An incremental model reads itself, so its columns must be known beforehand.
            columns = tuple(Column(name, table.location) for name in output_names(table, catalog))
            table = replace(table, columns=columns, fixed_columns=True)
        return table

    def finish(self, table: Table) -> Table:
        self.definitions.gaps += fault_gaps(self.node, self.relations)
        reads = tuple(Read(name, None, EdgeKind.JOIN, bool(table.query)) for name in self.unseen)
        reads += tuple(other_branch_reads(table, self.node, self.parents))
        if reads:
            table = replace(table, row_rules=(*table.row_rules, RowRule("FROM", (), reads)))
        if table.query and UNKNOWN_COLUMNS not in table.by_name:
            table = self._with_catalogued_columns(table)
        return with_keys(self._described(table, self.diagnostics), self.node, self.relations)

    def _described(self, table: Table, diagnostics: Diagnostics) -> Table:
        for node in (self.node, *self.repeats):
            table = described(table, node, diagnostics)
        return table

    def _with_catalogued_columns(self, table: Table) -> Table:
        """A hook may add a column, and an incremental model keeps those that it once had."""
        given = {name.lower() for name in table.by_name}
        lacking = [c.name for c in self.node.catalogued_columns if c.name.lower() not in given]
        if not lacking:
            return table
        columns = tuple(Column(self.node.fold(name), table.location) for name in lacking)
        self.definitions.gaps.append(catalog_gap(table, [column.name for column in columns]))
        return replace(table, columns=table.columns + columns)

    @property
    def _has_no_sql(self) -> bool:
        """A model of another project may come with its inputs."""
        node = self.node
        return node.is_python or node.is_uncompiled or (node.is_input and bool(node.depends_on))

    def _without_query(self) -> Table:
        node, table = self.node, self.table
        columns = self._catalogued_columns() or self._declared_columns() or self._seed_columns()
        if self._has_no_sql:
            return replace(table, columns=columns or (Column(UNKNOWN_COLUMNS, table.location),))
        if columns:
            return with_declarations(replace(table, columns=columns, loading=self._loading()), node)
        self.diagnostics.warn(
            f"the columns of {table.name} are not known, so it is shown as external",
            table.location,
            "run `dbt docs generate`, and keep catalog.json beside the manifest",
        )
        return replace(table, kind=TableKind.EXTERNAL)

    def _loading(self) -> Loading:
        folder = self.node.manifest.project_folder
        if self.node.resource != "seed":
            return Loading(data_folder=folder and folder / "data")
        return Loading((self.node.location.file,), data_folder=folder)

    def _catalogued_columns(self) -> tuple[Column, ...]:
        node = self.node
        return tuple(
            Column(node.fold(entry.name), node.location, parse_type(entry.type, node.dialect))
            for entry in node.catalogued_columns
        )

    def _declared_columns(self) -> tuple[Column, ...]:
        return tuple(
            Column(name, self.node.location, parse_type(written, "postgres") if written else None)
            for name, written in self.node.ours.columns
        )

    def _seed_columns(self) -> tuple[Column, ...]:
        node = self.node
        path = node.manifest.project_folder and node.manifest.project_folder / node.location.file
        if node.resource != "seed" or not path or not is_file(path):
            return ()
        lines = [file.text.partition("\n")[0] for file in read_files([path], self.diagnostics)]
        try:
            delimiter = node.read(node.config, SeedConfig).delimiter
            header = next(csv.reader(lines, delimiter=delimiter), [])
        except (csv.Error, TypeError, ValueError) as error:
            fix = "check the file, and the seed's `delimiter`"
            raise fault(f"cannot read this seed's header: {error}", node.location, fix) from None
        fold = str.lower if node.traits.names_fold_to_upper else node.fold
        return tuple(Column(fold(name), node.location) for name in header)


def with_history_columns(query: exp.Query, outputs: list[str], node: Node) -> exp.Query:
    """A version is valid from its own time to that of the next version of its key."""
    config = node.read(node.config, SnapshotConfig)

    def expressions(given: Texts) -> list[exp.Expr]:
        texts = filter(None, listed(given))
        return [parse_expression(text, node.location, node.dialect) for text in texts]

    def following(value: exp.Expr) -> exp.Expr:
        order = exp.Order(expressions=[exp.Ordered(this=moment.copy())])
        lead = exp.Lead(this=value.copy())
        return exp.Window(this=lead, partition_by=expressions(config.unique_key), order=order)

    moment = next(iter(expressions(config.updated_at)), exp.CurrentTimestamp())
    if config.check_cols == "all":
        checked: list[exp.Expr] = [exp.column(n) for n in outputs if n != UNKNOWN_COLUMNS]
    else:
        checked = expressions(config.check_cols)
    valid_to = following(moment)
    if checked:
        changes = [exp.NullSafeNEQ(this=following(one), expression=one) for one in checked]
        valid_to = exp.case().when(exp.or_(*changes), valid_to)
    added = {
        "dbt_scd_id": exp.MD5(
            this=exp.Concat(expressions=[*expressions(config.unique_key), moment.copy()])
        ),
        "dbt_updated_at": moment,
        "dbt_valid_from": moment,
        "dbt_valid_to": valid_to,
    }
    if config.hard_deletes == "new_record":
        added["dbt_is_deleted"] = exp.Literal.string("False")
    names = config.snapshot_meta_column_names
    columns = [exp.alias_(value, (names.get(key) or key).lower()) for key, value in added.items()]
    return exp.select("*", *columns).from_(query.subquery("snapshotted", copy=False), copy=False)


def mark_later_runs(query: exp.Query, code: str, node: Node) -> None:
    """A condition is under `is_incremental()` if its first name is in a text that is only there."""
    macros = map(node.manifest.document.macros.get, node.entry.depends_on.macros)
    raw_code = "".join([node.entry.raw_code, *(one.macro_sql for one in macros if one)])
    if not (blocks := "{##}".join(found[2] for found in _IF_INCREMENTAL.finditer(raw_code))):
        return
    texts = {text.strip() for text in JINJA_TAG.split(blocks)[::2]} - {""}
    own = (text for text in texts if code.count(text) == blocks.count(text))
    spans = [found.span() for text in own for found in re.finditer(re.escape(text), code)]
    always: list[exp.Expr] = []  # those that the `else` has too
    for block in _IF_INCREMENTAL.finditer(raw_code):
        if other := _OTHERWISE.match(raw_code, block.end()):
            with suppress(LineageError):
                always += conjuncts(parse_expression(other[1], node.location, node.dialect))
    for clause in query.find_all(exp.Where, exp.Having, exp.Qualify):
        for test in (test for test in conjuncts(clause) if test not in always):
            at = min((n.meta_get("start") or len(code) for n in test.walk()), default=0)
            if any(start <= at < end for start, end in spans):
                test.meta[ON_LATER_RUNS] = True


def own_query(query: exp.Query, node: Node) -> exp.Query | None:
    meta = node.ours
    if not node.is_as_compiled:
        return None
    own = next((cte.this for cte in query.ctes if cte.alias == meta.query), None)
    if isinstance(own, exp.Select):
        own.set("expressions", [one for one in own.selects if one.alias not in meta.borrowed])
    return own and own.pop()


def drop_implied_casts(query: exp.Query) -> None:
    """DuckDB must be told the type of a UNION's column. The value is still a copy."""
    for node in [node for node in query.walk() if f" {IMPLIED_CAST} " in (node.comments or ())]:
        converted = node.unalias()
        if column := converted.find(exp.Column):
            node.pop_comments()
            converted.replace(column)


def with_declarations(table: Table, node: Node) -> Table:
    """For a source, or for a model whose query is its `own_query`."""
    entries = {node.fold(name): entry for name, entry in node.entry.columns.items()}
    columns = table.columns or tuple(Column(name, table.location) for name in entries)
    meta = node.ours
    return replace(
        table,
        columns=tuple(_column(c, entries.get(c.name, ColumnEntry()), node) for c in columns),
        fixed_columns=bool(table.query),
        output_names=meta.outputs,
        facts=(("Rows", meta.rows),) if meta.rows else (),
    )


def _column(column: Column, entry: ColumnEntry, node: Node) -> Column:
    meta = node.declared(entry, ColumnMeta)
    return replace(
        column,
        generated=parse_expression(meta.generated, node.documented_at) if meta.generated else None,
        decided_by=meta.decided_by,
        source=Computed(meta.computed, meta.parameters) if meta.computed else HELD.get(meta.holds),
    )
