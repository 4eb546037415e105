"""Any query: WITH and its recursion, a set operation, VALUES, or one of them in parentheses."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Derivation, Diagnostics, EdgeKind, Function, Table
from lineage.model.table import HIDDEN_OUTPUTS
from lineage.sql.names import may_recur, name_key
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.from_clause import renamed, with_settled_types
from lineage.sql.resolve.relation import (
    Catalog,
    Field,
    Relation,
    Rules,
    add_rule,
    distinct,
    either,
    merge_rules,
    unused_name,
    used_as,
)
from lineage.sql.resolve.scope import Bindings, Context, Scope, Slot, Source
from lineage.sql.resolve.select_clauses import add_order_and_limit, resolve_select
from lineage.sql.types.coercion import common_type


def context_of(
    owner: Table | Function,
    catalog: Catalog,
    diagnostics: Diagnostics,
    bindings: Bindings | None = None,
) -> Context:
    return Context(
        catalog,
        owner.name,
        owner.location,
        owner.dialect,
        owner.search_path,
        diagnostics,
        resolve_query,
        bindings,
    )


def resolve_query(query: exp.Expr, scope: Scope) -> Relation:
    """Faults go to the context's diagnostics, and resolution goes on.

    Raises RecursionError where the work would grow exponentially.
    """
    scope.context.count(query)
    if clause := query.args.get("with_"):
        scope = with_ctes(clause, scope)
    if isinstance(query, exp.Select):
        return resolve_select(query, scope)
    if isinstance(query, exp.SetOperation):
        relation = resolve_set_operation(query, scope)
        if hidden := query.meta_get(HIDDEN_OUTPUTS):
            fields = [replace(one, hidden=one.name in hidden) for one in relation.fields]
            relation = replace(relation, fields=fields)
    elif isinstance(query, exp.Values):
        relation = _values(query, scope)
    elif isinstance(query, exp.Subquery):
        relation = resolve_query(query.this, scope)
    else:
        message = f"uses {query.key.upper()} as a query, which we cannot follow"
        scope.context.error(query, message, "write it as a SELECT")
        return Relation([Field(UNKNOWN_COLUMNS)])
    if any(query.args.get(key) for key in ("order", "limit", "offset")):
        relation = replace(relation, rules=dict(relation.rules))
        outputs = [Slot(one) for one in relation.fields]
        add_order_and_limit(relation, query, outputs, scope.inner([Source("", relation)]))
    return relation


def _values(values: exp.Values, scope: Scope) -> Relation:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in values.expressions]
    if len({len(row) for row in rows}) > 1:
        scope.context.error(values, "has VALUES rows of different lengths", "make them equal")
    fields = []
    for number, column in enumerate(zip(*rows, strict=False)):
        cells = [value_of(cell, scope) for cell in column]
        merged = either(cells, common_type(one.type for one in cells))
        prefix, first = scope.context.traits.values_columns
        fields.append(replace(merged, name=f"{prefix}{first + number}", stored_as=""))
    return Relation(fields)


def with_ctes(clause: exp.With, outer: Scope) -> Scope:
    """The scope in which the query after WITH is resolved."""
    scope = outer.inner()
    dialect = outer.context.dialect
    ctes = {name_key(node.alias, dialect): (node, _Cte(node, scope)) for node in clause.expressions}
    if clause.recursive:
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
    values = [part for one in relation.fields for part in (one, *one.members)]
    column_reads = sum(len(one.reads) + len(one.functions) for one in values)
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


def resolve_set_operation(root: exp.SetOperation, scope: Scope) -> Relation:
    """Goes along the left edge in a loop: a thousand branches are a tree a thousand deep."""
    chain = [root]
    while isinstance(left := chain[-1].this, exp.SetOperation) and not _has_own_clauses(left):
        chain.append(left)
    first = scope.context.resolve_query(chain[-1].this, scope)
    columns = [[one] for one in first.fields]
    rules: Rules = dict(first.rules)
    tables = dict.fromkeys(first.tables)
    for operation in reversed(chain):
        right = scope.context.resolve_query(operation.expression, scope)
        merge_rules(rules, right.rules)
        keyword = operation.key.upper()
        aligned = _aligned(operation, columns, right.fields, scope)
        if isinstance(operation, exp.Union):
            tables.update(dict.fromkeys(right.tables))
            for column, fields in zip(columns, aligned, strict=True):
                column += fields
            if operation.args.get("distinct") and not _is_followed_by_union(operation, root):
                compared = [one for column in columns for one in column]
                add_rule(rules, operation, keyword, [], EdgeKind.GROUP_BY, compared)
        else:
            compared = [one for column in columns for one in column] + right.fields
            reads = [read for one in compared for read in one.reads]
            compared.append(Field(reads=right.unnamed_tables(reads, EdgeKind.FILTER)))
            add_rule(rules, operation, keyword, [], EdgeKind.FILTER, compared)
    fields = [either(column, common_type(one.type for one in column)) for column in columns]
    return Relation(fields, rules, tuple(tables))


def _has_own_clauses(operation: exp.SetOperation) -> bool:
    return any(operation.args.get(key) for key in ("with_", "order", "limit", "offset"))


def _is_followed_by_union(operation: exp.SetOperation, root: exp.SetOperation) -> bool:
    """Then the later UNION compares all that this one does."""
    later = None if operation is root else operation.parent
    return isinstance(later, exp.Union) and bool(later.args.get("distinct"))


def _aligned(
    operation: exp.SetOperation, columns: list[list[Field]], right: list[Field], scope: Scope
) -> list[list[Field]]:
    """For each column so far, the fields of the right side that may stand under it."""
    left = [column[0] for column in columns]
    if operation.args.get("by_name"):
        known, given = ({one.name.lower() for one in side} for side in (left, right))
        if operation.side != "LEFT" and operation.kind != "INNER":
            columns += [[one] for one in right if one.name.lower() not in known]
        if operation.kind == "INNER":
            columns[:] = [column for column in columns if column[0].name.lower() in given]
        return [_by_name(column[0].name, right) for column in columns]
    opens = [at for side in (left, right) for at, one in enumerate(side) if one.is_open]
    if opens:
        # Past an unknown table's star, positions are not known.
        if [one.is_open for one in left] == [one.is_open for one in right] and len(opens) == 2:
            # The two stars are equally wide, but may list their columns in another order.
            return [[one.doubted() if one.is_open else one] for one in right]
        sure = min(*opens, len(left), len(right))
        rest = [one.doubted() for one in right[sure:]]
        return [[one] for one in right[:sure]] + [rest] * (len(left) - sure)
    if len(left) != len(right):
        scope.context.error(
            operation.expression,
            f"has {len(left)} columns before {operation.key.upper()} and {len(right)} after it",
            "give both sides the same columns, in the same order",
        )
    return [right[at : at + 1] for at in range(len(left))]


def _by_name(name: str, fields: list[Field]) -> list[Field]:
    found = [one for one in fields if one.name.lower() == name.lower()]
    return found or [one.column(name).doubted() for one in fields if one.is_open]


def output_names(table: Table, catalog: Catalog) -> list[str]:
    """Faults are left for linking to report."""
    assert table.query is not None
    scope = Scope(context_of(table, catalog, Diagnostics()))
    return [one.name for one in resolve_query(table.query, scope).fields]
