"""MERGE, as one write for each WHEN. All of them see the table as it was before."""

from collections.abc import Container, Iterable
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS
from lineage.model.versions import Effect
from lineage.readers.sql.add_writes import (
    add_change,
    add_write,
    empty,
    from_items,
    known_columns,
    stored_behind,
    tell_triggers,
)
from lineage.readers.sql.change_rows import (
    OPTIONS,
    Returned,
    as_changed,
    has_column,
    new_values,
    read_assignments,
    read_returning,
    read_top,
    refuse_star,
    returned,
    returned_in_run,
    star_of,
)
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import ColumnEdit, ScriptTable
from lineage.readers.sql.splice_clauses import Part, clause, listed, spliced
from lineage.readers.sql.step_tables import assign, new_step, with_named_outputs
from lineage.sql import trees

_ENDS = OPTIONS | {"WHEN", "OUTPUT", "RETURNING"}
_KINDS = ("MATCHED", "NOT MATCHED BY SOURCE", "NOT MATCHED BY TARGET", "NOT MATCHED")
_NEVER = ("FALSE", "(FALSE)", "1=0", "1 = 0", "0=1", "0 = 1")
_WHOLE_ROWS = ("MATCHED", "UPDATE"), ("NOT MATCHED", "INSERT")


class _Action(NamedTuple):
    verb: str
    kind: str
    tests: list[list[Part]]
    values: dict[str, exp.Expr]
    """Those that it gives the target's columns."""


def merge(cursor: Cursor, script: Script, prefix: Cursor | None) -> Returned | None:
    """What follows MERGE. The prefix is a WITH clause that came before it."""
    statement = _Merge(cursor, script, prefix)
    whens, first = [], len(script.written)
    while cursor.take("WHEN"):
        whens.append(clause(cursor, _ENDS))
    if cursor.take("REMOVE DUPLICATES"):
        whens = [spliced(cursor, f"{when} THEN {verb}") for when, verb in _WHOLE_ROWS]
    outputs = clause(cursor, OPTIONS) if cursor.take("OUTPUT") else read_returning(cursor)
    if not whens or (cursor and cursor.peek() not in ("OPTION", "LOG")):
        raise cursor.unexpected("WHEN")
    with script.order.together():
        for part in sorted(whens, key=lambda part: "SOURCE" not in (part.peek(2), part.peek(3))):
            statement.when(part)
    result = None
    if outputs and script.written[first:]:
        alias = statement.target_item.alias_or_name
        result = returned_in_run(first, alias, outputs, cursor, script)
        refuse_star(result.step)
    elif outputs and statement.actions:
        with script.order.together(statement.moment):
            query = statement.changed(_without_action(outputs.until(("INTO",))), statement.events)
            result = returned(query, outputs, cursor, script)
    for event in statement.events:
        rows = partial(statement.step, event)
        tell_triggers(event, script.refer(statement.name, cursor.start), rows, script)
    return result


def _without_action(outputs: Cursor) -> Cursor:
    """T-SQL's `$action` is no column."""
    parts: list[list[Part]] = []
    for item in outputs.items():
        is_action = item.take("$ACTION", "$ ACTION")
        parts.append(["NULL", item.rest()] if is_action else [item])
    return spliced(outputs, *listed(",", parts))


