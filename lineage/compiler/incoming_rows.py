"""The rows that arrive at a table, completed with its types, defaults and generated columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Column, DataType, EdgeKind, Project, Table, TableKind, fault
from lineage.model.datatype import TEXT
from lineage.model.table import NULL_KEY_FILTER, VALUE, Constraint, ConstraintKind
from lineage.sql import trees
from lineage.sql.annotations import function_of, set_type, type_of
from lineage.sql.calls import returns_rows, volatility
from lineage.sql.explicit import explicit_expression, explicit_query
from lineage.sql.names import call_name, name_of, table_references
from lineage.sql.types import from_sqlglot
from lineage.sql.types.builtin_functions import AGGREGATES
from lineage.sql.types.coercion import common_type
from lineage.transpile import assignment, native

Origin = tuple[str | None, str | None]
"""The columns that hold FILE and RECORD."""

_BORROWED = ("_lineage_file", "_lineage_record")
_READ_AS_TYPED = frozenset(
    {"smallint", "integer", "bigint", "real", "double precision", "numeric", "boolean", "bytea"}
    | {"text", "varchar", "char", "date", "time", "timestamp", "timestamptz"}
)
"""The file readers hand over values of any other type as text."""


def stored_kind(table: Table) -> TableKind:
    """What the table must be in a database. Only a real table can turn rows away."""
    if table.loading or table.journal_of or table.validation.action != "stop":
        return TableKind.TABLE
    return TableKind.VIEW if table.kind == TableKind.EPHEMERAL else table.kind


def origin_of(table: Table, project: Project) -> Origin:
    """The table's own columns that hold FILE and RECORD, under whatever names."""
    return _carrier(table, project, "file"), _carrier(table, project, "record")


def _carrier(table: Table, project: Project, part: str) -> str | None:
    if table.loading:
        own = table.file_column if part == "file" else table.record_column
        return own.name if own else None
    if part in table.by_name:
        return part
    return next((c.name for c in table.columns if _is_copy(c, project, part, table)), None)


def _is_copy(column: Column, project: Project, part: str, owner: Table) -> bool:
    flowing = [read for read in column.reads if read.kind.flows]
    for read in flowing:
        source = project.tables.get(read.table)
        if read.kind != EdgeKind.IDENTITY or not source or source is owner:
            return False
        held = source.by_name.get(read.column or "")
        if source.loading or not held or held.name == part:
            if read.column != _carrier(source, project, part):
                return False
        elif not _is_copy(held, project, part, source):
            return False
    return bool(flowing)


def is_numbered(column: Column) -> bool:
    """Whether its default is the next number of a sequence."""
    return column.default is not None and "nextval" in map(call_name, column.default.walk())


