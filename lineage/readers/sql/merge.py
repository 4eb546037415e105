"""MERGE, as one write for each WHEN. All of them see the table as it was before."""

from sqlglot import exp

from lineage.model.versions import Effect
from lineage.readers.sql.add_writes import add_write, from_items, stored_behind, tell_triggers
from lineage.readers.sql.change_rows import (
    OPTIONS,
    Part,
    Returned,
    add_change,
    as_changed,
    clause,
    listed,
    new_values,
    read_assignments,
    read_returning,
    read_top,
    returned,
    spliced,
    star_of,
)
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.script import Script, ScriptTable
from lineage.readers.sql.step_tables import assign, new_step

_ENDS = OPTIONS | {"WHEN", "OUTPUT", "RETURNING"}
_KINDS = ("MATCHED", "NOT MATCHED BY SOURCE", "NOT MATCHED BY TARGET", "NOT MATCHED")


def merge(cursor: Cursor, script: Script, prefix: Cursor | None) -> Returned | None:
    """What follows MERGE. The prefix is a WITH clause that came before it."""
    statement = _Merge(cursor, script, prefix)
    with script.order.together():
        while cursor.take("WHEN"):
            statement.when(clause(cursor, _ENDS))
    outputs = clause(cursor, OPTIONS) if cursor.take("OUTPUT") else read_returning(cursor)
    if not statement.earlier or (cursor and cursor.peek() not in ("OPTION", "LOG")):
        raise cursor.unexpected("WHEN")
    result = None
    if outputs:
        query = statement.rows("MATCHED", [_without_action(outputs.until(("INTO",)))], [])
        with script.order.together(script.order.now):
            result = returned(as_changed(query, statement.target_item, {}), outputs, cursor, script)
    for event in statement.events:
        tell_triggers(event, script.refer(statement.name, cursor.start), statement.step, script)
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
        cursor.take("WITH SCHEMA EVOLUTION")
        cursor.take("INTO")
        table = cursor.until(("USING", "WITH"))
        if cursor.take("WITH"):  # hints
            cursor.skip()
        self.target = spliced(cursor, table, cursor.until(("USING",)))
        cursor.expect("USING")
        self.joined = clause(cursor, ("WHEN",))
        *sources, self.on = self.joined.ahead().items("ON", "USING") or [self.joined]
        if not sources:
            raise cursor.unexpected("ON and a condition")
        self.source = self.joined.part(0, len(self.joined.tokens) - len(self.on.tokens) - 1)
        self.is_by_name = self.joined.peek(len(self.source.tokens)) == "USING"
        self.earlier: dict[str, list[Cursor]] = {}
        self.events: dict[str, None] = {}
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

    def rows(self, kind: str, outputs: list[Part], tests: list[list[Part]]) -> exp.Select:
        own, other = (self.target, self.source) if "SOURCE" in kind else (self.source, self.target)
        sources: list[Part] = [own, "JOIN", other, "ON", self.on]
        if kind != "MATCHED":
            sources = [own]
            tests = [["NOT EXISTS (SELECT 1 FROM", other, "WHERE", self.on, ")"], *tests]
        where = ["WHERE", *listed("AND", tests)] if tests else []
        query = spliced(
            self.cursor, self.prefix, "SELECT", *outputs, "FROM", *sources, *where
        ).query()
        if not isinstance(query, exp.Select):
            raise self.on.unexpected("one condition")
        return query

    def step(self, age: str) -> ScriptTable:
        query = self.rows("MATCHED", ["1"], [])
        query.set("expressions", [star_of(self.target_item)])
        step = new_step(f"the {age} rows", self.cursor, self.script)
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
        if verb == "DELETE":
            add_change(self.name, self.rows(kind, ["1"], tests), (), "MERGE", part, self.script)
        elif verb in ("INSERT", "UPDATE"):
            (self._insert if verb == "INSERT" else self._update)(action, kind, tests)
        else:
            return
        self.events[verb] = None
        if part.take("DELETE WHERE"):  # Oracle's, which sees the new values
            with self.script.order.together(self.script.order.now):
                query = self.rows(kind, ["1"], [*tests, ["(", part.rest(), ")"]])
                add_change(self.name, query, (), "MERGE", part, self.script)

    def _update(self, action: Cursor, kind: str, tests: list[list[Part]]) -> None:
        if not action.take("SET") or action.peek() == "*":
            self._add_whole_rows(Effect.UPDATE, action, kind, tests, ())
            return
        assignments = read_assignments(action)
        query = self.rows(kind, listed(",", [one.value for one in assignments]), tests)
        values = new_values(assignments, query, [self.target_item], self.script)[0]
        query.set("expressions", list(values.values()))
        _, columns = stored_behind(self.target_item, list(values))
        add_change(self.name, query, columns, "MERGE", action, self.script)

    def _insert(self, action: Cursor, kind: str, tests: list[list[Part]]) -> None:
        names = (
            [item.parts()[-1] for item in action.group().items()] if action.peek() == "(" else []
        )
        _, columns = stored_behind(self.target_item, names)
        if action.take("DEFAULT VALUES"):
            return
        action.take("OVERRIDING SYSTEM VALUE", "OVERRIDING USER VALUE")
        if not action.take("VALUES"):
            self._add_whole_rows(Effect.INSERT, action, kind, tests, columns)
            return
        items = action.group().items() if action.peek() == "(" else [spliced(action, action, ".*")]
        values: list[list[Part]] = [["NULL" if i.peek() == "DEFAULT" else i] for i in items]
        query = self.rows(kind, listed(",", values), tests)
        for value, output in zip(values, list(query.selects), strict=True):
            if value == ["NULL"]:
                output.replace(exp.var("DEFAULT"))
        write = self.script.new_write(query, action.start, columns)
        write.verb = "MERGE"
        add_write(self.name, write, self.cursor, self.script)

    def _add_whole_rows(
        self,
        effect: Effect,
        action: Cursor,
        kind: str,
        tests: list[list[Part]],
        columns: tuple[str, ...],
    ) -> None:
        """`*` and BY NAME match the source's columns by name, ROW and nothing by position."""
        is_by_name = action.take("*", "ALL BY NAME", "BY NAME")
        left_out = action.rest() if action.peek() == "EXCEPT" else None
        query = self.rows(kind, ["source.*", left_out], tests)
        query.selects[0].set("table", star_of(self.source_item).args["table"])
        write = self.script.new_write(query, self.cursor.start, columns)
        write.verb, write.effect, write.partial, write.by_name = (
            "MERGE",
            effect,
            True,
            bool(is_by_name),
        )
        add_write(self.name, write, self.cursor, self.script)
