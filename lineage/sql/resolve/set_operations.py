"""UNION, INTERSECT and EXCEPT."""

from sqlglot import exp

from lineage.model import EdgeKind
from lineage.sql.coercion import common_type
from lineage.sql.resolve.relation import Field, Relation, Rules, add_rule, either, merge_rules
from lineage.sql.resolve.scope import Scope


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
