"""UPDATE and DELETE, each as the query of the rows that it touches.

`UPDATE t SET a = u.b FROM u WHERE c` is `SELECT u.b FROM u, t WHERE c`, with `a` as its column.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

from sqlglot import exp

from lineage.model import fault
from lineage.model.versions import Effect
from lineage.readers.sql.add_writes import (
    Rows,
    add_change,
    empty,
    from_items,
    known_columns,
    stored_behind,
    tell_triggers,
)
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Reference, ScriptTable
from lineage.readers.sql.splice_clauses import Part, clause, listed, spliced
from lineage.readers.sql.step_tables import assign, changed_rows, new_step
from lineage.readers.sql.unfollowed import not_followed
from lineage.sql import trees

RETURNS = phrases("RETURNING THEN+RETURN")
OPTIONS = phrases("LOG+ERRORS OPTION+(")
_ENDS = RETURNS | OPTIONS
_AFTER_FROM = _ENDS | phrases("WHERE ORDER+BY LIMIT")
_AFTER_TARGET = _AFTER_FROM | phrases("FROM OUTPUT USING")
HINTS = phrases("DELAYED HIGH_PRIORITY LOW_PRIORITY OR+ABORT OR+FAIL OR+ROLLBACK QUICK")
_DEFAULT: list[Part] = ["NULL"]
"""Stands for DEFAULT, which no query can have."""


class Assignment(NamedTuple):
    paths: list[list[str]]
    """The parts of each name that it sets. There are several in `(a, b) = ...`."""
    value: list[Part]
    is_of_element: bool = False


def read_assignments(cursor: Cursor) -> list[Assignment]:
    """What follows SET."""
    if not cursor:
        raise cursor.unexpected("a column and its value")
    found = []
    for item in cursor.items():
        if item.peek() == "(":
            paths = [one.parts() for one in item.group().items()]
            item.expect("=")
            item.take("ROW")
            values = item.ahead().group()
            if values.peek() in ("SELECT", "WITH", "("):
                found.append(Assignment(paths, [item.rest()]))
            else:
                if len(given := values.items()) != len(paths):
                    raise item.unexpected("one value for each column")
                pairs = zip(paths, given, strict=True)
                found += (Assignment([path], _value(value)) for path, value in pairs)
            continue
        path = item.parts()
        name, is_of_element = item.part(0, item.at), item.peek() == "["
        if item.peek() == "(" and path[1:]:  # a method that changes the value, as `body.WRITE(...)`
            path.pop()
            value: list[Part] = ["CONCAT(", item.part(0, item.at - 2), ",", item.group(), ")"]
        elif item.peek() == "[":
            index = clause(item, ("=",))
            item.expect("=")
            inside = index.part(1, len(index.tokens) - 1).until((":", "]"))
            value = ["CASE WHEN (", inside, ") IS NULL THEN", name, "ELSE", *_value(item), "END"]
        elif (sign := item.peek()) in "+-*/%&|^" and item.peek(1) == "=":
            item.at += 2
            value = [name, sign, *_value(item)]
        else:
            item.expect("=", ":=")
            value = _value(item)
        found.append(Assignment([path], value, is_of_element))
    return found


def values_or_null(values: Cursor) -> Cursor:
    """A list of values as a query's outputs, which cannot be DEFAULT."""
    return spliced(values, *listed(",", [_value(item) for item in values.items()]))


def _value(item: Cursor) -> list[Part]:
    if not item:
        raise item.unexpected("a value")
    return _DEFAULT if item.peek() == "DEFAULT" and not item.peek(1) else ["(", item.rest(), ")"]