class Incoming:
    """The trees that turn a table's files or query into its rows, before any key check."""

    def __init__(self, table: Table, project: Project, *, borrows: bool = False) -> None:
        """With `borrows`, even a table without keys gets the `borrowed` outputs."""
        self.table = table
        self.project = project
        self._borrows = borrows

    def query(self) -> exp.Query:
        """A new explicit tree of the table's query, with the `borrowed` outputs after its own."""
        query = self._explicit.copy()
        for alias, value in self._borrowed_values.items():
            query.append("expressions", exp.Alias(this=value.copy(), alias=trees.identifier(alias)))
        return query

    @property
    def borrowed(self) -> tuple[str, ...]:
        """FILE and RECORD of the row that is read, where a checked table does not store them."""
        return tuple(self._borrowed_values)

    @cached_property
    def origin(self) -> Origin:
        return _BORROWED if self.borrowed else origin_of(self.table, self.project)

    @cached_property
    def types(self) -> Mapping[str, DataType | None]:
        """Of each column of a complete row: the table's, and then the borrowed ones."""
        own = {c.name: c.stored_type or c.declared_type for c in self.table.columns}
        return own | {alias: type_of(value) for alias, value in self._borrowed_values.items()}

    def columns(self, of: str | None, names: Iterable[str]) -> dict[str, exp.Expr]:
        """Typed references to a complete row's columns."""
        return {name: trees.column(name, of, self.types.get(name)) for name in names}

    def complete(self, rows: exp.Query | exp.Table, extra: Sequence[str] = ()) -> exp.Query:
        """Select the columns of `types`, then `extra`, from rows like `query()`'s or a file's."""
        typed = self.typed(rows, extra)
        if not self.generated:
            return typed
        row = self.columns("typed", typed.named_selects)
        row |= {name: trees.substitute(value, row) for name, value in self.generated.items()}
        in_order = {name: row[name] for name in (*self.types, *extra)}
        return trees.typed_select(in_order, trees.aliased(typed, "typed"))

    def typed(self, rows: exp.Query | exp.Table, extra: Sequence[str] = ()) -> exp.Query:
        """As `complete`, without the generated columns."""
        values = {c.name: self._value(c) for c in self.table.columns if not c.generated}
        values |= self.columns("incoming", (*self.borrowed, *extra))
        is_unchanged = all(isinstance(value, exp.Column) for value in values.values())
        if is_unchanged and isinstance(rows, exp.Query) and rows.named_selects == [*values]:
            return rows
        return trees.typed_select(values, trees.aliased(rows, "incoming"))

    @cached_property
    def generated(self) -> Mapping[str, exp.Expr]:
        """Each generated column's value, in terms of the plain columns alone."""
        written = {c.name: c.generated for c in self.table.columns if c.generated}

        def expanded(name: str) -> exp.Expr:
            value = explicit_expression(written[name], self.table, self.project)
            needed = {node.name for node in value.find_all(exp.Column)} & written.keys()
            inner = {n: set_type(exp.Paren(this=expanded(n)), self.types[n]) for n in needed}
            return as_type(trees.substitute(value, inner), self.types[name])

        return {name: expanded(name) for name in written}

    def default(self, column: Column) -> exp.Expr:
        if is_numbered(column):
            message = f"{self.table.name}.{column.name} is left to a sequence, and runs keep none"
            fix = "give it a value in the INSERT, such as row_number() OVER (ORDER BY ...)"
            raise fault(message, column.location, fix)
        given = column.default and explicit_expression(column.default, self.table, self.project)
        return as_type(given or exp.null(), self.types[column.name])

    def _value(self, column: Column) -> exp.Expr:
        name, wanted = column.name, self.types[column.name]
        if self.table.loading:
            element = wanted and (wanted.element or wanted)
            is_typed = not element or element.name in _READ_AS_TYPED
            as_text = DataType("array", element=TEXT) if wanted and wanted.element else TEXT
            given = wanted if is_typed else as_text
        elif column.name in self._outputs:
            name, computed = self._outputs[column.name]
            given = computed if self.table.fixed_columns else wanted
        else:
            return self.default(column)
        return as_type(trees.column(name, "incoming", given), wanted)

    @cached_property
    def _explicit(self) -> exp.Query:
        ruleset = self.table.ruleset
        running = replace(self.table, query=ruleset.rows) if ruleset else self.table
        return explicit_query(running, self.project)

    @cached_property
    def _outputs(self) -> Mapping[str, tuple[str, DataType | None]]:
        """Name and type in the explicit query, which renames those that differ only in case."""
        return dict(zip(self.table.outputs, _typed_outputs(self._explicit), strict=False))

    @cached_property
    def _borrowed_values(self) -> Mapping[str, exp.Expr]:
        table = self.table
        is_checked = table.primary_key or table.foreign_keys or self._borrows
        if not table.query or not is_checked or any(origin_of(table, self.project)):
            return {}
        if table.query.args.get("group") and not table.ruleset:  # known without resolving it
            return {}
        query = self._explicit
        clause = query.args.get("from_")
        first = next((n for n in table_references(query) if clause and n is clause.this), None)
        if not first or not _keeps_rows(query):
            return {}
        source = self.project.tables[name_of(first)]
        origin = origin_of(source, self.project)
        if not all(origin) or first.alias_column_names:
            return {}
        return {
            alias: trees.column(name, first.alias_or_name, source.by_name[name].stored_type)
            for alias, name in zip(_BORROWED, filter(None, origin), strict=True)
        }


def as_type(value: exp.Expr, wanted: DataType | None) -> exp.Expr:
    """`value` as a column of this type holds it."""
    if wanted is None or type_of(value) == wanted or (wanted.element or wanted).name == "record":
        return value
    if value.is_string and wanted.name == "varchar" and (len(value.name),) <= wanted.sizes:
        return set_type(value, wanted)
    return set_type(assignment(value, wanted), wanted)


def as_text(value: exp.Expr) -> exp.Expr:
    """As the engine itself writes it, which it can for any type."""
    return native(exp.cast(value, exp.DType.TEXT))


def bytewise(text: exp.Expr) -> exp.Expr:
    """For an order that is the same on every engine, and under every locale."""
    return exp.Collate(this=text, expression=trees.identifier("C"))


