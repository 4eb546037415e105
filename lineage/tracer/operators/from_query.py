"""Planning any query: its CTEs, set operations and parentheses."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import DataType
from lineage.sql import trees
from lineage.sql.annotations import set_type, type_of
from lineage.sql.types import to_sqlglot
from lineage.sql.types.coercion import common_type, settled
from lineage.tracer.operators.base import Definition
from lineage.tracer.operators.column_variables import Stability, Variable, variables
from lineage.tracer.operators.from_joins import generated, output_names
from lineage.tracer.operators.from_select import limited, plan_select
from lineage.tracer.operators.kinds import Branch, Combine, Group, Projection
from lineage.tracer.operators.query_scope import Cte, Planned, Scope, Unplannable


def plan_query(query: exp.Expr, scope: Scope) -> Planned:
    """Takes an explicit tree apart. Raises Unplannable."""
    if clause := query.args.get("with_"):
        scope = _with_ctes(clause.pop(), scope)
    if isinstance(query, exp.Select):
        return plan_select(query, scope)
    if isinstance(query, exp.SetOperation):
        planned = _set_operation(query, scope)
    elif isinstance(query, exp.Subquery):
        planned = plan_query(query.this, scope)
    elif isinstance(query, exp.Values):
        planned = _values(query, scope)
    else:
        raise Unplannable(f"uses {query.key.upper()}")
    for key in query.args["order"].expressions if query.args.get("order") else []:
        if not key.this.is_int:
            raise Unplannable("orders a set operation by an expression")
        key.set("this", planned.outputs[int(key.this.name) - 1].node())
    return limited(planned, query, scope)


def _values(values: exp.Values, scope: Scope) -> Planned:
    columns = zip(*(row.expressions for row in values.expressions), strict=True)
    types = {f"column{at}": common_type(map(type_of, cells)) for at, cells in enumerate(columns, 1)}
    names = list(map(trees.identifier, types))
    values.set("alias", exp.TableAlias(this=trees.identifier("lineage_values"), columns=names))
    rows, named = generated(values, values, types, scope)
    return Planned(rows, tuple(named.values()))


def _with_ctes(clause: exp.With, scope: Scope) -> Scope:
    if clause.args.get("search") or clause.args.get("cycle"):
        raise Unplannable("has a recursive CTE with SEARCH or CYCLE")
    names = [node.alias for node in clause.expressions]
    for at, node in enumerate(clause.expressions):
        read = {table.name for table in node.this.find_all(exp.Table) if not table.db}
        if read.intersection(names[at + 1 :]):
            raise Unplannable("has a CTE that reads a later one")
        columns = node.alias_column_names or output_names(node.this)
        outer = (cte.definition.free for name, cte in scope.ctes.items() if name in read)
        free = frozenset(variables([node.this]).union(*outer))
        definition = Definition({}, is_recursive=node.alias in read, free=free)
        if definition.is_recursive:
            types = _first_types(node.this)
            definition.outputs = {n: Variable(t) for n, t in zip(columns, types, strict=True)}
        scope = replace(scope, ctes={**scope.ctes, node.alias: Cte(node, definition)})
        planned = plan_query(node.this.copy(), scope)
        is_volatile = any(one.stability == Stability.VOLATILE for one in planned.outputs)
        if definition.is_recursive and (planned.rows.loose or is_volatile):
            raise Unplannable("repeats something that changes each time it is computed")
        definition.loose = planned.rows.loose
        definition.outputs = dict(zip(columns, planned.outputs, strict=True))
        definition.rows, definition.rank = planned.rows, scope.next_rank()
    return scope


def _first_types(query: exp.Expr) -> list[DataType | None]:
    while isinstance(query, (exp.SetOperation, exp.Subquery)):
        query = query.this
    return [settled(type_of(output.unalias())) for output in query.expressions]


def _set_operation(root: exp.SetOperation, scope: Scope) -> Planned:
    """A run of UNIONs becomes one operator, however many branches it has."""
    chain = [root]
    while _continues(chain[-1].this, chain[-1]):
        chain.append(chain[-1].this)
    if any(operation.args.get("by_name") for operation in chain):
        raise Unplannable("unites its branches by name")
    queries = [chain[-1].this, *(operation.expression for operation in reversed(chain))]
    branches = [plan_query(query, scope).branch for query in queries]
    columns = list(zip(*(branch.outputs for branch in branches), strict=True))
    outputs = tuple(
        Variable(settled(common_type(v.type for v in column)), max(v.stability for v in column))
        for column in columns
    )
    typed = tuple(_typed(branch, outputs) for branch in branches)
    distinct = bool(root.args.get("distinct"))
    if isinstance(root, exp.Union):
        rows = Combine(exp.Union, False, typed, outputs)
        return Planned(Group(rows, outputs) if distinct else rows, outputs)
    if any(branch.rows.loose for branch in typed) or any(v.stability for v in outputs):
        raise Unplannable("compares rows that change each time they are computed")
    return Planned(Combine(type(root), distinct, typed, outputs), outputs)


def _continues(left: exp.Expr, operation: exp.SetOperation) -> bool:
    if not (isinstance(left, exp.Union) and isinstance(operation, exp.Union)):
        return False
    has_clauses = any(left.args.get(key) for key in ("with_", "order", "limit", "offset"))
    return not has_clauses and left.args.get("distinct") == operation.args.get("distinct")


def _typed(branch: Branch, outputs: tuple[Variable, ...]) -> Branch:
    """The branch with its columns in the types of the whole."""
    casts, converted = {}, []
    for own, whole in zip(branch.outputs, outputs, strict=True):
        if whole.type and own.type != whole.type:
            cast = exp.Cast(this=own.node(), to=to_sqlglot(whole.type))
            own = Variable(whole.type, own.stability)
            casts[own] = set_type(cast, whole.type)
        converted.append(own)
    return Branch(Projection(branch.rows, casts) if casts else branch.rows, tuple(converted))