def new_values(
    assignments: Sequence[Assignment],
    query: exp.Select,
    targets: Sequence[exp.Expr],
    script: Script,
) -> dict[int, dict[str, exp.Expr]]:
    """For each of the `targets` by its position: its columns that are set, with their values."""
    aliases = [target.alias_or_name.lower() for target in targets]
    found: dict[int, dict[str, exp.Expr]] = {}
    for (paths, given, is_of_element), whole in zip(assignments, query.selects, strict=True):
        if is_of_element and script.purpose:
            raise fault("setting one element of an array is not run", fix="set the whole array")
        for at, path in enumerate(paths):
            value = _one_of(whole, at, len(paths)) if paths[1:] else whole
            value = exp.var("DEFAULT") if given is _DEFAULT else value
            qualifiers = [n for n, part in enumerate(path[:-1]) if part.lower() in aliases]
            name, *fields = path[qualifiers[0] + 1 :] if qualifiers else path
            owners = [aliases.index(path[n].lower()) for n in qualifiers]
            owners += (
                n for n, one in enumerate(targets) if targets[1:] and has_column(one, name, script)
            )
            values = found.setdefault(owners[0] if owners else 0, {})
            if script.traits.assignments_see_earlier and not targets[1:]:
                value = trees.substitute(value, values)
            if fields:
                old = values.get(name) or trees.column(name, targets[0].alias_or_name)
                value = _with_field(old, fields, value)
            values[name] = value
    return {at: {n: _bare(v) for n, v in values.items()} for at, values in found.items()}


def _bare(value: exp.Expr) -> exp.Expr:
    """Without the parentheses that we put around it."""
    is_query = isinstance(value.this, exp.Select | exp.SetOperation)
    return value.this if isinstance(value, exp.Paren | exp.Subquery) and not is_query else value


def has_column(item: exp.Expr, column: str, script: Script) -> bool:
    """Whether an item of FROM is known to have the column."""
    return column.lower() in map(str.lower, known_columns(item, script))


def _one_of(subquery: exp.Expr, at: int, count: int) -> exp.Expr:
    """One output of the query in `(a, b) = (SELECT ...)`."""
    query = subquery.unnest().copy()
    is_listed = (
        isinstance(query, exp.Select) and len(query.expressions) == count and not query.is_star
    )
    if (
        is_listed
        and not any(query.args.get(key) for key in ("distinct", "group", "order"))
        and (query.expressions[at].find(exp.AggFunc) or not query.find(exp.AggFunc))
    ):
        query.set("expressions", [query.expressions[at]])
        return exp.Subquery(this=query)
    names = [trees.identifier(f"value_{number + 1}") for number in range(count)]
    rows = exp.Subquery(this=query, alias=exp.TableAlias(this="found", columns=names))
    return exp.Subquery(this=trees.select_from(rows, [trees.column(names[at].name)]))


def _with_field(struct: exp.Expr, path: list[str], value: exp.Expr) -> exp.Expr:
    name = trees.identifier(path[0])
    if path[1:]:
        value = _with_field(exp.Dot(this=struct.copy(), expression=name.copy()), path[1:], value)
    return trees.call("struct_update", struct, exp.PropertyEQ(this=name, expression=value))


class _Frame:
    """The clauses that UPDATE and DELETE share."""

    def __init__(self, cursor: Cursor, prefix: Cursor | None, effect: Effect) -> None:
        self.statement, self.prefix = cursor, prefix
        self.top = read_top(cursor)
        while cursor.take(*HINTS, "IGNORE", "OR IGNORE", "OR REPLACE"):
            pass
        cursor.take("FROM")
        self.targets = clause(cursor, {"SET"} if effect is Effect.UPDATE else _AFTER_TARGET)
        if not self.targets:
            raise cursor.unexpected("the name of a table")
        is_narrowed = "PARTITION" in self.targets.words()
        if cursor.traits.table_engines:
            self.targets = clause(self.targets, ("ON CLUSTER", "IN PARTITION"))
        self.assignments = []
        if effect is Effect.UPDATE:
            cursor.expect("SET")
            self.assignments = read_assignments(clause(cursor, _AFTER_TARGET))
        self.returning = (
            clause(cursor, OPTIONS | {"FROM", "WHERE"}) if cursor.take("OUTPUT") else None
        )
        self.others = clause(cursor, _AFTER_FROM) if cursor.take("FROM", "USING") else None
        self.filters = clause(
            cursor, _ENDS | {"SETTINGS"} if cursor.traits.table_engines else _ENDS
        )
        self.returning = read_returning(cursor) or self.returning
        if self.filters.peek(1) == "CURRENT" and self.filters.peek(2) == "OF":
            self.filters = spliced(cursor, "WHERE NULL")
        rest = self.filters.ahead()
        rest.take("WHERE TRUE", "WHERE 1 = 1", "WHERE ( 1 = 1 )", "WHERE 1", "ALL")
        self.is_partial = bool(rest or self.top or self.others or is_narrowed)

    def query(self, outputs: Sequence[Part], script: Script) -> tuple[exp.Select, list[exp.Expr]]:
        """Its query with these outputs, and the items of its FROM that it may write."""
        targets = [[_without_star(item)] for item in self.targets.ahead().items()]
        sources = listed(",", [[self.others]] * bool(self.others) + targets)
        head = self.prefix, "SELECT", self.top
        query = spliced(self.statement, *head, *outputs, "FROM", *sources, self.filters).query()
        items = from_items(query)
        if not isinstance(query, exp.Select) or len(items) < len(targets):
            raise self.filters.unexpected("a list of values")
        if not self.others:
            return query, items
        others, found = items[: -len(targets)], []
        for item in items[-len(targets) :]:
            found.append(_same_as(item, others, script) or item)
            if found[-1] is not item and item.parent:
                item.parent.pop()
        return query, found


