"""One SELECT: its outputs, and the clauses that decide its rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from sqlglot import exp

from lineage.model import Derivation, EdgeKind
from lineage.model.datatype import INTEGER
from lineage.sql.calls import ROW_MAKERS, returns_rows
from lineage.sql.names import call_name
from lineage.sql.resolve.expressions import reads_of, value_of
from lineage.sql.resolve.find_column import named_output
from lineage.sql.resolve.from_clause import resolve_from
from lineage.sql.resolve.operand_roles import aggregates_rows
from lineage.sql.resolve.relation import Field, Relation, Rules, add_rule, distinct, used_as
from lineage.sql.resolve.scope import Scope, Slot, Source
from lineage.sql.resolve.select_list import resolve_outputs
from lineage.sql.trees import nodes_of
from lineage.sql.types.coercion import whole_number

_CALLS = (*ROW_MAKERS, exp.Anonymous)
_KEY_GROUPS = (exp.Cube, exp.GroupingSets, exp.Paren, exp.Rollup, exp.Tuple)


def resolve_select(select: exp.Select, outer: Scope) -> Relation:
    scope, rules = resolve_from(select, outer)
    scope.windows = {window.name: window for window in select.args.get("windows") or []}
    if match := select.args.get("match"):
        match_rows(match, scope, rules)
    if hierarchy := select.args.get("connect"):
        add_hierarchy(hierarchy, scope, rules)
    if select.args.get("pivots"):
        scope.context.error(select, "has a PIVOT that we cannot follow", "pivot a subquery instead")
    outputs = resolve_outputs(select, scope)
    _add_filter(rules, select, "where", scope)
    has_calls = any(map(_is_call, scope.context.kinds))
    for slot in outputs if has_calls else ():
        for call in _set_returning_calls(slot.expression, scope):
            add_rule(rules, call, "SELECT", [call], EdgeKind.JOIN, [value_of(call, scope).length()])
    scope.prefers_aliases = scope.context.traits.aliases_hide_columns
    if group := select.args.get("group"):
        _add_grouping(rules, group, outputs, scope)
    if scope.context.traits.having_sees_aliases:
        names = {key.name.lower() for key in group_keys(group)} if group else set()
        grouped = {name for name in names if any(item.find(name, False) for item in scope.items)}
        scope.aliases = [slot for slot in outputs if slot.field.name.lower() not in grouped]
        scope.prefers_aliases = True
    _add_filter(rules, select, "having", scope)
    _add_filter(rules, select, "qualify", scope)
    scope.aliases = outputs
    if unique := select.args.get("distinct"):
        keys = unique.args["on"].expressions if unique.args.get("on") else []
        values = [_sort_key(key, outputs, scope) for key in keys] or [s.field for s in outputs]
        keyword = "DISTINCT ON" if keys else "DISTINCT"
        add_rule(rules, unique, keyword, keys, EdgeKind.GROUP_BY, values)
    if sample := select.args.get("sample"):
        add_rule(rules, sample, "TABLESAMPLE", [sample], EdgeKind.FILTER, [value_of(sample, scope)])
    relation = Relation([slot.field for slot in outputs], rules, scope.tables)
    add_order_and_limit(relation, select, outputs, scope)
    return relation


def _add_filter(rules: Rules, select: exp.Select, key: str, scope: Scope) -> None:
    if clause := select.args.get(key):
        value = reads_of(clause.this, scope)
        add_rule(rules, clause, key.upper(), [clause.this], EdgeKind.FILTER, [value])


@cache
def _is_call(kind: type) -> bool:
    return issubclass(kind, _CALLS)


def _set_returning_calls(expression: exp.Expr | None, scope: Scope) -> list[exp.Expr]:
    if expression is None or isinstance(expression, exp.Column):
        return []
    select = expression.parent_select
    catalog, path = scope.context.catalog, scope.context.search_path
    calls = [
        call
        for call in nodes_of(expression, _CALLS)
        if returns_rows(call, catalog.overloads(call_name(call) or "", path))
    ]
    return [c for c in calls if c.parent_select is select and not isinstance(c.parent, exp.In)]


def group_keys(group: exp.Expr) -> Iterator[exp.Expr]:
    """The keys of GROUP BY, through ROLLUP, CUBE and GROUPING SETS."""
    for child in group.iter_expressions():
        if isinstance(child, _KEY_GROUPS):
            yield from group_keys(child)
        else:
            yield child


def _add_grouping(rules: Rules, group: exp.Group, outputs: list[Slot], scope: Scope) -> None:
    if group.args.get("all") and not group.expressions:
        slots = [slot for slot in outputs if _is_key(slot, outputs, scope)]
        shown = [slot.field.derivations()[0].expression for slot in slots]
        add_rule(rules, group, "GROUP BY", shown, EdgeKind.GROUP_BY, [s.field for s in slots])
        return
    values, shown = [], []
    for key in group_keys(group):
        is_input = _is_input(key, outputs, scope)
        output = None if is_input else _output(key, outputs, scope)
        seen = (
            replace(scope, prefers_aliases=False) if is_input and scope.prefers_aliases else scope
        )
        values.append(output.field if output else reads_of(key, seen))
        shown.append(output.expression if output and output.expression else key)
    is_plain = not nodes_of(group, (exp.Cube, exp.GroupingSets, exp.Rollup))
    clauses = shown if is_plain else list(group.iter_expressions())
    add_rule(rules, group, "GROUP BY", clauses, EdgeKind.GROUP_BY, values)


def _is_input(key: exp.Expr, outputs: list[Slot], scope: Scope) -> bool:
    """Unlike ORDER BY, GROUP BY prefers an input to an output of its name, in most dialects."""
    exact = scope.context.exact
    if not isinstance(key, exp.Column) or not any(i.find(key.name, exact) for i in scope.items):
        return False
    output = named_output(outputs, key.name, exact) if scope.prefers_aliases else None
    return not output or bool(output.expression and aggregates_rows(output.expression))


def _is_key(slot: Slot, outputs: list[Slot], scope: Scope) -> bool:
    """GROUP BY ALL takes each output that uses no aggregate, even through an earlier alias."""
    if slot.expression is None:
        return True
    if aggregates_rows(slot.expression) or slot.expression.find(exp.Window):
        return False
    earlier, exact = outputs[: outputs.index(slot)], scope.context.exact
    names = [column.name for column in slot.expression.find_all(exp.Column) if not column.table]
    aliases = [name for name in names if not any(item.find(name, exact) for item in scope.items)]
    used = filter(None, (named_output(earlier, name, exact) for name in aliases))
    return all(_is_key(one, earlier, scope) for one in used)


def _output(key: exp.Expr, outputs: list[Slot], scope: Scope) -> Slot | None:
    """The output that a key names by its position or its bare name."""
    slot, core = None, key.unnest()
    position = whole_number(core) if isinstance(core, exp.Literal) and core.is_number else None
    if position is not None:
        unknown = [one for one in outputs[:position] if one.field.is_open]
        if unknown:
            return Slot(unknown[0].field.doubted())
        if not 0 < position <= len(outputs):
            message = f"refers to output {position}, but has {len(outputs)}"
            scope.context.error(key, message, "name the column instead")
            return None
        slot = outputs[position - 1]
    elif isinstance(core, exp.Column) and not core.table:
        slot = named_output(outputs, core.name, scope.context.exact)
    if slot and (bindings := scope.context.bindings):
        if slot.origins or slot.expression:
            bindings.columns[id(key)] = key, slot, []
        else:
            bindings.positions[id(key)] = key, outputs.index(slot) + 1
    return slot


def _sort_key(key: exp.Expr, outputs: list[Slot], scope: Scope) -> Field:
    if isinstance(key, exp.Var) and key.name.upper() == "ALL":
        return Field(reads=distinct(read for slot in outputs for read in slot.field.reads))
    output = _output(key, outputs, scope)
    return output.field if output else reads_of(key, scope)


def add_order_and_limit(
    relation: Relation, query: exp.Expr, outputs: list[Slot], scope: Scope
) -> None:
    """ORDER BY decides rows only together with LIMIT, OFFSET or DISTINCT ON."""
    cuts = [clause for key in ("limit", "offset") if (clause := query.args.get(key))]
    keys = query.args["order"].expressions if query.args.get("order") else []
    values = [_sort_key(key.this, outputs, scope) for key in keys]
    if keys:
        relation.order = distinct(r for one in values for r in used_as(EdgeKind.SORT, one.reads))
    unique = query.args.get("distinct")
    if relation.order and (cuts or (isinstance(unique, exp.Distinct) and unique.args.get("on"))):
        sorted_by = [Field(reads=relation.order)]
        add_rule(relation.rules, query, "ORDER BY", keys, EdgeKind.SORT, sorted_by)
    for clause in cuts:
        counts = list(filter(None, [clause.expression or clause.args.get("count")]))
        limits = [value_of(count, scope) for count in counts]
        groups = [_sort_key(key, outputs, scope) for key in clause.expressions]
        if groups:  # ClickHouse's LIMIT 1 BY a
            add_rule(
                relation.rules, clause, "LIMIT BY", clause.expressions, EdgeKind.GROUP_BY, groups
            )
        keyword = "OFFSET" if isinstance(clause, exp.Offset) else "LIMIT"
        add_rule(relation.rules, clause, keyword, counts, EdgeKind.FILTER, limits)


def add_hierarchy(clause: exp.Connect, scope: Scope, rules: Rules) -> None:
    """Add the clause's rules, and the pseudocolumn LEVEL."""
    depth = Field("level", INTEGER, hidden=True)
    scope.parent = scope.parent and scope.parent.inner([Source("", Relation([depth]))])
    links = value_of(clause.args["connect"], scope)
    add_rule(rules, clause, "CONNECT BY", [clause.args["connect"]], EdgeKind.JOIN, [links])
    depth.reads = distinct(used_as(EdgeKind.JOIN, links.reads))
    if start := clause.args.get("start"):
        add_rule(rules, clause, "START WITH", [start], EdgeKind.FILTER, [value_of(start, scope)])


