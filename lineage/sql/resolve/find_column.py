"""Finding what a name means, a column or a whole row, and what a star or COLUMNS(...) picks."""

import re
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase

from sqlglot import Dialect, exp

from lineage.model import did_you_mean
from lineage.sql.annotations import VARIABLE, VARIABLES
from lineage.sql.names import column_at
from lineage.sql.resolve.output_names import same_expression
from lineage.sql.resolve.relation import Field, either
from lineage.sql.resolve.scope import Scope, Slot, Source, possible, same_name
from lineage.sql.types.coercion import whole_number

_UNITS = {"year", "quarter", "month", "week", "day", "hour", "minute", "second"}
_UNITS |= {"yyyy", "yy", "qtr", "mon", "mm", "wk", "dd", "hh", "mi"}


def find_source(scope: Scope, qualifier: list[str], node: exp.Expr) -> Source | None:
    """The nearest FROM item that `t`, `schema.t` or `database.schema.t` names."""
    exact = scope.context.exact
    alias = qualifier[-1] if exact else qualifier[-1].lower()
    for level in scope.outward():
        found = [s for s in level.sources() if (s.alias if exact else s.alias.lower()) == alias]
        if len(qualifier) > 1:
            found = [
                s for s in found if same_name(s.schema.rpartition(".")[2], qualifier[-2], exact)
            ]
        if len(found) > 1 and len(qualifier) > 2:
            found = [s for s in found if same_name(s.schema, ".".join(qualifier[:-1]), exact)]
        if len(found) > 1:
            scope.context.error(
                node, f'has two tables called "{qualifier[-1]}" in FROM', "give each an alias"
            )
        if found:
            return found[0]
    return None


def find_column(
    scope: Scope, node: exp.Column
) -> tuple[Slot, list[str]] | Source | exp.Expr | None:
    """A column with the members taken from it, a whole row, or what an alias stands for.

    None for an unknown name.
    """
    if not node.args.get("table") and (slot := _unqualified(scope, node, node.name)):
        return slot, []
    parts = [part.name for part in node.parts]
    if scope.context.traits.dotted_columns and (slot := _with_dots(scope, parts)):
        return slot, []
    for length in range(len(parts) - 1, 0, -1):
        if source := find_source(scope, parts[:length], node):
            name = parts[length]
            slots = source.find(name, scope.context.exact)
            if isinstance(node.this, exp.Parameter) and (position := whole_number(node.this.this)):
                slots = list(filter(None, [at_position(source.star(), position)]))
            if len(slots) > 1:
                _ambiguous(scope, node, name, slots)
            if slot := slots[0] if slots else any_of(possible(source, name)):
                return slot, parts[length + 1 :]
            has_structs = length == 1 and scope.context.traits.structs
            if has_structs and (slots := source.find(parts[0], scope.context.exact)):
                return slots[0], parts[1:]  # a struct that is named like its table
            return _unknown(scope, node, name, [source])
    if len(parts) > 1 and not scope.context.traits.structs and not _is_parameter(scope, parts):
        slot = None
    else:
        slot = _unqualified(scope, node, parts[0])
    if slot:
        return slot, parts[1:]
    if _is_keyword(node, parts, scope):
        return Slot(Field(parts[-1])), []
    if len(parts) > 1:
        _unknown_table(scope, node, parts[:-1])
        return None
    row = find_source(scope, parts, node) or _aliased_later(scope, node)
    return row or _unknown(scope, node, parts[0], scope.visible_sources())


def _aliased_later(scope: Scope, node: exp.Column) -> exp.Expr | None:
    """Snowflake lets a join name an output of its own SELECT."""
    join = node.find_ancestor(exp.Join, exp.Select)
    select = join.parent_select if isinstance(join, exp.Join) else None
    if (
        select
        and Dialect.get_or_raise(scope.context.dialect).SUPPORTS_ALIAS_REFS_IN_JOIN_CONDITIONS
    ):
        return next((one.unalias() for one in select.selects if one.alias == node.name), None)
    return None


def _with_dots(scope: Scope, parts: list[str]) -> Slot | None:
    """A column whose own name is `n.k`, with or without its table."""
    for source in scope.visible_sources() if len(parts) > 1 else ():
        own = parts[1:] if source.alias == parts[0] else parts
        if slots := source.find(".".join(own), scope.context.exact):
            return slots[0]
    return None


def _is_keyword(node: exp.Column, parts: list[str], scope: Scope) -> bool:
    """What sqlglot takes for a column: a sequence's next value, a file's facts, a unit."""
    if scope.context.traits.native:
        return parts == ["system_user"]  # before PostgreSQL 16, a column may have that name
    spared = scope.context.traits.unknown_names
    if len(parts) > 1:
        return spared == "qualified" or parts[-1] == "nextval" or parts[0] == "_metadata"
    if spared == "quoted" and node.this.args.get("quoted"):
        return True
    return parts[0] in _UNITS and isinstance(node.parent, (exp.Anonymous, exp.Trunc))