def _without_star(target: Cursor) -> Cursor:
    """`t.*` in MySQL, and `t *` in PostgreSQL, are `t`."""
    end = len(target.tokens) - (target.peek(len(target.tokens) - 1) == "*")
    return target.part(0, end - (target.peek(end - 1) == "."))


def _same_as(target: exp.Expr, others: list[exp.Expr], script: Script) -> exp.Expr | None:
    """The item of FROM that the statement's target names."""
    name, schema = target.name.lower(), target.text("db").lower()
    named = [o for o in others if o.name.lower() == name and o.text("db").lower() in (schema, "")]
    named += (o for o in others if o.name.lower() == name and not schema)
    found = [o for o in others if o.alias.lower() == name and not schema]
    found += (o for o in named if not o.alias)
    found += named if script.traits.from_names_target else ()
    return found[0] if found and not target.alias else None


def read_top(cursor: Cursor) -> Cursor | None:
    first = cursor.at
    if cursor.peek(1) != "(" or not cursor.take("TOP"):
        return None
    cursor.skip()
    cursor.take("PERCENT")
    return cursor.part(first, cursor.at)


def read_returning(cursor: Cursor) -> Cursor | None:
    found = cursor.take("THEN RETURN WITH ACTION", "THEN RETURN", "RETURNING")
    return clause(cursor, OPTIONS) if found else None


class Returned(NamedTuple):
    """What a statement's RETURNING or OUTPUT gives."""

    step: ScriptTable
    into: Cursor
    """What follows its INTO."""


def returned(query: exp.Query, into: Cursor, statement: Cursor, script: Script) -> Returned:
    into.take("INTO")
    step = new_step("the changed rows", statement, script)
    return Returned(assign(step, query, statement, script, "RETURNING"), into)


def returned_in_run(
    first: int, alias: str, outputs: Cursor, statement: Cursor, script: Script
) -> Returned:
    """The outputs see the rows as the table holds them. `first` is as in `changed_rows`."""
    step = changed_rows(first, statement, script)
    query = spliced(statement, "SELECT", outputs.until(("INTO",))).query()
    query.set("from_", exp.From(this=trees.table(step.name.relation, alias)))
    others = {item.alias_or_name for write in step.changed_by for item in from_items(write.query)}
    for node in [n for output in query.selects for n in trees.own_nodes(output)]:
        if isinstance(node, exp.Column) and node.table in others - {alias} and not node.is_star:
            step.matched[name := f"{node.table}.{node.name}"] = node.copy()
            own = trees.column(name, alias)
            node.replace(own.as_(node.this) if node.parent is query else own)
    with script.order.together(script.written[first][1].place.moment):
        return returned(query, outputs, statement, script)


