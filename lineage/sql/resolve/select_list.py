"""The outputs of a SELECT, with its stars expanded."""

import re
from dataclasses import replace
from itertools import chain, count

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, DataType, Derivation, fault
from lineage.sql.annotations import set_type
from lineage.sql.calls import GENERATORS
from lineage.sql.resolve.expressions import copied, plain_column, value_of
from lineage.sql.resolve.find_column import (
    NAME_TESTS,
    all_columns,
    find_column,
    find_row,
    named_output,
    narrowed,
    passes,
    picked,
    positions,
    whole_row,
)
from lineage.sql.resolve.output_names import output_name
from lineage.sql.resolve.relation import BUILT_IN_TYPES, Field, unused_name
from lineage.sql.resolve.scope import Scope, Slot
from lineage.sql.resolve.structs import member, members_of
from lineage.sql.resolve.table_functions import generated_columns
from lineage.sql.trees import column, identifier, own_nodes

_Outputs = list[tuple[str, Slot]]

_MOST_OUTPUTS = 20_000
"""Each `SELECT * FROM t a, t b` doubles them, so a few lines could ask for billions."""


def resolve_outputs(select: exp.Select, scope: Scope) -> list[Slot]:
    """Each output under its name, and under a `stored_as` that no other has.

    Raises LineageError past the limit on their number.
    """
    outputs: list[Slot] = []
    if scope.context.traits.lateral_aliases:
        scope.aliases = outputs
    taken: set[str] = set()
    for item in select.expressions:
        more = _item_outputs(item, scope)
        if len(outputs) + len(more) > _MOST_OUTPUTS:
            message = f"this SELECT gives more than {_MOST_OUTPUTS:,} columns, the limit"
            raise fault(message, scope.context.location, "name the columns that it needs")
        for name, slot in more:
            one, unique = slot.field, unused_name(name, taken)
            is_numbered = scope.context.traits.numbers_repeated_outputs and not one.is_open
            if is_numbered and unique != name and named_output(outputs, name, scope.context.exact):
                name = unique = _numbered(name, slot, outputs, scope)
            ways = one.derivations()
            named = Field(
                name, one.type, one.reads, ways, one.functions, False, unique, one.members
            )
            outputs.append(Slot(named, slot.origins, slot.expression))
    if scope.context.bindings:
        scope.context.bindings.outputs[id(select)] = select, outputs
    return outputs


def _numbered(name: str, slot: Slot, outputs: list[Slot], scope: Scope) -> str:
    """DuckDB calls a second `a` `a_1`."""
    taken = {one.field.name.lower() for one in outputs}
    table = slot.origins[0][0].alias if slot.origins else ""
    table = slot.expression.table if isinstance(slot.expression, exp.Column) else table
    form = scope.context.traits.repeated_output
    own = (form.format(name=name, number=n, table=table) for n in range(1, len(taken) + 2))
    names = chain(own if table or "{table}" not in form else (), (f"{name}_{n}" for n in count(1)))
    return next(new for new in names if new.lower() not in taken)


def _gives_struct_as_rows(item: exp.Expr) -> bool:
    """BigQuery's SELECT AS VALUE, where it stands for a table."""
    select = item.parent
    if select is None or select.args.get("kind") != "VALUE":
        return False
    holder = select.parent.parent if isinstance(select.parent, exp.Subquery) else select.parent
    return holder is None or isinstance(holder, (exp.CTE, exp.From, exp.Join))


def _item_outputs(item: exp.Expr, scope: Scope) -> _Outputs:
    if isinstance(item, exp.Star):
        return _modified(item, all_columns(scope), scope)
    if isinstance(item, (exp.Column, exp.Dot)) and item.is_star:
        star = item.this if isinstance(item, exp.Column) else item.expression
        return _modified(star, _row_columns(item, scope), scope)
    if (named := plain_column(item, scope)) and not named.members:
        name = item.name if scope.context.exact else named.name
        return [(name, Slot(copied(named, item), (), item))]
    traits = scope.context.traits
    if not traits.native and (special := _special_outputs(item, scope)) is not None:
        return special
    slot = Slot(value_of(item, scope), expression=item.unalias())
    may_spread = traits.columns_expression and exp.Columns in scope.context.kinds
    spread = _for_each_column(item, scope) if may_spread else None
    return [(_name(item, slot, scope), slot)] if spread is None else spread


