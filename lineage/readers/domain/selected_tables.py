"""A table that is made by one SELECT: `from`, `select`, its columns and its groups."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Diagnostics, Location, Table, fault, table_name
from lineage.model.table import NULL_KEY_FILTER
from lineage.readers.domain import sql_fragments
from lineage.readers.domain.column_definitions import ColumnDefinition, ExpansionLimits
from lineage.readers.domain.domain_keys import Fields
from lineage.readers.yaml.key_schema import fold
from lineage.sql.names import call_name, find_on_path
from lineage.sql.trees import is_set, size
from lineage.sql.types.builtin_functions import AGGREGATES

_IDENTIFIERS = "{identifiers}"


@dataclass(frozen=True, slots=True)
class Lookup:
    """A `{select, from, where}` source, before it is correlated."""

    select: exp.Select
    at: Location


def read_source(entry: ColumnDefinition) -> exp.Expr | Lookup | None:
    """None for a column that names no source."""
    if "source" not in entry.fields or entry.describes_only:
        return None
    written = entry.fields["source"]
    if written.tag == "seq":
        fix = 'make "from" a list, or write one SQL expression'
        raise fault("a list of candidates needs a federation", written.location, fix)
    if not entry.source:
        slot = _IDENTIFIERS if "{" in written.text() else ""
        return sql_fragments.expression(written.sql(), written.text_location, slot)
    if any(key in entry.source for key in ("select", "from", "where")):
        return _lookup(entry.source)
    if entry.source.read("type", "column") != "column":
        fix = 'write an SQL expression, or remove "create" from the table'
        raise fault("this source needs a table that is loaded from files", written.location, fix)
    name = entry.source["column" if "column" in entry.source else "name"]
    return sql_fragments.column(fold(name.text()), name.location)


def _lookup(source: Fields) -> Lookup:
    select = sql_fragments.select_from(source["from"])
    value = sql_fragments.query(f"SELECT {source['select'].sql()}", source["select"].text_location)
    if not isinstance(value, exp.Select) or len(value.selects) != 1 or value.args.get("from_"):
        fix = 'write one expression, and its table under "from"'
        raise fault("a subquery selects one value", source["select"].location, fix)
    select.set("expressions", value.selects)
    select.set("distinct", value.args.get("distinct"))
    if "where" in source:
        where = source["where"]
        conditions = [sql_fragments.expression(where.sql(), where.text_location)]
        select.set("where", sql_fragments.where(conditions + _conditions(select)))
    return Lookup(select, source.whole.location)


def _conditions(select: exp.Select) -> list[exp.Expr]:
    where = select.args.get("where")
    return [where.this] if where else []


def _correlated(
    lookup: Lookup, keys: Sequence[exp.Column], nullable: bool, others: "OtherTables"
) -> exp.Expr:
    """The subquery, tied to the qualified group keys of the query around it."""
    select = lookup.select
    inner = select.args["from_"].this
    renamed = others.renames.get(table_name(inner.db or others.schema, inner.name), {})
    if any(key.table == inner.alias_or_name for key in keys):
        renamed = {}
        inner.set("alias", exp.TableAlias(this=exp.to_identifier(f"other_{inner.name}")))
    conditions: list[exp.Expr] = []
    for key in keys:
        other = sql_fragments.column(renamed.get(key.name, key.name), lookup.at)
        other.set("table", sql_fragments.identifier(inner.alias_or_name, lookup.at))
        conditions.append((exp.NullSafeEQ if nullable else exp.EQ)(this=key, expression=other))
    if conditions:
        select.set("where", sql_fragments.where(conditions + _conditions(select)))
    return exp.Subquery(this=select)


def renamed_sources(entries: Iterable[ColumnDefinition]) -> dict[str, str]:
    """For each source that is written as one text, the first column that has it."""
    renames: dict[str, str] = {}
    for entry in entries:
        source = entry.fields.values.get("source")
        if source and source.tag == "str":
            renames.setdefault(fold(source.text()), entry.column.name)
    return renames


def uses_identifiers(value: exp.Expr) -> bool:
    return any(column.name == _IDENTIFIERS for column in value.find_all(exp.Column))


def fill_identifiers(
    entry: ColumnDefinition, value: exp.Expr, parts: Sequence[exp.Expr], limits: ExpansionLimits
) -> exp.Expr:
    """Replace `{identifiers}` by the row of these expressions' first arguments."""
    source = entry.fields.values.get("source")
    if not source or source.tag != "str" or "{" not in source.text() or not uses_identifiers(value):
        return value
    if not parts:
        raise fault(
            f"{entry.column.name} uses {_IDENTIFIERS}, but no other column is an identifier",
            source.location,
            'set "identifier: true" on the columns that identify a row',
        )

    fields = [_first_argument(part).copy() for part in parts]
    row = exp.Tuple(expressions=fields) if len(fields) > 1 else exp.Paren(this=fields[0])
    uses = source.text().lower().count(_IDENTIFIERS)
    limits.names.spend(uses * len(fields), source.location)
    limits.text.spend(uses * size(row), source.location)
    return sql_fragments.fill(value, _IDENTIFIERS, row)