def match_rows(clause: exp.MatchRecognize, scope: Scope, rules: Rules) -> None:
    """Replace the scope's rows with their matches."""
    rows = Relation([slot.field for item in scope.items for slot in item.star()])
    # Each pattern variable is another name for the rows, whether or not DEFINE lists it.
    variables = {column.table for column in clause.find_all(exp.Column)} - {""}
    inner = scope.inner([Source(name, rows) for name in variables]).inner(scope.items)
    keys = clause.args.get("partition_by") or []
    ordering = [*keys, *filter(None, [clause.args.get("order")])]
    tests = [definition.this for definition in clause.args.get("define") or []]
    placing = [value_of(key, inner) for key in ordering]
    deciding = [value_of(test, inner) for test in tests]
    add_rule(rules, clause, "MATCH_RECOGNIZE", ordering, EdgeKind.WINDOW, placing)
    add_rule(rules, clause, "DEFINE", tests, EdgeKind.FILTER, deciding)
    steering = [r for one in placing for r in used_as(EdgeKind.WINDOW, one.reads)]
    steering += [r for one in deciding for r in used_as(EdgeKind.CONDITIONAL, one.reads)]
    fields = list(rows.fields)
    if "ALL ROWS" not in clause.text("rows"):
        fields = [replace(value_of(key, inner), name=key.name) for key in keys]
    for measure in (entry.this for entry in clause.args.get("measures") or []):
        value = value_of(measure, inner)
        reads = distinct([*value.reads, *steering])
        fields.append(Field(measure.alias, value.type, reads, (Derivation(measure.this, reads),)))
    scope.items = [Source(clause.alias, Relation(fields))]