def _special_outputs(item: exp.Expr, scope: Scope) -> _Outputs | None:
    """Other engines' further ways to make several outputs of one item."""
    traits = scope.context.traits
    if _gives_struct_as_rows(item) and members_of(value_of(item, scope), scope):
        return [(slot.field.name, slot) for slot in _members(item.unalias(), scope)]
    if isinstance(item, exp.Aliases) and item.this.is_star:
        pairs = zip(item.expressions, _item_outputs(item.this, scope), strict=False)
        return [(alias.name, slot) for alias, (_, slot) in pairs]
    test = item.this if isinstance(item, exp.Not) else item
    if isinstance(test, NAME_TESTS) and test.this.is_star:
        outputs = _item_outputs(test.this, scope)
        return [o for o in outputs if o[1].field.is_open or passes(o[0], test) == (test is item)]
    if traits.unnest == "whole" and isinstance(call := item.unalias(), exp.Explode):
        row = value_of(call.this, scope)
        if row.type and row.type.name == "record" and not call.find(exp.Columns):
            return [(slot.field.name, slot) for slot in _members(call.this, scope)]
        # `recursive := true` spreads any struct in a list.
        if call is item and call.expressions and _may_hold_struct(row.type):
            return [(UNKNOWN_COLUMNS, Slot(value_of(item, scope), expression=item))]
    if isinstance(item, exp.Aliases) or (
        traits.unnest == "generator" and isinstance(item, GENERATORS)
    ):
        call = item.this if isinstance(item, exp.Aliases) else item
        names = [alias.name for alias in item.expressions] if call is not item else []
        fields = generated_columns(call, names, scope)
        return [(one.name, Slot(one, expression=call)) for one in fields]
    return None


def _name(item: exp.Expr, slot: Slot, scope: Scope) -> str:
    if type(item) is exp.Alias:
        return item.alias
    if isinstance(item, exp.PositionalColumn):
        return slot.field.name
    if isinstance(item, exp.Column) and not scope.context.exact:
        # These engines name the output as the table spells it.
        found = find_column(scope, item)
        if isinstance(found, tuple) and not found[1]:
            return found[0].field.name
    return output_name(item, scope.context.dialect)


def _may_hold_struct(datatype: DataType | None) -> bool:
    while datatype and datatype.name == "array":
        datatype = datatype.element
    return not datatype or datatype.name not in BUILT_IN_TYPES


def _row_columns(item: exp.Column | exp.Dot, scope: Scope) -> list[Slot]:
    """The outputs of `t.*`, `(t).*` or `(value).*`."""
    if isinstance(item, exp.Column):
        found = find_row(scope, item)
        if not isinstance(found, exp.Expr):
            return found.star() if found else []
        return _members(found, scope)
    whole = whole_row(scope, item.this)
    return whole.star() if whole else _members(item.this, scope)


def _members(row: exp.Expr, scope: Scope) -> list[Slot]:
    value, slots = value_of(row, scope), []
    for name, datatype in members_of(value, scope) or [(UNKNOWN_COLUMNS, None)]:
        node = exp.Dot(this=row.copy(), expression=identifier(name))
        one = member(value, name, scope)
        if scope.context.bindings:
            value_of(set_type(node, datatype), scope)
        ways = (Derivation(node, one.reads),)
        slots.append(Slot(replace(one, name=name, ways=ways), expression=node))
    return slots


def _for_each_column(item: exp.Expr, scope: Scope) -> _Outputs | None:
    """DuckDB repeats an expression for each column that its COLUMNS(...) picks."""

    def spreading(tree: exp.Expr) -> list[exp.Columns]:
        nodes = own_nodes(tree)
        return [n for n in nodes if isinstance(n, exp.Columns) and not n.args.get("unpack")]

    found = spreading(item)
    if not found:
        return None
    outputs = []
    for slot in picked(found[0], scope):
        name, holder = slot.field.name, exp.Paren(this=item.unalias().copy())
        table = slot.origins[0][0].alias if len(slot.origins) == 1 else ""
        for node in spreading(holder):
            node.replace(column(name, table))
        if item.alias and found[0].this.is_string and (match := re.search(found[0].name, name)):
            groups = [name, *match.groups("")]
            name = item.alias
            for number, group in enumerate(groups):
                name = name.replace(f"\\{number}", group)
        elif item.alias:
            name = item.alias.replace("\\0", name)
        outputs.append((name, Slot(value_of(holder.this, scope), expression=holder.this)))
    return outputs


def _aliases(star: exp.Expr, clause: str, scope: Scope) -> list[exp.Alias]:
    entries = star.args.get(clause) or []
    if all(isinstance(entry, exp.Alias) for entry in entries):
        return entries
    scope.context.error(entries[0], f"has a {clause.upper()} without a name", "add AS and a name")
    return []


def _modified(star: exp.Expr, slots: list[Slot], scope: Scope) -> _Outputs:
    """Apply a star's ILIKE, EXCLUDE, REPLACE and RENAME."""
    slots = narrowed(star, slots, scope)
    for alias in _aliases(star, "replace", scope):
        new = Slot(replace(value_of(alias, scope), name=alias.alias), expression=alias.this)
        places = positions(alias.args["alias"], slots, scope)
        slots = [new if at in places else slot for at, slot in enumerate(slots)]
        slots += [] if places else [new]
    outputs = [(slot.field.name, slot) for slot in slots]
    for alias in _aliases(star, "rename", scope):
        places = positions(alias.this, slots, scope)
        for at in places:
            outputs[at] = alias.alias, slots[at]
        if not places:
            outputs.append((alias.alias, Slot(value_of(alias, scope), expression=alias.this)))
    return outputs