def _first_argument(value: exp.Expr) -> exp.Expr:
    """Of the first aggregate: `MIN(dob)` gives `dob`. Anything else stands for itself."""
    calls = (n for n in value.dfs() if isinstance(n, exp.AggFunc) or call_name(n) in AGGREGATES)
    argument = next(calls, None)
    if argument is None:
        return value
    while True:
        listed = isinstance(argument, (exp.Anonymous, exp.Distinct))
        inner = next(iter(argument.expressions), None) if listed else argument.this
        if not isinstance(inner, exp.Expr):
            return value
        if not isinstance(inner, (exp.Order, exp.Distinct)):
            return inner
        argument = inner


@dataclass(slots=True)
class Selection:
    """The parsed parts of a query. `build` puts them together, once."""

    query: exp.Query
    last: exp.Select
    """The SELECT that `from` belongs to. It is all of the query, unless `select` holds a UNION."""
    has_select: bool
    keys: list[exp.Expr]
    nullable: bool
    sources: list[tuple[ColumnDefinition, exp.Expr | Lookup | None]]

    def items(self) -> list[exp.Expr]:
        """What stands in FROM."""
        clauses = [self.last.args.get("from_"), *self.last.args.get("joins", ())]
        return [clause.this for clause in clauses if clause]


def read_selection(
    create: Fields, entries: list[ColumnDefinition], diagnostics: Diagnostics
) -> Selection:
    sources: list[tuple[ColumnDefinition, exp.Expr | Lookup | None]] = []
    for entry in entries:
        if not entry.column.generated and not (entry.describes_only and "select" in create):
            sources.append((entry, exp.Null()))
            with diagnostics.collecting():
                sources[-1] = entry, read_source(entry)
    if "group by" in create and "nullable group by" in create:
        at = create["nullable group by"].location
        raise fault("a table has only one kind of group by", at, "remove one of them")
    written = create.each("group by") + create.each("nullable group by")
    keys = [key for value in written for key in _group_keys(value.sql(), value.text_location)]
    query, last = _skeleton(create)
    if keys and last.args.get("group"):
        raise fault("this table is grouped twice", create.whole.location, "keep one group by")
    if "group by" in create and last.args.get("where"):
        fix = 'use "nullable group by" and test the keys in that WHERE, or filter in a view'
        raise fault('"group by" adds its own WHERE', create["group by"].location, fix)
    return Selection(query, last, "select" in create, keys, "group by" not in create, sources)


def _group_keys(text: str, at: Location) -> list[exp.Expr]:
    keys = sql_fragments.query(f"SELECT {text}", at).selects
    if not keys or any(isinstance(key, (exp.Literal, exp.Alias, exp.Star)) for key in keys):
        raise fault(f'"{text}" is not a group key', at, "name a column, or write an expression")
    return list(keys)


def _skeleton(create: Fields) -> tuple[exp.Query, exp.Select]:
    if "select" not in create:
        select = sql_fragments.select_from(create["from"])
        return select, select
    written = create["select"]
    query = last = sql_fragments.query(f"SELECT {written.sql()}", written.text_location)
    while isinstance(last, exp.SetOperation):
        last = last.expression
    if not isinstance(last, exp.Select) or (last.args.get("from_") and "from" in create):
        fix = 'end it with a select list, which "from" continues'
        raise fault('"from" cannot follow this "select"', written.location, fix)
    if "from" in create:
        for clause, value in sql_fragments.select_from(create["from"]).args.items():
            if value:
                last.set(clause, value)
    return query, last


@dataclass(frozen=True, slots=True)
class OtherTables:
    """What a query needs to know of the other tables."""

    schema: str | None
    tables: Mapping[str, Table]
    renames: Mapping[str, Mapping[str, str]]
    """For each table, the name that it gives to each of its source columns."""
    limits: ExpansionLimits

    def offers(self, item: exp.Expr, column: str) -> bool | None:
        """Whether an item of FROM has this column; None where its columns are not known."""
        table = self.tables.get(table_of(item, self.schema, self.tables) or "")
        if not table or UNKNOWN_COLUMNS in table.by_name:
            return None
        return column in table.by_name

    def lacks(self, selection: Selection, column: str) -> bool:
        return all(self.offers(item, column) is False for item in selection.items())


