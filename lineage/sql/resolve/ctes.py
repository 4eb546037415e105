"""WITH, and recursion to a fixed point."""

from dataclasses import replace
from itertools import chain, repeat

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, DataType, Derivation, EdgeKind
from lineage.sql.names import may_recur
from lineage.sql.resolve.relation import Field, Relation, add_rule, distinct, unused_name, used_as
from lineage.sql.resolve.scope import Scope
from lineage.sql.resolve.sources import renamed, with_settled_types
from lineage.sql.types import settled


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
        self.was_read = False

    def __call__(self) -> Relation:
        if self.relation is None:
            return self._resolve()
        self.was_read = True
        return self.relation

    def _resolve(self) -> Relation:
        self.relation = Relation([Field(UNKNOWN_COLUMNS)])
        result = self._round()
        if self.was_read:
            # It reads itself. The first round only told us its columns; start again from nothing.
            types = chain(self._first_types(), repeat(None))
            result = Relation(
                [Field(f.name, next(types), stored_as=f.stored_as) for f in result.fields]
            )
            size = -1
            while size < (size := _size(result)):
                self.relation = result
                result = self._round()
        self.relation = result
        return result

    def _first_types(self) -> list[DataType | None]:
        """The types of the branch before UNION, which are those of the whole."""
        body = self.node.this.unnest()
        if not isinstance(body, exp.SetOperation):
            return []
        scope = with_ctes(body.args["with_"], self.scope) if body.args.get("with_") else self.scope
        return [settled(one.type) for one in scope.context.resolve_query(body.this, scope).fields]

    def _round(self) -> Relation:
        body = self.scope.context.resolve_query(self.node.this, self.scope)
        relation = renamed(
            with_settled_types(body), self.node.alias_column_names, self.node, self.scope
        )
        if (bindings := self.scope.context.bindings) and self.node.alias_column_names:
            taken: set[str] = set()
            fields = [
                replace(one, stored_as=unused_name(one.name, taken)) for one in relation.fields
            ]
            relation = replace(relation, fields=fields)
            bindings.cte_columns[id(self.node)] = [f.stored_as for f in fields if not f.is_open]
        return _with_search_and_cycle(relation, self.node) if self.was_read else relation


def _size(relation: Relation) -> int:
    column_reads = sum(len(one.reads) + len(one.functions) for one in relation.fields)
    return column_reads + len(set(relation.row_reads())) + len(relation.tables)


def _with_search_and_cycle(relation: Relation, cte: exp.CTE) -> Relation:
    """Add the columns that SEARCH ... SET and CYCLE ... SET ... USING define."""
    assert cte.parent is not None
    if cte is not cte.parent.expressions[-1]:  # token repairs have made their CTE the last
        return relation
    clauses = [cte.parent.args.get(key) for key in ("search", "cycle")]
    result = replace(relation, fields=list(relation.fields), rules=dict(relation.rules))
    for clause in filter(None, clauses):
        names = clause.meta_get("columns") or [clause.this.name]
        keys = [one for one in relation.fields if one.name in names]
        reads = distinct(r for one in keys for r in used_as(EdgeKind.TRANSFORMATION, one.reads))
        for added in filter(None, (clause.expression, clause.args.get("using"))):
            result.fields.append(Field(added.name, None, reads, (Derivation(clause, reads),)))
        if clause.args.get("using"):
            add_rule(result.rules, clause, "CYCLE", [clause.this], EdgeKind.FILTER, keys)
    return result