def _is_parameter(scope: Scope, parts: list[str]) -> bool:
    """Only a function's parameter gives its fields without parentheses."""
    *_, outermost = scope.outward()
    return any(source.find(parts[0], exact=True) for source in outermost.sources())


def _unqualified(scope: Scope, node: exp.Column, name: str) -> Slot | None:
    exact = scope.context.exact
    sees_aliases = scope.context.traits.lateral_aliases
    is_free = scope.prefers_aliases and not node.find_ancestor(exp.AggFunc)
    if is_free and (alias := named_output(scope.aliases, name, exact)):
        return alias
    candidates: list[Slot] = []
    variable, key = node.meta_get(VARIABLE), name.lower()
    for level in scope.outward():
        if variable == "first" and all(source.alias != VARIABLES for source in level.sources()):
            continue
        slots: list[Slot] = []
        for item in level.items:
            if not isinstance(item, Source) or key in item.relation.positions:
                slots += item.find(name, exact)
        if len(slots) > 1:
            slots = _preferred(slots, node, level) or slots
        if len(slots) > 1 and not scope.context.traits.ambiguous_names_take_first:
            _ambiguous(scope, node, name, slots)
        if slots:
            # An unknown table of this level cannot have it too: the query would be ambiguous.
            if not candidates or variable or (key == "level" and slots[0].field.hidden):
                return slots[0]
            return any_of([slots[0], *candidates])
        candidates += [slot for item in level.items for slot in possible(item, name)]
        if sees_aliases and (alias := named_output(level.aliases, name, exact)):
            return any_of([alias, *candidates])
    if candidates and find_source(scope, [name], node) and isinstance(node.parent, exp.Func):
        return None  # to_jsonb(t) is the row of t, sooner than an unknown column of the same name
    return named_output(scope.aliases, name, exact) or any_of(candidates)


def _preferred(slots: list[Slot], node: exp.Column, scope: Scope) -> list[Slot]:
    """Of several columns of one name, those that warehouses choose without a complaint."""
    clause = node.find_ancestor(exp.Group, exp.Having, exp.Qualify, exp.Select)
    output = named_output(scope.aliases, node.parts[0].name, scope.context.exact)
    if output and not (scope.context.traits.native or isinstance(clause, exp.Select)):
        return [output]
    if scope.context.traits.unnest != "element":
        return []
    # After `UNNEST(items) AS items`, that is the element.
    unnested = (one for one in scope.sources() if isinstance(one.node, exp.Unnest))
    elements = [one.relation.fields[0] for one in unnested]
    return [slot for slot in slots if slot.field in elements]


def named_output(outputs: list[Slot], name: str, exact: bool) -> Slot | None:
    return next((slot for slot in outputs if same_name(slot.field.name, name, exact)), None)


def any_of(candidates: list[Slot]) -> Slot | None:
    """The one candidate, or a column that reads each of several, uncertainly."""
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    if all(slot.field.reads == candidates[0].field.reads for slot in candidates):
        return Slot(replace(candidates[0].field))
    return Slot(either([slot.field.doubted() for slot in candidates], None))


def _label(source: Source) -> str:
    return source.table or source.alias or "a subquery"


def _ambiguous(scope: Scope, node: exp.Expr, name: str, slots: list[Slot]) -> None:
    sources = list(dict.fromkeys(slot.origins[0][0] for slot in slots if slot.origins))
    choices = " or ".join(f"{source.alias}.{name}" for source in sources)
    scope.context.error(
        node,
        f'reads "{name}", which is ambiguous: it is in {" and ".join(map(_label, sources))}'
        + (" twice" if len(sources) == 1 else ""),
        f"write {choices}" if len(sources) > 1 else "give the two columns different names",
    )


def _unknown(
    scope: Scope, node: exp.Expr, name: str, sources: list[Source]
) -> tuple[Slot, list[str]] | None:
    if name in scope.context.traits.system_columns and sources:
        return Slot(Field(name)), []
    slots = (slot for source in sources for slot in source.star())
    for slot in () if scope.context.traits.native or name.isidentifier() else slots:
        if same_expression(slot.field.name, name, scope.context.dialect):
            return slot, []
    labels = list(dict.fromkeys(map(_label, sources)))
    if len(labels) == 1:
        lack = f"{labels[0]} does not have"
    else:
        lack = f"none of {', '.join(labels)} has" if labels else "no table in FROM gives"
    known = [one.name for source in sources for one in source.relation.fields]
    fix = did_you_mean(name, known, "correct the name, or add the column")
    scope.context.error(node, f'reads "{name}", which {lack}', fix)
    return None


