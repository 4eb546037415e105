"""The outputs of a SELECT, with its stars expanded."""

from dataclasses import replace
from fnmatch import fnmatch

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Derivation, EdgeKind, did_you_mean
from lineage.sql.annotations import set_type
from lineage.sql.resolve.expressions import value_of
from lineage.sql.resolve.lookup import find_column, find_row
from lineage.sql.resolve.output_names import output_name
from lineage.sql.resolve.relation import Field, distinct, identifier, unused_name, used_as
from lineage.sql.resolve.scope import Scope, Slot, Source, same_name


def resolve_outputs(select: exp.Select, scope: Scope) -> list[Slot]:
    """Each output under its name, and under a `stored_as` that no other has."""
    outputs: list[Slot] = []
    if scope.context.dialect != "postgres":
        scope.aliases = outputs  # these engines let an expression name an earlier output
    taken: set[str] = set()
    for item in select.expressions:
        for name, slot in _item_outputs(item, scope):
            one, unique = slot.field, unused_name(name, taken)
            named = Field(
                name, one.type, one.reads, one.derivations(), one.functions, False, unique
            )
            outputs.append(Slot(named, slot.origins, slot.expression))
    if scope.context.bindings:
        scope.context.bindings.outputs[id(select)] = select, outputs
    return outputs


def _item_outputs(item: exp.Expr, scope: Scope) -> list[tuple[str, Slot]]:
    if isinstance(item, exp.Star):
        return _modified(item, [slot for one in scope.items for slot in one.star()], scope)
    if isinstance(item, exp.Column) and item.is_star:
        row = find_row(scope, item)
        if isinstance(row, Slot):
            return _modified(item.this, _members(item, row.field, scope), scope)
        return _modified(item.this, row.star() if row else [], scope)
    if isinstance(item, exp.Dot) and item.is_star:
        inner = item.this.unnest()
        is_name = isinstance(inner, exp.Column) and not inner.is_star
        if is_name and isinstance(whole := find_column(scope, inner), Source):
            return _modified(item.expression, whole.star(), scope)
        row_value = value_of(item.this, scope)
        return _modified(item.expression, _members(item.this, row_value, scope), scope)
    if isinstance(item, exp.Aliases):
        slot = Slot(value_of(item.this, scope), expression=item.this)
        return [(alias.name, slot) for alias in item.expressions]
    slot = Slot(value_of(item, scope), expression=item.unalias())
    return [(output_name(item, scope.context.dialect), slot)]


def _members(row: exp.Expr, value: Field, scope: Scope) -> list[Slot]:
    """The outputs of `(row).*`."""
    reads = distinct(used_as(EdgeKind.TRANSFORMATION, value.reads))
    slots = []
    for name, datatype in scope.context.catalog.members(value.type) or [(UNKNOWN_COLUMNS, None)]:
        member = exp.Dot(this=row.copy(), expression=identifier(name))
        one = Field(name, datatype, reads, (Derivation(member, reads),), value.functions)
        if scope.context.bindings:
            value_of(set_type(member, datatype), scope)
        slots.append(Slot(one, expression=member))
    return slots


def _modified(star: exp.Expr, slots: list[Slot], scope: Scope) -> list[tuple[str, Slot]]:
    """Apply a star's ILIKE, EXCLUDE, REPLACE and RENAME."""
    if pattern := star.args.get("ilike"):
        glob = pattern.name.lower().replace("%", "*").replace("_", "?")
        slots = [s for s in slots if s.field.is_open or fnmatch(s.field.name.lower(), glob)]
    for column in star.args.get("except_") or []:
        gone = _positions(column, slots, scope)
        slots = [slot for at, slot in enumerate(slots) if at not in gone]
    for alias in star.args.get("replace") or []:
        new = Slot(replace(value_of(alias, scope), name=alias.alias), expression=alias.this)
        places = _positions(alias.args["alias"], slots, scope)
        slots = [new if at in places else slot for at, slot in enumerate(slots)]
        slots += [] if places else [new]
    outputs = [(slot.field.name, slot) for slot in slots]
    for alias in star.args.get("rename") or []:
        places = _positions(alias.this, slots, scope)
        for at in places:
            outputs[at] = alias.alias, slots[at]
        if not places:
            outputs.append((alias.alias, Slot(value_of(alias, scope), expression=alias.this)))
    return outputs


def _positions(column: exp.Expr, slots: list[Slot], scope: Scope) -> list[int]:
    exact, table = scope.context.exact, column.text("table")
    found = [
        at
        for at, slot in enumerate(slots)
        if same_name(slot.field.name, column.name, exact)
        and (not table or any(same_name(one.alias, table, exact) for one, _ in slot.origins))
    ]
    if not found and not any(slot.field.is_open for slot in slots):
        fix = did_you_mean(column.name, [slot.field.name for slot in slots], "remove it")
        scope.context.error(column, f'names "{column.name}", which its * does not give', fix)
    return found
