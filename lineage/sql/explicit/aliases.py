"""Naming the CTEs and FROM items of a tree so that none hides another."""

from collections import defaultdict

from sqlglot import exp

from lineage.sql.names import identifier
from lineage.sql.resolve.relation import Field, unused_name
from lineage.sql.resolve.scope import Bindings, Source


class Aliases:
    """Writes the names into the tree, and tells what each column is now called."""

    def __init__(self, root: exp.Expr, bindings: Bindings) -> None:
        sources = bindings.sources.values()
        self._aliases: dict[int, str] = {}
        self._listed: dict[int, list[str]] = {}
        placed = [
            (_enclosing(source.node), source, source.node) for source in sources if source.node
        ]
        stored = {node.name.lower() for _, source, node in placed if source.table}
        for cte in list(root.find_all(exp.CTE)):
            name = identifier(unused_name(cte.alias, stored))
            columns = list(map(identifier, bindings.cte_columns.get(id(cte), ())))
            cte.set("alias", exp.TableAlias(this=name, columns=columns or None))
        in_select: dict[int, set[str]] = defaultdict(set)
        for selects, source, node in sorted(placed, key=lambda entry: len(entry[0])):
            if source.joined is not None:
                node.set("alias", None)
                continue
            visible = set().union(*(in_select[select] for select in selects))
            alias = self._aliases[id(node)] = unused_name(source.alias or "subquery", visible)
            in_select[selects[0]].add(alias.lower())
            self._write(source, node, alias)

    def column(self, source: Source, field: Field) -> exp.Expr:
        name = field.stored_as or field.name
        if source.node is None:
            is_parameter = name.startswith("$")
            if is_parameter:
                return exp.Parameter(this=exp.Literal.number(name[1:]))
            return exp.Column(this=identifier(name))
        if listed := self._listed.get(id(source.node)):
            name = listed[source.relation.fields.index(field)]
        table = identifier(self._aliases[id(source.node)])
        return exp.Column(this=exp.Star() if field.is_open else identifier(name), table=table)

    def _write(self, source: Source, node: exp.Expr, alias: str) -> None:
        columns = node.args["alias"].columns if node.args.get("alias") else []
        if source.cte:
            node.set("this", identifier(source.cte.alias))
        elif source.table and node.text("db") == "public":
            node.set("db", None)
        fields = source.relation.fields
        if source.table or source.cte or _holds_query(node):
            columns = []
        elif not any(one.is_open for one in fields):
            # Engines name the columns of VALUES and of functions in their own ways.
            taken: set[str] = set()
            names = self._listed[id(node)] = [unused_name(one.name, taken) for one in fields]
            if any(isinstance(column, exp.ColumnDef) for column in columns):
                names[:] = [one.name for one in fields]  # they are also the keys to be read
            else:
                columns = [identifier(name) for name in names]
            call = node.this if isinstance(node, exp.Lateral) else node
            if isinstance(call, exp.Unnest) and call.args.get("offset"):
                call.set("offset", columns.pop())
        node.set("alias", exp.TableAlias(this=identifier(alias), columns=columns or None))


def _holds_query(node: exp.Expr) -> bool:
    while isinstance(node, (exp.Lateral, exp.Subquery)):
        node = node.this
    return isinstance(node, exp.Query)


def _enclosing(node: exp.Expr) -> list[int]:
    """The SELECTs around a node, nearest first."""
    selects = []
    while select := node.parent_select:
        selects.append(id(select))
        node = select
    return selects