def as_changed(query: exp.Query, target: exp.Expr, values: dict[str, exp.Expr]) -> exp.Query:
    """Let the outputs of RETURNING or OUTPUT see the target's rows, before and after."""
    alias, new = target.alias_or_name, {name.lower(): value for name, value in values.items()}
    for output in list(query.selects):
        nodes = trees.own_nodes(output)
        for node in [n for n in nodes if isinstance(n, exp.Column) or (n.is_star and n is output)]:
            of = node.text("table").lower()
            if of in ("deleted", "inserted", "new", "old"):
                node.set("table", trees.identifier(alias))
            if of not in ("", alias.lower(), "inserted", "new"):
                continue
            if node.is_star and values:
                star = node.this if isinstance(node, exp.Column) else node
                changed = (
                    exp.Alias(this=v.copy(), alias=trees.identifier(n)) for n, v in values.items()
                )
                star.set("replace", list(changed))
            elif isinstance(node, exp.Column) and node.name.lower() in new:
                value = new[node.name.lower()].copy()
                node.replace(exp.Alias(this=value, alias=node.this) if node is output else value)
    return query


def change_rows(
    cursor: Cursor, script: Script, prefix: Cursor | None, effect: Effect
) -> Returned | None:
    """What follows UPDATE or DELETE. The prefix is a WITH clause that came before it."""
    if effect is Effect.UPDATE and _sets_variable(cursor.ahead()):
        is_run = not script.order.here.scheduled
        not_followed(cursor, script, "an UPDATE that sets a variable", changes_rows=is_run)
        return None
    frame, verb = _Frame(cursor, prefix, effect), effect.upper()
    outputs = listed(",", [one.value for one in frame.assignments]) or ["1"]
    query, targets = frame.query(outputs, script)
    changes: dict[int, dict[str, exp.Expr]] = {at: {} for at in range(len(targets))}
    if effect is Effect.UPDATE:
        changes = new_values(frame.assignments, query, targets, script)
    is_whole = not (frame.is_partial or targets[1:])
    is_bare = is_whole and not (frame.assignments or frame.returning or prefix)

    def rows(at: int, outputs: Part, values: dict[str, exp.Expr]) -> exp.Query:
        query, targets = frame.query([outputs], script)
        if outputs == "*":
            query.set("expressions", [star_of(targets[at])])
        return as_changed(query, targets[at], values)

    def write(at: int, values: dict[str, exp.Expr], own: exp.Select) -> None:
        node, columns = stored_behind(targets[at], list(values))
        if not node:
            fix = "name a table, or a query of one table's columns"
            raise fault(f"this {verb} has no table that it could change", cursor.start, fix)
        name, before = Name.of_node(node), script.order.now
        is_all = is_whole and node is targets[at]
        if is_all and not values:
            empty(name, verb, cursor, script, only=bool(node.args.get("only")))
        else:
            own.set("expressions", list(values.values()) or own.selects)
            add_change(name, own, columns, verb, cursor, script, partial=not is_all)

        def step(age: str) -> ScriptTable:
            with script.order.together(before):
                query = rows(at, "*", values if age == "new" else {})
                return assign(
                    new_step(f"the {age} rows", cursor, script), query, cursor, script, verb
                )

        later.append((script.refer(name, cursor.start), step))

    later: list[tuple[Reference, Rows]] = []
    result, first = None, len(script.written)
    with nullcontext() if is_bare else script.order.together():  # `run` can follow a bare DELETE
        if frame.returning and not script.purpose:
            at, outputs_given = next(iter(changes)), frame.returning.until(("INTO",))
            result = returned(rows(at, outputs_given, changes[at]), frame.returning, cursor, script)
        for at, values in changes.items():
            write(at, values, query.copy() if len(changes) > 1 else query)
    if frame.returning and script.purpose:
        result = returned_in_run(first, targets[0].alias_or_name, frame.returning, cursor, script)
        if frame.others:
            refuse_star(result.step)
    for target, changed in later:
        tell_triggers(verb, target, changed, script)
    return result


def refuse_star(step: ScriptTable) -> None:
    if step.definition and exp.Star() in step.definition.query.selects:
        step.definition.refusal = "a RETURNING * that also gives the columns of other tables"


def _sets_variable(cursor: Cursor) -> bool:
    cursor.until(("SET",))
    items = clause(cursor, _AFTER_TARGET).items() if cursor.take("SET") else []
    return any(item.text.startswith("@") for item in items)


def star_of(item: exp.Expr) -> exp.Expr:
    return exp.Column(this=exp.Star(), table=trees.identifier(item.alias_or_name))