class _Merge:
    def __init__(self, cursor: Cursor, script: Script, prefix: Cursor | None) -> None:
        self.cursor, self.script, self.prefix = cursor, script, prefix
        read_top(cursor)
        self.adds_columns = cursor.take("WITH SCHEMA EVOLUTION")
        cursor.take("INTO")
        table = cursor.until(("USING", "WITH"))
        if cursor.take("WITH"):  # hints
            cursor.skip()
        self.target = spliced(cursor, table, cursor.until(("USING",)))
        cursor.expect("USING")
        self.joined = clause(cursor, ("WHEN", "REMOVE DUPLICATES"))
        *sources, self.on = self.joined.ahead().items("ON", "USING") or [self.joined]
        if not sources:
            raise cursor.unexpected("ON and a condition")
        self.source = self.joined.part(0, len(self.joined.tokens) - len(self.on.tokens) - 1)
        self.is_by_name = self.joined.peek(len(self.source.tokens)) == "USING"
        self.earlier: dict[str, list[Cursor]] = {}
        self.events: dict[str, None] = {}
        self.actions: list[_Action] = []
        self.moment = script.order.now
        both = from_items(
            spliced(cursor, prefix, "SELECT 1 FROM", self.source, ",", self.target).query()
        )
        self.source_item, self.target_item = both[0], both[-1]
        node, _ = stored_behind(self.target_item, [])
        if not node:
            raise self.target.unexpected("the name of a table")
        self.name = Name.of_node(node)
        if self.is_by_name:
            sides = [(both[0].alias_or_name, both[-1].alias_or_name, n) for n in self.on.names()]
            tests = [[f'"{source}"."{n}" = "{target}"."{n}"'] for source, target, n in sides]
            self.on = spliced(cursor, *listed("AND", tests))

    def rows(
        self, kind: str, outputs: list[Part], tests: list[list[Part]], with_nulls: bool = False
    ) -> exp.Select:
        """The rows of this kind. `with_nulls` lets the outputs name the side that has none."""
        own, other = (self.target, self.source) if "SOURCE" in kind else (self.source, self.target)
        sources: list[Part] = [own, "JOIN", other, "ON", self.on]
        if kind != "MATCHED":
            sources = [own, "LEFT JOIN", other, "ON 1 = 0"] if with_nulls else [own]
            tests = [["NOT EXISTS (SELECT 1 FROM", other, "WHERE", self.on, ")"], *tests]
        where = ["WHERE", *listed("AND", tests)] if tests else []
        query = spliced(
            self.cursor, self.prefix, "SELECT", *outputs, "FROM", *sources, *where
        ).query()
        if not isinstance(query, exp.Select):
            raise self.on.unexpected("one condition")
        return query

    def changed(
        self, outputs: Cursor | None, verbs: Container[str], is_new: bool = True
    ) -> exp.Query:
        """What RETURNING, or a trigger, sees of the rows that each of these actions touches."""
        branches: list[exp.Query] = []
        for verb, kind, tests, values in (one for one in self.actions if one.verb in verbs):
            query = self.rows(kind, [outputs or "1"], tests, with_nulls=True)
            if not outputs:
                query.set("expressions", [star_of(self.target_item)])
            if verb == "DELETE" and outputs and outputs.words() & {"INSERTED", "NEW"}:
                values = self._nulls()
            as_changed(query, self.target_item, values if is_new else {})
            branches.append(with_named_outputs(query).subquery(copy=False))
        return trees.union_all(branches) if branches[1:] else branches[0].this

    def _nulls(self) -> dict[str, exp.Expr]:
        known = known_columns(self.target_item, self.script)
        return {name: exp.null() for name in known if name != UNKNOWN_COLUMNS}

    def step(self, verb: str, age: str) -> ScriptTable:
        step = new_step(f"the {age} rows", self.cursor, self.script)
        with self.script.order.together(self.moment):
            query = self.changed(None, [verb], age == "new")
            return assign(step, query, self.cursor, self.script, "MERGE")

    def when(self, part: Cursor) -> None:
        """A row gets the first WHEN of its kind whose condition holds."""
        kind = part.expect(*_KINDS).removesuffix(" BY TARGET")
        earlier = self.earlier.setdefault(kind, [])
        tests: list[list[Part]] = [["(", test, ") IS NOT TRUE"] for test in earlier]
        if part.take("AND"):
            earlier.append(clause(part, ("THEN",)))
            tests.append(["(", earlier[-1], ")"])
        part.expect("THEN")
        verb = part.expect("UPDATE", "INSERT", "DELETE", "DO NOTHING", "ERROR")
        action = clause(part, ("WHERE", "DELETE"))
        tests += [["(", clause(part, ("DELETE",)), ")"]] if part.take("WHERE") else []
        values: dict[str, exp.Expr] = {}
        if verb == "DELETE" and not tests and "SOURCE" in kind and self.on.text.upper() in _NEVER:
            empty(self.name, "MERGE", part, self.script)
        elif verb == "DELETE":
            add_change(self.name, self.rows(kind, ["1"], tests), (), "MERGE", part, self.script)
        elif verb in ("INSERT", "UPDATE"):
            values = (self._insert if verb == "INSERT" else self._update)(action, kind, tests)
        else:
            return
        values = self._nulls() | values if verb == "INSERT" else values
        self.events[verb] = None
        self.actions.append(_Action(verb, kind, tests, values))
        if part.take("DELETE WHERE"):  # Oracle's, which sees the new values
            with self.script.order.together(self.script.order.now):
                query = self.rows(kind, ["1"], [*tests, ["(", part.rest(), ")"]])
                add_change(self.name, query, (), "MERGE", part, self.script)

    def _update(self, action: Cursor, kind: str, tests: list[list[Part]]) -> dict[str, exp.Expr]:
        if not action.take("SET") or action.peek() == "*":
            return self._add_whole_rows(Effect.UPDATE, action, kind, tests, ())
        assignments = read_assignments(action)
        query = self.rows(kind, listed(",", [one.value for one in assignments]), tests)
        values = new_values(assignments, query, [self.target_item], self.script)[0]
        query.set("expressions", list(values.values()))
        _, columns = stored_behind(self.target_item, list(values))
        given = _given(values, query)
        add_change(self.name, query, columns, "MERGE", action, self.script)
        return given

    def _insert(self, action: Cursor, kind: str, tests: list[list[Part]]) -> dict[str, exp.Expr]:
        names = [item.parts()[-1] for item in action.bracketed_items()]
        _, columns = stored_behind(self.target_item, names)
        if action.take("DEFAULT VALUES"):
            if self.script.purpose:
                write = self.script.new_write(self.rows(kind, ["1"], tests), action.start)
                write.verb, write.refusal = "MERGE", "INSERT DEFAULT VALUES"
                add_write(self.name, write, self.cursor, self.script)
            return {}
        action.take("OVERRIDING SYSTEM VALUE", "OVERRIDING USER VALUE")
        if not action.take("VALUES"):
            return self._add_whole_rows(Effect.INSERT, action, kind, tests, columns)
        items = action.group().items() if action.peek() == "(" else [spliced(action, action, ".*")]
        values: list[list[Part]] = [["NULL" if i.peek() == "DEFAULT" else i] for i in items]
        query = self.rows(kind, listed(",", values), tests)
        given = _given(names or known_columns(self.target_item, self.script), query)
        for value, output in zip(values, list(query.selects), strict=True):
            if value == ["NULL"]:
                output.replace(exp.var("DEFAULT"))
        write = self.script.new_write(query, action.start, columns)
        write.verb = "MERGE"
        add_write(self.name, write, self.cursor, self.script)
        return given

    def _add_whole_rows(
        self,
        effect: Effect,
        action: Cursor,
        kind: str,
        tests: list[list[Part]],
        columns: tuple[str, ...],
    ) -> dict[str, exp.Expr]:
        """`*` and BY NAME match the source's columns by name, ROW and nothing by position."""
        is_by_name = action.take("*", "ALL BY NAME", "BY NAME")
        left_out = action.rest() if action.peek() == "EXCEPT" else None
        query = self.rows(kind, ["source.*", left_out], tests)
        query.selects[0].set("table", star_of(self.source_item).args["table"])
        given, alias = known_columns(self.source_item, self.script), self.source_item.alias_or_name
        table = self.script.refer(self.name, self.cursor.start).table
        if table and self.adds_columns and not left_out:
            at = self.cursor.start
            named = (name for name in given if name != UNKNOWN_COLUMNS)
            new = (name for name in named if not has_column(self.target_item, name, self.script))
            table.edits += [ColumnEdit(n, at, {"name": n, "location": at}, True) for n in new]
        write = self.script.new_write(query, self.cursor.start, columns)
        write.verb, write.effect, write.partial = "MERGE", effect, True
        write.by_name = bool(is_by_name)
        add_write(self.name, write, self.cursor, self.script)
        names = given if is_by_name else columns or known_columns(self.target_item, self.script)
        return {name: trees.column(one, alias) for name, one in zip(names, given, strict=False)}


def _given(names: Iterable[str], query: exp.Select) -> dict[str, exp.Expr]:
    """Each column's value, apart from the query, which its write takes over."""
    values = (exp.null() if isinstance(one, exp.Var) else one.copy() for one in query.selects)
    return dict(zip(names, values, strict=False))