def table_of(item: exp.Expr, schema: str | None, names: Container[str]) -> str | None:
    """Which of these tables an item of FROM is."""
    if not isinstance(item, exp.Table):
        return None
    name = table_name(item.db or find_on_path(item.name, [schema or ""], names), item.name)
    return name if name in names else None


def inherited_source(
    parent: Table, key: str, selection: Selection, others: OtherTables
) -> exp.Expr | None:
    """The parent's source for its key column, unless the child's FROM has its own such column."""
    query = parent.query
    if not isinstance(query, exp.Select) or not query.args.get("from_"):
        return None
    read = {(item.text("db") or others.schema, item.name) for item in selection.items()}
    origin = query.args["from_"].this
    if (origin.text("db") or others.schema, origin.name) in read or others.lacks(selection, key):
        return next((output.this.copy() for output in query.selects if output.alias == key), None)
    return None


def build(selection: Selection, is_stored: bool, others: OtherTables) -> tuple[str, ...]:
    """Complete the query, and return the primary key that its `group by` implies."""
    keys = [_group_key(key, selection, others) for key in selection.keys]
    values: list[tuple[ColumnDefinition, exp.Expr]] = []
    for entry, source in selection.sources:
        if isinstance(source, Lookup):
            outer = [_qualified(key, selection, others, source.at) for key in keys]
            source = _correlated(source, outer, selection.nullable, others)
        elif source is None and _is_selected(entry, selection, is_stored, others):
            source = sql_fragments.column(entry.column.name, entry.column.location)
        if source:
            values.append((entry, source))
    marked = (value for entry, value in values if entry.fields.flag("identifier"))
    identifiers = [value for value in marked if not uses_identifiers(value)]
    for entry, value in values:
        value = fill_identifiers(entry, value, identifiers, others.limits)
        output = sql_fragments.output(value, entry.column.name, entry.column.location)
        selection.last.append("expressions", output)
    if keys:
        selection.last.set("group", exp.Group(expressions=keys))
    if selection.nullable or not keys:
        return ()
    selection.last.set("where", _null_filter(keys))
    return _key_outputs(keys, selection.last) if selection.query is selection.last else ()


def _is_selected(
    entry: ColumnDefinition, selection: Selection, is_stored: bool, others: OtherTables
) -> bool:
    """Whether a column without a source is added to the select list under its own name."""
    name = entry.column.name
    if not selection.has_select:
        return not (is_stored and entry.column.default and others.lacks(selection, name))
    # After a `select`, a stored table's further columns hold their default.
    outputs = selection.query.selects
    return not is_stored and not any(o.is_star or o.output_name == name for o in outputs)


def _group_key(key: exp.Expr, selection: Selection, others: OtherTables) -> exp.Expr:
    """As in SQL, a name that FROM lacks may be that of an output."""
    if not isinstance(key, exp.Column) or key.table or not others.lacks(selection, key.name):
        return key
    outputs = {entry.column.name: source for entry, source in selection.sources}
    outputs |= {output.alias: output.this for output in selection.last.selects if output.alias}
    output = outputs.get(key.name)
    return output.copy() if isinstance(output, exp.Expr) else key


def _qualified(
    key: exp.Expr, selection: Selection, others: OtherTables, at: Location
) -> exp.Column:
    if not isinstance(key, exp.Column):
        fix = "compute the key in a view, or write this subquery as SQL"
        raise fault("a subquery can be correlated only on group keys that are columns", at, fix)
    key = key.copy()
    items = selection.items()
    if items and not key.table:
        item = next((item for item in items if others.offers(item, key.name)), items[0])
        key.set("table", sql_fragments.identifier(item.alias_or_name, at))
    return key


def _null_filter(keys: list[exp.Expr]) -> exp.Where:
    operands = (
        key.copy() if isinstance(key, exp.Column) else exp.Paren(this=key.copy()) for key in keys
    )
    where = sql_fragments.where(map(is_set, operands))
    where.meta[NULL_KEY_FILTER] = True
    return where


def _key_outputs(keys: list[exp.Expr], select: exp.Select) -> tuple[str, ...]:
    """The names under which the keys are selected; none, if one of them is left out."""
    names = []
    for key in keys:
        same = (o for o in select.selects if _is_same(o.unalias().unnest(), key.unnest()))
        names.append(next((output.output_name for output in same), ""))
    return tuple(dict.fromkeys(names)) if all(names) else ()


def _is_same(one: exp.Expr, other: exp.Expr) -> bool:
    if isinstance(one, exp.Column) and isinstance(other, exp.Column):
        return one.name == other.name and len({one.table, other.table} - {""}) < 2
    return type(one) is type(other) and one == other
