"""WITH, and recursion to a fixed point."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Derivation, EdgeKind
from lineage.sql.names import may_recur
from lineage.sql.resolve.relation import Field, Relation, add_rule, distinct, unused_name, used_as
from lineage.sql.resolve.scope import Scope
from lineage.sql.resolve.sources import renamed, with_settled_types


def with_ctes(clause: exp.With, outer: Scope) -> Scope:
    """The scope in which the query after WITH is resolved."""
    scope = outer.inner()
    key = str if outer.context.exact else str.lower
    ctes = {key(node.alias): (node, _Cte(node, scope)) for node in clause.expressions}
    if clause.recursive:
        dialect = outer.context.dialect
        scope.ctes.update({name: cte for name, cte in ctes.items() if may_recur(cte[0], dialect)})
    for name, (node, resolved) in ctes.items():
        resolved()
        scope.ctes[name] = node, resolved
    return scope


class _Cte:
    """Resolved once, however often it is read."""

    def __init__(self, node: exp.CTE, scope: Scope) -> None:
        self.node = node
        self.scope = scope
        self.relation: Relation | None = None
        self.is_started = False
        self.reads_itself = False

    def __call__(self) -> Relation:
        if self.relation is None and self.is_started:
            self.reads_itself = True
            self.relation = self._first_rows()
        elif self.relation is None:
            self.is_started = True
            result, size = self._round(self.node.this, self.scope), -1
            while self.reads_itself and size < (size := _size(result)):
                self.relation = result
                result = self._round(self.node.this, self.scope)
            self.relation = result
        return self.relation

    def _first_rows(self) -> Relation:
        """Recursion starts from the branch before UNION."""
        body = self.node.this.unnest()
        self.relation = Relation([Field(UNKNOWN_COLUMNS)])
        if not isinstance(body, exp.Union):
            message = f'has a CTE "{self.node.alias}" that reads itself without a UNION'
            self.scope.context.error(self.node, message, "rename it, or give the table's schema")
            return self.relation
        scope = with_ctes(body.args["with_"], self.scope) if body.args.get("with_") else self.scope
        return self._round(body.this, scope)

    def _round(self, query: exp.Expr, scope: Scope) -> Relation:
        body = scope.context.resolve_query(query, scope)
        relation = renamed(with_settled_types(body), self.node.alias_column_names, self.node, scope)
        clauses = _search_and_cycle(self.node)
        if (bindings := self.scope.context.bindings) and self.node.alias_column_names:
            taken: set[str] = set()
            fields = [
                replace(one, stored_as=one.name if clauses else unused_name(one.name, taken))
                for one in relation.fields
            ]
            relation = replace(relation, fields=fields)
            bindings.cte_columns[id(self.node)] = [f.stored_as for f in fields if not f.is_open]
        return _with_added_columns(relation, clauses) if clauses else relation


def _size(relation: Relation) -> int:
    column_reads = sum(len(one.reads) + len(one.functions) for one in relation.fields)
    return column_reads + len(set(relation.row_reads())) + len(relation.tables)


def _search_and_cycle(cte: exp.CTE) -> list[exp.Expr]:
    """Token repairs have made the CTE that has these clauses the last of its WITH."""
    if cte.parent is None or cte is not cte.parent.expressions[-1]:
        return []
    return [clause for key in ("search", "cycle") if (clause := cte.parent.args.get(key))]


def _with_added_columns(relation: Relation, clauses: list[exp.Expr]) -> Relation:
    """Add the columns that SEARCH ... SET and CYCLE ... SET ... USING define."""
    result = replace(relation, fields=list(relation.fields), rules=dict(relation.rules))
    for clause in clauses:
        names = clause.meta_get("columns") or [clause.this.name]
        keys = [one for one in relation.fields if one.name in names]
        reads = distinct(r for one in keys for r in used_as(EdgeKind.TRANSFORMATION, one.reads))
        for added in filter(None, (clause.expression, clause.args.get("using"))):
            ways = (Derivation(clause, reads),)
            result.fields.append(Field(added.name, None, reads, ways, hidden=True))
        if clause.args.get("using"):
            add_rule(result.rules, clause, "CYCLE", [clause.this], EdgeKind.FILTER, keys)
    return result