def _unknown_table(scope: Scope, node: exp.Expr, qualifier: list[str]) -> None:
    sources = scope.visible_sources()
    renamed = [s.alias for s in sources if s.table.rpartition(".")[2] == qualifier[-1]]
    fix = did_you_mean(qualifier[-1], [source.alias for source in sources], "add it to FROM")
    scope.context.error(
        node,
        f'reads "{node.sql()}", but "{".".join(qualifier)}" is not in its FROM',
        f'write "{renamed[0]}", its name there' if renamed else fix,
    )


def find_row(scope: Scope, node: exp.Column) -> Source | exp.Expr | None:
    """What `t.*` expands: a FROM item, or a column that holds a struct."""
    qualifier = [part.name for part in node.parts[:-1]]
    if source := find_source(scope, qualifier, node):
        return source
    if not scope.context.traits.structs and not _is_parameter(scope, qualifier):
        _unknown_table(scope, node, qualifier)
        return None
    return column_at(node.parts[:-1])


def whole_row(scope: Scope, node: exp.Expr) -> Source | None:
    """The FROM item, if the expression is just `t`, `t.*` or one of them in parentheses."""
    row = node.unnest()
    if not isinstance(row, exp.Column):
        return None
    found = find_row(scope, row) if row.is_star else find_column(scope, row)
    return found if isinstance(found, Source) else None


def at_position(slots: list[Slot], position: int) -> Slot | None:
    """The column that `$2` names. An unknown table's gets that name."""
    unknown = next((slot for slot in slots[:position] if slot.field.is_open), None)
    if unknown:
        return Slot(unknown.field.column(f"${position}"))
    return slots[position - 1] if 0 < position <= len(slots) else None


NAME_TESTS = (exp.Glob, exp.ILike, exp.Like, exp.RegexpFullMatch)


def all_columns(scope: Scope) -> list[Slot]:
    return [slot for item in scope.items for slot in item.star()]


def narrowed(star: exp.Expr, slots: list[Slot], scope: Scope) -> list[Slot]:
    """Apply a star's ILIKE and EXCLUDE."""
    if pattern := star.args.get("ilike"):
        test = exp.ILike(expression=pattern.copy())
        slots = [slot for slot in slots if slot.field.is_open or passes(slot.field.name, test)]
    for column in star.args.get("except_") or []:
        if isinstance(column, exp.Columns):
            names = {slot.field.name for slot in picked(column, scope)}
            slots = [slot for slot in slots if slot.field.name not in names]
        elif not _is_member(column, slots):
            gone = positions(column, slots, scope)
            slots = [slot for at, slot in enumerate(slots) if at not in gone]
    return slots


def passes(name: str, test: exp.Expr) -> bool:
    """Whether a column's name passes the test in `* LIKE 'a%'`."""
    pattern = test.expression.name
    if isinstance(test, exp.RegexpFullMatch):
        with suppress(re.error):
            return re.fullmatch(pattern, name) is not None
    if isinstance(test, exp.ILike):
        name, pattern = name.lower(), pattern.lower()
    glob = pattern if isinstance(test, exp.Glob) else pattern.replace("%", "*").replace("_", "?")
    return fnmatchcase(name, glob) != bool(test.args.get("negate"))


def _is_member(column: exp.Expr, slots: list[Slot]) -> bool:
    """Spark can leave out one field of a struct, which keeps its column."""
    table = column.text("table").lower()
    aliases = {source.alias.lower() for slot in slots for source, _ in slot.origins}
    return table not in aliases and any(slot.field.name.lower() == table for slot in slots)


def picked(columns: exp.Columns, scope: Scope) -> list[Slot]:
    choice, slots = columns.this, all_columns(scope)
    star = choice.this if isinstance(choice, exp.Column) else choice
    if isinstance(star, exp.Star):
        table = choice.text("table").lower()
        own = [s for s in slots if not table or table in (o.alias.lower() for o, _ in s.origins)]
        return narrowed(star, own, scope)
    if isinstance(choice, exp.Array):
        return [slots[at] for name in choice.expressions for at in positions(name, slots, scope)]
    try:
        pattern = re.compile(choice.name) if choice.is_string else None
    except re.error:
        pattern = None
    if pattern is None:
        fix = "give it a star, a list of names or a regular expression"
        scope.context.error(columns, "has a COLUMNS(...) whose columns we cannot tell", fix)
        return []
    return [slot for slot in slots if slot.field.is_open or pattern.search(slot.field.name)]


def positions(column: exp.Expr, slots: list[Slot], scope: Scope) -> list[int]:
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