def _keeps_rows(query: exp.Query) -> bool:
    """Whether each output row comes from one row of the first FROM item."""
    merges = any(query.args.get(clause) for clause in ("group", "having", "distinct"))
    if merges or not isinstance(query, exp.Select):
        return False
    calls = (call for output in query.selects for call in output.find_all(exp.Func))
    return not any(
        call.parent_select is query and not call.find_ancestor(exp.Window)
        for call in calls
        if isinstance(call, exp.AggFunc)
        or call_name(call) in AGGREGATES
        or ((function := function_of(call)) and function.aggregate)
    )


def _typed_outputs(query: exp.Expr) -> list[tuple[str, DataType | None]]:
    """In a loop, since a union may have thousands of branches."""
    operations = []
    while isinstance(query, exp.Subquery | exp.SetOperation):
        operations += [query] if isinstance(query, exp.SetOperation) else []
        query = query.this
    outputs = [(output.output_name, type_of(output.unalias())) for output in query.expressions]
    for operation in reversed(operations):
        right = _typed_outputs(operation.expression)
        if operation.args.get("by_name"):
            known, given = ({one[0].lower(): one for one in side} for side in (outputs, right))
            outputs += [one for name, one in given.items() if name not in known]
            right = [given.get(one[0].lower(), one) for one in outputs]
        pairs = zip(outputs, right, strict=True)
        outputs = [(name, common_type((own, other))) for (name, own), (_, other) in pairs]
    return outputs


class Grouping(NamedTuple):
    counts: exp.Select
    """Selects how many rows come in, and how many of them are grouped."""
    is_whole: bool
    """It is the table's query that groups, and not only a branch of it."""


def groupings(incoming: Incoming) -> list[Grouping]:
    query = incoming.query()
    return [
        Grouping(_counts(select), select is query)
        for select in list(query.find_all(exp.Select))
        if _drops_null_keys(select) or (select is query and select.args.get("group"))
    ]


def _drops_null_keys(select: exp.Select) -> bool:
    where = select.args.get("where")
    return bool(where and where.meta_get(NULL_KEY_FILTER))


def _counts(select: exp.Select) -> exp.Select:
    clauses = {key: select.args.get(key) for key in ("with_", "from_", "joins", "laterals")}
    where, grouped = select.args.get("where"), trees.count_rows()
    if where and _drops_null_keys(select):
        grouped = exp.Count(this=trees.case((where.this, exp.Literal.number(1))))
        where = None
    return exp.Select(expressions=[trees.count_rows(), grouped], where=where, **clauses)


def with_guarded_casts(query: exp.Query, table: Table, project: Project) -> exp.Query:
    """The explicit query, changed to fail at a value that a cast's type does not allow."""
    if not table.cast_rules:
        return query
    # A column's own constraint can also name the row.
    of_types = (c for c in table.constraints if c.of_domain or c.kind is ConstraintKind.LABELS)
    checked = {name for constraint in of_types for name in constraint.columns}
    outputs = zip(table.outputs, query.selects, strict=False)
    spared = [output.unalias().unnest() for name, output in outputs if name in checked]
    declared = {column.declared_type for column in table.columns}
    casts = [c for c in query.find_all(exp.Cast, bfs=False) if type(c) is exp.Cast]
    casts = [cast for cast in casts if cast not in spared and _can_repeat(cast)]
    for cast in reversed(casts):
        target = from_sqlglot(cast.to)
        is_inserted = target in declared and cast.find_ancestor(exp.Values)
        rules = () if is_inserted else dict(table.cast_rules).get(target, ())
        if failures := [_failure(rule) for rule in rules if _could_fail(rule, cast.this)]:
            row = replace(table, columns=(Column(VALUE, table.location, type_of(cast)),))
            guard = exp.Case(ifs=failures, default=exp.column(VALUE))
            cast.replace(trees.substitute(explicit_expression(guard, row, project), {VALUE: cast}))
    return query


def _can_repeat(value: exp.Expr) -> bool:
    return not any(returns_rows(node) or volatility(node) for node in value.walk())


def _could_fail(rule: Constraint, value: exp.Expr) -> bool:
    """pg_dump casts each label that a query names."""
    test = rule.condition
    return bool(test) and not (isinstance(test, exp.In) and value in test.expressions)


def _failure(rule: Constraint) -> exp.If:
    """No engine reads the message as a number, and each quotes it."""
    assert rule.condition
    words = [exp.cast(VALUE, exp.DType.TEXT), exp.Literal.string(f" fails {rule}")]
    number = exp.cast(exp.Anonymous(this="concat", expressions=words), exp.DType.INT)
    never = exp.Case(ifs=[exp.If(this=number.eq(0), true=exp.column(VALUE))])
    return exp.If(this=exp.not_(exp.paren(rule.condition)), true=never)
