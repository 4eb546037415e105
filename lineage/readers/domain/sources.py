"""What the `source` of a column means in a table that is made by one SELECT."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from lineage.model import Location, fault, table_name
from lineage.readers.domain import fragments
from lineage.readers.domain.columns import Entry
from lineage.readers.domain.fields import Fields
from lineage.readers.domain.limits import Repetitions
from lineage.readers.shapes import fold
from lineage.sql.builtins import AGGREGATES
from lineage.sql.names import call_name
from lineage.sql.trees import size

_IDENTIFIERS = "{identifiers}"


@dataclass(frozen=True, slots=True)
class Lookup:
    """A `{select, from, where}` source, before it is correlated."""

    select: exp.Select
    at: Location


def read_source(entry: Entry) -> exp.Expr | Lookup | None:
    """None for a column that names no source."""
    if "source" not in entry.fields or entry.describes_only:
        return None
    written = entry.fields["source"]
    if written.tag == "seq":
        fix = 'make "from" a list, or write one SQL expression'
        raise fault("a list of candidates needs a federation", written.location, fix)
    if not entry.source:
        slot = _IDENTIFIERS if "{" in written.text() else ""
        return fragments.expression(written.sql(), written.text_location, slot)
    if any(key in entry.source for key in ("select", "from", "where")):
        return _lookup(entry.source)
    if entry.source.read("type", "column") != "column":
        fix = 'write an SQL expression, or remove "create" from the table'
        raise fault("this source needs a table that is loaded from files", written.location, fix)
    name = entry.source["column" if "column" in entry.source else "name"]
    return fragments.column(fold(name.text()), name.location)


def _lookup(source: Fields) -> Lookup:
    select = fragments.select_from(source["from"])
    value = fragments.query(f"SELECT {source['select'].sql()}", source["select"].text_location)
    if not isinstance(value, exp.Select) or len(value.selects) != 1 or value.args.get("from_"):
        fix = 'write one expression, and its table under "from"'
        raise fault("a subquery selects one value", source["select"].location, fix)
    select.set("expressions", value.selects)
    select.set("distinct", value.args.get("distinct"))
    if "where" in source:
        where = source["where"]
        conditions = [fragments.expression(where.sql(), where.text_location)]
        select.set("where", fragments.where(conditions + _conditions(select)))
    return Lookup(select, source.whole.location)


def _conditions(select: exp.Select) -> list[exp.Expr]:
    where = select.args.get("where")
    return [where.this] if where else []


def correlate(
    lookup: Lookup,
    keys: Sequence[exp.Column],
    nullable: bool,
    schema: str | None,
    renames: Mapping[str, Mapping[str, str]],
) -> exp.Expr:
    """The subquery, tied to the qualified group keys of the query around it.

    `renames` holds, for each table, the name that it gives to each of its source columns.
    """
    select = lookup.select
    inner = select.args["from_"].this
    renamed = renames.get(table_name(inner.db or schema, inner.name), {})
    if any(key.table == inner.alias_or_name for key in keys):
        renamed = {}
        inner.set("alias", exp.TableAlias(this=exp.to_identifier(f"other_{inner.name}")))
    conditions: list[exp.Expr] = []
    for key in keys:
        other = fragments.column(renamed.get(key.name, key.name), lookup.at)
        other.set("table", fragments.identifier(inner.alias_or_name, lookup.at))
        conditions.append((exp.NullSafeEQ if nullable else exp.EQ)(this=key, expression=other))
    if conditions:
        select.set("where", fragments.where(conditions + _conditions(select)))
    return exp.Subquery(this=select)


def renamed_sources(entries: Iterable[Entry]) -> dict[str, str]:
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
    entry: Entry, value: exp.Expr, parts: Sequence[exp.Expr], repetitions: Repetitions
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
    repetitions.names.spend(uses * len(fields), source.location)
    repetitions.text.spend(uses * size(row), source.location)
    return fragments.fill(value, _IDENTIFIERS, row)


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
