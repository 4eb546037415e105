"""The rows of an INSERT, complete with types, defaults, serial numbers and generated columns."""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from sqlglot import exp

from lineage.model import Column, DataType, Table
from lineage.model.loading import FILE, RECORD
from lineage.readers.sql.combine_inserts import is_default, values_of
from lineage.readers.sql.running.row_edits import POSITION, stored_as, with_generated
from lineage.sql import trees
from lineage.sql.calls import returns_rows
from lineage.sql.names import call_name, name_of

NextValue = Callable[[exp.Expr, exp.Expr | None], exp.Expr]
"""What a call of `nextval` gives: in the row at this position, or without one, when called once."""
_GIVEN = "given"


def numbered_calls(tree: exp.Expr) -> list[exp.Anonymous]:
    return [call for call in tree.find_all(exp.Anonymous) if call_name(call) == "nextval"]


def default_of(column: Column) -> exp.Expr:
    return column.default.copy() if column.default else exp.null()


class NewRows:
    """Takes over a query, whose outputs fill the columns `names` and have the `types`."""

    def __init__(
        self,
        query: exp.Query,
        names: Sequence[str],
        types: Sequence[DataType | None],
        tables: Mapping[str, Table],
    ) -> None:
        self._query, self._names, self._tables = query, names, tables
        self._types = dict(zip(names, types, strict=False))
        self.listed = _listed_rows(query)
        self.is_ordered = True
        """False if the engine may give the rows in any order."""

    def complete(
        self, columns: Sequence[Column], next_value: NextValue, has_position: bool
    ) -> exp.Select:
        plain = [column for column in columns if not column.generated]
        if self.listed:
            rows = [self._row(cells, plain, next_value) for cells in self.listed]
            for position, row in enumerate(rows if has_position else (), 1):
                row[POSITION] = trees.literal(position)
            query = _listed(rows)
        else:
            query = self._selected(plain, next_value, has_position)
        if len(plain) == len(columns):
            return query
        names = [*(column.name for column in columns), *[POSITION] * has_position]
        row = trees.columns(names, "typed") | dict(with_generated({}, columns, "typed"))
        return trees.select(row, trees.aliased(query, "typed"))

    def _row(
        self, cells: Sequence[exp.Expr], columns: Sequence[Column], next_value: NextValue
    ) -> dict[str, exp.Expr]:
        given = {
            n: cell for n, cell in zip(self._names, cells, strict=True) if not is_default(cell)
        }
        values = ((c, given.get(c.name) or default_of(c)) for c in columns)
        return {c.name: _numbered(stored_as(value, c), next_value, None) for c, value in values}

    def _selected(
        self, columns: Sequence[Column], next_value: NextValue, has_position: bool
    ) -> exp.Select:
        query, by_name = self._query, {column.name: column for column in columns}
        row = {name: stored_as(default_of(column), column) for name, column in by_name.items()}
        outputs = query.selects if isinstance(query, exp.Select) else []
        listed = dict(zip(self._names, takewhile(_is_one, outputs), strict=False))
        listed |= zip(self._names[::-1], takewhile(_is_one, outputs[::-1]), strict=False)
        for name in self._names:
            value = listed.get(name, exp.null()).unalias().unnest()
            if is_default(value) or call_name(value) == "nextval":
                row |= {} if is_default(value) else {name: stored_as(value.copy(), by_name[name])}
                value.replace(exp.null())
            elif name in by_name:
                row[name] = stored_as(
                    trees.column(name, _GIVEN), by_name[name], self._types.get(name)
                )
        if has_position or any(map(numbered_calls, row.values())):
            position = trees.over(exp.RowNumber(), [], self._order())
            row = {name: _numbered(value, next_value, position) for name, value in row.items()}
            row |= {POSITION: position} if has_position else {}
        names = list(map(trees.identifier, self._names))
        alias = exp.TableAlias(this=trees.identifier(_GIVEN), columns=names)
        return trees.select(row, exp.Subquery(this=query, alias=alias))

    def _order(self) -> list[exp.Expr]:
        """By ORDER BY, and then by line. Rows that have no order are taken by their values."""
        query = self._query.unnest()
        assert isinstance(query, exp.Query)
        outputs, keys = query.named_selects, list[exp.Expr]()

        def added(value: exp.Expr) -> exp.Expr:
            name = f"lineage_key_{len(keys)}"
            query.append("expressions", value.as_(name))
            return trees.column(name, _GIVEN)

        for key in query.args["order"].expressions if query.args.get("order") else ():
            value, own = key.this, key.copy()
            if value.is_int:
                own.set("this", trees.column(self._names[int(value.name) - 1], _GIVEN))
            elif isinstance(value, exp.Column) and not value.table and value.name in outputs:
                at = outputs.index(value.name) - len(outputs) * (
                    "*" in outputs[: outputs.index(value.name)]
                )
                own.set("this", trees.column(self._names[at], _GIVEN))
            else:
                own.set("this", added(value))
            keys.append(own)
        merges = any(query.args.get(key) for key in ("distinct", "group", "joins"))
        source = query.args["from_"].this if query.args.get("from_") else None
        table = self._tables.get(name_of(source)) if isinstance(source, exp.Table) else None
        if table and RECORD in table.by_name and not merges and not query.find(exp.AggFunc):
            for name in (FILE, RECORD):
                keys.append(exp.Ordered(this=added(trees.column(name))))
        self.is_ordered = bool(query.args.get("order")) or not merges
        sortable = (name for name in self._names if str(self._types.get(name)) != "json")
        return [*keys, *(exp.Ordered(this=trees.column(n, _GIVEN)) for n in sortable if merges)]


def _is_one(output: exp.Expr) -> bool:
    return not output.is_star


def _listed_rows(query: exp.Query) -> list[list[exp.Expr]] | None:
    """The rows of VALUES, or the one of DEFAULT VALUES or of a SELECT without FROM."""
    if values := values_of(query):
        return [row.expressions for row in values.expressions]
    has_clauses = any(value for key, value in query.args.items() if key != "expressions")
    if has_clauses or any(map(returns_rows, query.find_all(exp.Func))):
        return None
    return [[output.unalias() for output in query.selects]]


def _numbered(value: exp.Expr, next_value: NextValue, position: exp.Expr | None) -> exp.Expr:
    holder = exp.Paren(this=value)
    for call in numbered_calls(holder):
        call.replace(next_value(call, position and position.copy()))
    result: exp.Expr = holder.this
    return result


def _listed(rows: list[dict[str, exp.Expr]]) -> exp.Select:
    if len(rows) == 1:
        return trees.select(rows[0])
    alias = exp.TableAlias(this=trees.identifier(_GIVEN), columns=[*map(trees.identifier, rows[0])])
    tuples = [exp.Tuple(expressions=list(row.values())) for row in rows]
    return trees.select(trees.columns(rows[0], _GIVEN), exp.Values(expressions=tuples, alias=alias))
