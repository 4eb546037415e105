"""Following scripts along the one path that they take, where the graph follows all paths.

A branch is a guard, and a loop is unrolled. What cannot be told stands under a guard that is
refused, which stops a run only if a table depends on it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import repeat
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from lineage.model import Column, DataType, TableKind
from lineage.model.datatype import INTEGER
from lineage.model.versions import Effect, Purpose
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.add_writes import Rows
from lineage.readers.sql.create_table import read_counter
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.procedural.assignments import WRITES, Assignee, note_rows, store, value_of
from lineage.readers.sql.procedural.blocks import Begin, Block, Branches, Declaration, Loop, Plain
from lineage.readers.sql.procedural.code_state import ROW_COUNT, Moment, Target, may_be_set
from lineage.readers.sql.procedural.control_flow import condition, read_bounds
from lineage.readers.sql.procedural.follow_blocks import BlockFollower
from lineage.readers.sql.procedural.stored_code import NOTICE_LEVELS
from lineage.readers.sql.running.constant_rounds import day_of, row_count, with_days_compared
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Counter, Reference, ScriptTable
from lineage.readers.sql.step_tables import assign, changed_rows, guard, has_row, is_one_value
from lineage.readers.sql.unfollowed import not_followed
from lineage.readers.sql.variables import VALUE, Variable
from lineage.sql import trees
from lineage.sql.calls import volatility
from lineage.sql.names import call_name
from lineage.sql.parse.tokens import STRINGS

_MOST_ROUNDS = 2_000
"""The limit for all loops together."""
_DATE = DataType("date")
_CURSOR_WORDS = ("FETCH", "MOVE", "OPEN", "RETURN NEXT", "RETURN QUERY")
_CATALOG_ERRORS = tuple(
    f"{fault}_{kind}"
    for fault in ("DUPLICATE", "UNDEFINED")
    for kind in ("COLUMN", "OBJECT", "SCHEMA", "TABLE")
)
_NOT_RUN = {("OVERRIDING", "USER"), ("COMMIT", "DELETE")}


class Restart(NamedTuple):
    """A statement that sets sequences."""

    moment: int
    text: str
    """The statement in lower case, which names the sequences or their tables."""
    is_to_start: bool


class ExactFollower(BlockFollower):
    def __init__(self, script: Script, parsed: Mapping[SourceFile, list[list[Block]]]) -> None:
        super().__init__(script, parsed)
        self.variables.counts_rows = True
        self.counters: dict[str, Counter | None] = {}
        self.restarts: list[Restart] = []
        self.statement_ends: list[int] = []
        self._numbers: dict[Variable, tuple[exp.Expr, list[ScriptTable]]] = {}
        """The integers and dates that variables hold, while the same guards are in force."""
        self._rounds, self._first_write, self._is_strict = 0, 0, False
        self._handlers = 0
        """How many of the blocks around the code have handlers."""
        self._timings: set[ScriptTable] = set()
        """The variables that depend on the clock or the session."""
        self._code: Cursor

    def follow(self, block: Block) -> None:
        self._code, assigned = block.code, len(self.assigned)
        if not self.is_reached:
            return
        if isinstance(block, Branches):
            self._follow_branches(block)
        elif isinstance(block, Loop):
            self._follow_loop(block)
        elif isinstance(block, Plain):
            self._follow_plain(block)
            self.statement_ends.append(self.order.now)
        elif isinstance(block, Begin) and block.handlers:
            self._follow_handled(block)
        else:
            super().follow(block)
        if isinstance(block, Plain | Declaration) and self.is_reached:
            self._compute(map(self._step_of, self.assigned[assigned:]), block.code)

    def _follow_handled(self, block: Begin) -> None:
        """No handler runs, so whatever would enter one must stop the run."""
        statements = (*block.body, *(one for handler in block.handlers for one in handler))
        writes = any(one.code.restarted().peek() in WRITES for one in statements)
        is_of_catalog = any(word.startswith(_CATALOG_ERRORS) for word in block.code.words())
        what = "whether its handler finds an object to be there"
        with self._refused(what) if writes and is_of_catalog else nullcontext():
            self._handlers += 1
            super().follow(block._replace(handlers=[]))
            self._handlers -= 1

    def _compute(self, steps: Iterable[str], code: Cursor) -> None:
        """Under a handler, compute even unread steps, since they may fail. Timings are spared."""
        for step in map(self.steps.__getitem__, steps):
            writes = step.all_writes[-1:]
            is_timing = any(volatility(node) for write in writes for node in write.query.walk())
            if is_timing or any(r.table in self._timings for w in writes for r in w.references):
                self._timings.add(step)
            elif self._handlers:
                self._forbid(
                    trees.exists(trees.table(step.name.relation), exp.false()), "fails", code
                )

    def _follow_uncalled(self) -> None:
        """Routines that nothing calls do not run, and the others are no gaps."""
        for table in self.script.tables:  # one that nothing reads may still break its rules
            has_required = any(column.not_null for column in table.own_columns)
            has_rules = table.primary_key or table.constraints or has_required
            if (table.inserts and has_rules) or (table.changes and not table.label):
                self.script.named_by_gaps.append(Reference(table.name, table.location, (), table))
        called = {r.listed_name for found in self.routines.values() for r in found if r.is_called}
        self.script.unfollowed[:] = (
            one
            for one in self.script.unfollowed
            if not (one.is_followed and one.codes[0].routine in called)
        )

    # Statements

    def _follow_plain(self, block: Plain) -> None:
        code, script = block.code.restarted(), self.script
        words, is_inside = code.words(), not self.is_script
        self._first_write, self._is_strict = len(script.written), "STRICT" in words
        self._note_counters(code.restarted(), words)
        if is_inside and code.peek() == "RAISE" and code.peek(1) not in NOTICE_LEVELS:
            text = next((token.text for token in code.tokens if token.token_type in STRINGS), "")
            self._forbid(exp.true(), f"it raises an exception{text and ': '}{text}", code)
        elif is_inside and code.take("ASSERT"):
            if (test := condition(code.until((",",)), self)) is not None:
                self._forbid(exp.not_(exp.paren(test).is_(exp.true())), "it does not hold", code)
        elif code.take("REFRESH MATERIALIZED VIEW"):
            self._refresh(code)
        elif (is_inside and code.peek() == "ROLLBACK") or any(
            (code.peek(at), code.peek(at + 1)) in _NOT_RUN
            for at in range(len(code.tokens) * bool(words & {"OVERRIDING", "COMMIT"}))
        ):
            not_followed(code, script, writes_any=True)
        elif code.peek() in ("CALL", "PERFORM"):
            count = len(script.tables)
            with self.order.called(code.start):
                super().follow(block)
            queries = (t.name.relation for t in script.tables[count:] if t.label == "a query")
            self._compute(queries, code)
        elif is_inside and (word := code.take(*_CURSOR_WORDS)):
            with self._refused(word):
                super().follow(block)
        else:
            assigned, count = len(self.assigned), len(script.tables)
            super().follow(block)
            if is_inside and "STRICT" in words and self.assigned[assigned:]:
                rows = trees.select({"rows": trees.count_rows()}, self._step_of(self.assigned[-1]))
                self._forbid(rows.subquery().neq(1), "STRICT needs exactly one row", code)
            made = [table for table in script.tables[count:] if not table.label]
            if code.peek() == "CREATE" and made and self.variables.get(ROW_COUNT):
                note_rows(made[0].name.without_database, code, self)

    def _step_of(self, variable: Variable) -> str:
        return self.variables.steps(variable)[-1]

    def _forbid(self, test: exp.Expr, problem: str, code: Cursor) -> None:
        step = self.new_step("a check", code)
        step.problem = problem
        query = trees.select({"fails": trees.literal(1)}, where=test)
        assign(step, query, code, self.script, code.restarted().peek())

    def _note_counters(self, code: Cursor, words: set[str]) -> None:
        if code.peek() == "CREATE" and "SEQUENCE" in code.part(0, 5).words():
            code.until(("SEQUENCE",))
            is_optional = code.take("SEQUENCE IF NOT EXISTS", "SEQUENCE") != "SEQUENCE"
            if (name := code.name().relation) not in self.counters or not is_optional:
                self.counters[name] = read_counter(name, code)
                self.restarts.append(Restart(self.order.now, name.lower(), True))
        elif "SETVAL" in words or (
            code.peek() in ("ALTER", "TRUNCATE")
            and "ADD" not in words
            and words & {"INCREMENT", "RESTART"}
        ):
            is_to_start = not self.guards and "IDENTITY" in words and "CASCADE" not in words
            self.restarts.append(Restart(self.order.now, code.text.lower(), is_to_start))

    def _refresh(self, code: Cursor) -> None:
        code.take("CONCURRENTLY")
        view = self.script.refer(code.name(), code.start).table
        is_ordered = self.script.purpose is Purpose.RUN_IN_ORDER
        if is_ordered and view and view.definition and view.kind is TableKind.MATERIALIZED_VIEW:
            query, names = view.definition.query.copy(), view.definition.columns
            view.changes.append(write := self.script.new_write(query, code.start, names))
            write.verb, write.effect, write.edits_seen = "REFRESH", Effect.REPLACE, len(view.edits)

    def _after_write(self, event: str, table: Reference, rows: Rows) -> None:
        """No trigger is followed: a table whose writes would fire one is refused."""
        if self.variables.get(ROW_COUNT) and not (table.table and table.table.label):
            names = [one.name for one, _ in self.script.written[self._first_write :]]
            first = self._first_write + (names.index(table.name) if table.name in names else 0)
            step = changed_rows(first, self._code, self.script)
            note_rows(step.name.relation, self._code, self)

    # Variables

    def set_rows(
        self, variable: Variable, query: exp.Query, code: Cursor, verb: str, as_record: bool = False
    ) -> None:
        value = self.with_constants(query.selects[0]) if is_one_value(query) else exp.null()
        super().set_rows(variable, query, code, verb, as_record)
        self._numbers.pop(variable, None)
        held = next(iter(self.steps[variable.step].columns), None)
        datatype = held.type if isinstance(held, Column) else None
        if datatype and value.is_int and datatype.is_integer:
            self._numbers[variable] = value, [*self.guards]
        elif datatype == _DATE and (day := day_of(value)):
            self._numbers[variable] = trees.cast(trees.literal(str(day)), _DATE), [*self.guards]

    def first_row(self, query: exp.Query) -> exp.Query:
        """Without an order, the first of several is arbitrary, and reading it is an error."""
        is_picked = query.args.get("order") and not (query.args.get("limit") or self._is_strict)
        return query.limit(1, copy=False) if is_picked else query

    def with_constants(self, value: exp.Expr) -> exp.Expr:
        def replaced(node: exp.Expr) -> exp.Expr:
            if isinstance(node, exp.Is) and node.right == exp.null() and self._is_there(node.left):
                return exp.Boolean(this=bool(node.args.get("negate")))
            variable = self.variables.whole(node)
            number, guards = self._numbers.get(variable, (node, [])) if variable else (node, [])
            return number.copy() if number is not node and {*guards} <= {*self.guards} else node

        value = super().with_constants(value).transform(replaced).transform(with_days_compared)
        leaves = (node for node in value.walk() if node.is_leaf())
        return simplify(value) if all(node.is_int for node in leaves) else value

    def _is_there(self, lookup: exp.Expr) -> bool:
        """Whether it is `to_regclass` of a table that has been created by now."""
        name = lookup.expressions[0] if call_name(lookup) == "to_regclass" else exp.null()
        parts = name.name.lower().split(".") if name.is_string else None
        table = parts and self.script.find(Name.of(parts), self.script.search_path)
        return bool(table and table.declared and not table.place.guard)

    # Control

    @contextmanager
    def _refused(self, what: str) -> Iterator[None]:
        step = guard(exp.true(), self._code, self.script)
        step.changes[0].refusal, step.changes[0].verb = what, "code"
        with super().guarded(step):
            yield

    @contextmanager
    def guarded(self, step: ScriptTable | None) -> Iterator[None]:
        what = "a choice that depends on more than the tables' rows"
        with super().guarded(step) if step else self._refused(what):
            yield

    def no_jump_since(self, first: int) -> exp.Expr | None:
        """A guard has no row unless those around it have one, so the innermost tells."""
        jumps = self.jumps[first:]
        steps = dict.fromkeys(s for _, own in jumps for s in own[-1:] if s not in self.guards)
        return trees.all_of(map(_is_empty, steps)) if steps else None

    def jump(self, target: Target, arrivals: list[Moment]) -> None:
        if arrivals is target.repeats:  # CONTINUE leaves the round
            after = self.targets[self.targets.index(target) + 1 :]
            target = after[0] if after and after[0].kind == "round" else target
        super().jump(target, target.exits if target.kind == "round" else arrivals)

    def _follow_branches(self, block: Branches) -> None:
        ends: list[Moment] = []
        with ExitStack() as otherwise:
            for written_test, body in block.branches:
                test = condition(written_test, self, block.subject) if written_test else exp.true()
                if test == exp.true():
                    self.follow_all(body)
                    break
                if test != exp.false():
                    code = self._code = written_test or block.code
                    step, start = guard(test, code, self.script) if test else None, self.here()
                    with self.guarded(step):
                        self.follow_all(body)
                    ends += self.here()
                    self.join(start)
                    failed = guard(_is_empty(step), code, self.script) if step else None
                    otherwise.enter_context(self.guarded(failed))
            else:
                if block.code.restarted().peek() == "CASE":
                    self._forbid(exp.true(), "none of its branches fits", block.code)
        self.join([*ends, *self.here()])

    def _follow_loop(self, block: Loop) -> None:
        head = self.prepared(block.head.restarted())
        word = head.take("WHILE", "FOREACH", "FOR")
        with self.scope(block.label), self.target("loop", block.label), ExitStack() as rest:
            variable, values = self._rounds_of(word, head, block)
            for value in repeat(None, _MOST_ROUNDS + 1) if values is None else values:
                test = condition(head.ahead(), self) if word == "WHILE" else exp.true()
                if test == exp.false():
                    return
                self._rounds += 1
                is_known = value if word.startswith("FOR") else test == exp.true()
                if not is_known or self._rounds > _MOST_ROUNDS:
                    break
                if variable and isinstance(value, exp.Query):
                    store([Assignee(variable)], value, head, self, "FOR")
                elif variable and value:
                    self.set_value(variable, value.copy(), head, "FOR")
                first = len(self.jumps)
                with self.target("round"):
                    self.follow_all(block.body)
                if not self.is_reached:
                    return
                if goes_on := self.no_jump_since(first):
                    rest.enter_context(self.guarded(guard(goes_on, head, self.script)))
                    if not word:
                        break
            else:
                return
            self._numbers.clear()
            self._code = block.code
            with self._refused(
                f"a loop without constant bounds, or of over {_MOST_ROUNDS:,} rounds"
            ):
                super().follow(block)

    def _rounds_of(
        self, word: str, head: Cursor, block: Loop
    ) -> tuple[Variable | None, Sequence[exp.Expr] | None]:
        """The variable of a FOR or a FOREACH, and its values if they are constant."""
        if word[:1] != "F" or head.peek(1) != "IN":
            return None, None
        name, values = head.identifier().lower(), None
        with self.attempt(head):
            if head.take("IN ARRAY"):
                array = self.with_constants(value_of(head.ahead(), self))
                is_listed = isinstance(array, exp.Array) and not array.find(exp.Column, exp.Query)
                return self.variables.get(name), array.expressions if is_listed else None
            if head.peek(1 + (head.peek(1) == "(")) == "SELECT" and not read_bounds(head.ahead()):
                return self.variables.get(name), self._constant_rows(head, block)
            sign = -1 if head.take("IN REVERSE", "IN") == "IN REVERSE" else 1
            parts, step = read_bounds(head) or (), head.ahead().items("BY")[1:]
            for token in parts[0].tokens[-1:] if parts else ():
                token.text = token.text.removesuffix(".")  # it has taken the first of two dots
            numbers = [self.with_constants(value_of(part, self)) for part in (*parts, *step)]
            if parts and all(number.is_int for number in numbers):
                first, last, by, *_ = (*(int(number.to_py()) for number in numbers), 1)
                found = range(first, last + sign, max(by, 1) * sign)[: _MOST_ROUNDS + 1]
                values = list(map(trees.literal, found))
        variable = self.new_variable(name, head)
        self.steps[variable.step].columns = [Column(VALUE, head.start, INTEGER)]
        if values is not None:
            self.declare(variable)
        return variable, values

    def _constant_rows(self, head: Cursor, block: Loop) -> list[exp.Expr] | None:
        """A query for each round's row, if the loop's query has a constant number of rows."""
        head.take("IN")
        changing = may_be_set(block.code.part(len(head.tokens), len(block.code.tokens)))
        if any(variable.name in changing for variable in self.variables.named_in(head.ahead())):
            return None
        query = head.ahead().query().unnest()
        count = row_count(self.with_constants(query), _MOST_ROUNDS)
        if count is None or count > _MOST_ROUNDS or not isinstance(query, exp.Select):
            return None
        return [query.limit(1).offset(at) for at in range(count)]


def _is_empty(step: ScriptTable) -> exp.Expr:
    return exp.Not(this=has_row(step.name.relation))
