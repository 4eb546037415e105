"""What is known while code is followed: its calls, the guards over it, and where it may jump.

Each block is walked once. A branch or a loop is recorded as a join of moments in `script.order`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from lineage.graph_search import reachable
from lineage.model import Gap, LineageError
from lineage.readers.sql.cursor import Cursor, Name
from lineage.readers.sql.names_in_code import Mentions
from lineage.readers.sql.procedural.blocks import Block, Handler
from lineage.readers.sql.procedural.constant_text import NOT_KNOWN, Texts, any_of
from lineage.readers.sql.procedural.stored_code import StoredCode
from lineage.readers.sql.procedural.variable_values import Values
from lineage.readers.sql.run_order import Join, Place
from lineage.readers.sql.script import Code, Script, Unfollowed
from lineage.readers.sql.script_table import ScriptTable
from lineage.readers.sql.split_script import copied
from lineage.readers.sql.step_tables import guard
from lineage.readers.sql.unfollowed import add_code, code_of, note, note_error, unfollowed_gap
from lineage.readers.sql.variables import Variable, join_marks
from lineage.sql import trees
from lineage.sql.parse.tokens import STRINGS, Tokens, word_of

ROW_COUNT, FETCHED = "the row count", "@@fetch_status"
"""The names of the variables that the engine sets after each statement."""
_ENDS_INTO = ("(", ";", "=", ":=", "from", "select", "using")


class Moment(NamedTuple):
    number: int
    known: dict[Variable, Texts]


@dataclass(eq=False)
class Target:
    """What a statement may leave early: a routine, a loop, a block, or a block with handlers."""

    kind: str
    label: str = ""
    exits: list[Moment] = field(default_factory=list)
    repeats: list[Moment] = field(default_factory=list)
    catches_no_rows: bool = False


@dataclass(eq=False)
class Frame:
    """One call of a routine, or a script."""

    routine: StoredCode | None = None
    parameters: list[Variable] = field(default_factory=list)
    result: Variable = field(default_factory=lambda: Variable(""))
    outputs: Sequence[Variable] = ()
    """The variables of which a function makes its result."""
    skip_row: Callable[[], None] | None = None
    """What RETURN NULL does in a trigger that runs before its write."""
    start: Join | None = None
    returns: list[Join] = field(default_factory=list)
    """The moments after its calls of itself."""
    end: int = 0
    gotos: dict[str, list[Moment]] = field(default_factory=dict)
    labels: dict[str, Join] = field(default_factory=dict)
    without_rows: list[Handler] = field(default_factory=list)
    """The handlers for NOT FOUND."""


class Transaction(NamedTuple):
    start: int
    statements: list[Cursor]


class NotFollowedError(Exception):
    def __init__(self, what: str, fix: str, mentions: Mentions) -> None:
        self.what, self.fix, self.mentions = what, fix, mentions


class Session(Values, ABC):
    def __init__(self, script: Script) -> None:
        super().__init__(script)
        self.shared: dict[StoredCode, tuple[Frame, ScriptTable] | None] = {}
        """The routines that are followed once for many calls, with the step of those calls."""
        self.passed: set[object] = set()
        """The values that those calls have given, each with its branch. Most repeat."""
        self.reused: dict[tuple[StoredCode, str], tuple[Frame, ScriptTable]] = {}
        """The same within one session, where a later call jumps back into the body."""
        self.emptied: set[str] = set()
        """The words of the statements that have ended all earlier sources of a table."""
        self.outdated: dict[str, Tokens] = {}
        """For an inlined query: what reads its value from a step instead."""
        self.firing: set[StoredCode] = set()
        self.calls_in_queries: list[tuple[StoredCode, Place | None, Unfollowed]] = []
        self.frames = [Frame()]
        self.targets: list[Target] = []
        self.guards: list[ScriptTable] = []
        self.jumps: list[tuple[Target, list[ScriptTable]]] = []
        self.is_reached = True
        self.is_scheduled = False
        """The code belongs to a routine that nothing calls."""
        self.is_script = True
        """No block stands around the code."""
        self.collector: Variable | None = None
        """Takes the rows of bare queries."""
        self.session_start = 0
        self.statement_start = 0
        """The moment before the plain statement that is being read."""
        self.previous: Cursor | Variable | None = None
        """The statement before it or, for a call, its result."""
        self.statement_count = 0
        self.transaction: Transaction | None = None

    @abstractmethod
    def follow(self, block: Block) -> None: ...

    @abstractmethod
    def with_calls_made(self, query: exp.Query, code: Cursor) -> exp.Query:
        """Follow the routines that it calls once, and put their results in their places."""

    @abstractmethod
    def rows_from(self, code: Cursor) -> exp.Query:
        """The rows of a query, of a write, of a cursor or of dynamic SQL."""

    def routines_named(self, name: Name, kinds: Sequence[str] = ()) -> list[StoredCode]:
        """The nearest routines of this name. Without a schema, those of any schema may do."""
        scopes, path = self.variables.scopes, self.script.search_path
        defaults = ("public", self.script.traits.default_schema)
        schema = "" if name.schema.lower() in defaults else name.schema.lower()

        def distance(one: StoredCode) -> int | None:
            own = "" if one.name.schema.lower() in defaults else one.name.schema.lower()
            is_in_sight = one.scopes and any(scope is one.scopes[-1] for scope in scopes)
            if is_in_sight and schema in ("", own):
                return 0
            if one.scopes:
                return 1 if own == schema != "" and not one.is_local else None
            if name.schema:
                return 1 if own == schema else None if own else 2
            return 1 + path.index(own) if own in path else len(path) + (2 if own else 1)

        namesakes = self.routines.get(name.relation.lower(), ())
        fitting = (r for r in namesakes if (r.kind in kinds if kinds else r.kind != "TRIGGER"))
        found = {r: (r.is_early, far) for r in fitting if (far := distance(r)) is not None}
        return [one for one in found if found[one] == min(found.values())]

    def has_written(self, routine: StoredCode) -> bool:
        """Whether it wrote a permanent table in any call so far."""
        stretches = (
            s for one in reachable([routine], lambda r: r.calls) for s in one.stretches[:1]
        )
        return any(self.script.tables_between(*one)[1] for one in (*routine.stretches, *stretches))

    @contextmanager
    def scheduled(self, routine: StoredCode) -> Iterator[None]:
        """Follow a routine that nothing calls, in a session of its own, as a scheduler would."""
        known, self.is_scheduled = dict(self.variables.known), True
        self.statement_count, self.transaction, self.session_start = 0, None, self.order.now
        self.script.start_file(routine.definition.code.file.name)
        with self.order.inside(routine.listed_name, is_called=False):
            yield
        self.variables.known, self.is_scheduled, self.is_reached = known, False, True

    @contextmanager
    def collecting(self, code: Cursor) -> Iterator[Variable]:
        """Gives the variable that takes the rows of the bare queries inside."""
        outside = self.collector
        self.collector = self.new_variable("a result", code, is_record=True)
        try:
            yield self.collector
        finally:
            self.collector = outside

    # Moments

    def here(self) -> list[Moment]:
        return [Moment(self.order.now, dict(self.variables.known))] if self.is_reached else []

    def join(self, moments: Sequence[Moment]) -> Join:
        """Go on from any of these."""
        self.is_reached = bool(moments)
        known = self.variables.known = dict(moments[0].known if moments else self.variables.known)
        for variable in {v for moment in moments[1:] for v in (*known, *moment.known)}:
            held = [one for moment in moments for one in moment.known.get(variable, NOT_KNOWN)]
            known[variable] = tuple(dict.fromkeys(held)) if variable.is_record else any_of(held)
        return self.order.join(*[moment.number for moment in moments] or [self.order.now])

    def jump(self, target: Target, arrivals: list[Moment]) -> None:
        arrivals += self.here()
        self.jumps.append((target, list(self.guards)))
        self.is_reached = False

    @contextmanager
    def target(self, kind: str, label: str = "") -> Iterator[Target]:
        self.targets.append(target := Target(kind, label))
        first = len(self.jumps)
        try:
            yield target
        finally:
            self.targets.pop()
            self.jumps[first:] = [jump for jump in self.jumps[first:] if jump[0] is not target]
        if target.exits:
            self.join([*self.here(), *target.exits])

    @contextmanager
    def guarded(self, step: ScriptTable | None) -> Iterator[None]:
        depth = len(self.guards)
        self.guards += filter(None, [step])
        try:
            with self.order.guarded(step):
                yield
        finally:
            del self.guards[depth:]

    @contextmanager
    def maybe(self, step: ScriptTable | None = None) -> Iterator[None]:
        """What is done inside may also be left undone."""
        before = self.here()
        with self.guarded(step):
            yield
        self.join([*before, *self.here()])

    def each_of(self, choices: Sequence[Callable[[], object]]) -> None:
        """One of them runs, and nothing tells which."""
        if len(choices) == 1:
            choices[0]()
            return
        start, ends = self.here(), list[Moment]()
        for choice in choices:
            self.join(start)
            with self.guarded(None):
                choice()
            ends += self.here()
        self.join(ends)

    def follow_all(self, blocks: Iterable[Block]) -> None:
        """What may jump away also steers all that it would skip."""
        with ExitStack() as rest:
            for block in blocks:
                first = len(self.jumps)
                self.follow(block)
                if self.is_reached and (test := self.no_jump_since(first)):
                    rest.enter_context(self.guarded(guard(test, block.code, self.script)))

    def pass_over(self, blocks: Iterable[Block]) -> None:
        """This call does not run them, but the routine's page lists what they read and write."""
        routine = self.frames[-1].routine
        for block in blocks:
            if routine and block.code.start not in (one.gap.location for one in routine.gaps):
                routine.gaps.append(named := Unfollowed(Gap(block.code.start, "")))
                add_code(named, code_of(block.code, self.script), self.script)

    def no_jump_since(self, first: int) -> exp.Expr | None:
        jumps = (guards for _, guards in self.jumps[first:])
        steps = dict.fromkeys(s for guards in jumps for s in guards if s not in self.guards)
        rows = [trees.select({"taken": trees.literal(1)}, s.name.relation) for s in steps]
        return exp.Not(this=exp.Exists(this=trees.union_all(rows))) if rows else None

    # Faults

    @contextmanager
    def attempt(self, code: Cursor, *results: Variable) -> Iterator[None]:
        """A fault makes the statement a gap, which may have set any variable that it names."""
        script, first, written = self.script, len(self.script.unfollowed), code.restarted()
        found, called = Mentions(), list[StoredCode]()
        try:
            yield
        except NotFollowedError as error:
            whole = replace(code_of(code, script), mentions=error.mentions)
            gap = unfollowed_gap(error.what, code.start, error.fix)
            note(gap, whole, script).needs_writes = True
        except LineageError as error:
            is_built = len(set(self.frames)) < len(self.frames)  # its text may be our guess
            for fault in error.diagnostics:
                note_error(replace(fault, severity="warning") if is_built else fault, code, script)
            found.reads_any = found.writes_any = written.peek() in ("EXEC", "EXECUTE")
            words = self.routines.keys() & code.all_texts()
            named = (one for word in sorted(words) for one in self.routines[word])
            called += dict.fromkeys(r for one in named for r in one.with_named(self.routines))
        else:
            return
        found.reads += (step.name for step in self.guards)
        found.reads += self.variables.tables_behind(written)
        for variable in (*results, *self._set_by(written)):
            variable.step = variable.step or self.new_variable(variable.name, code).step
            found.writes += (Name("", "", step) for step in self.variables.steps(variable))
            self.forget(variable)
        for noted in script.unfollowed[first:]:
            add_code(noted, Code(found, (), ""), script)
            for one in () if script.traits.native else called:  # there, `add_code` knows them
                add_code(noted, code_of(one.definition.code, script), script)
            noted.gap = replace(noted.gap, changes_rows=not self.is_scheduled)
            for routine in filter(None, (frame.routine for frame in self.frames)):
                routine.gaps.append(noted)

    def _set_by(self, code: Cursor) -> list[Variable]:
        """A call may set any of its arguments."""
        word, set_here = code.restarted().peek(), may_be_set(code)
        is_call = word == "CALL" or (self.language.bare_calls and _is_call(code.restarted()))
        found = [one for one in self.variables.named_in(code) if is_call or one.name in set_here]
        if word in ("RETURN", "PIPE", "SELECT", "WITH"):
            found += filter(None, (self.collector, self.frames[-1].result))
        if word in ("DELETE", "INSERT", "MERGE", "PERFORM", "SELECT", "UPDATE", "WITH"):
            found += filter(None, [self.variables.get(ROW_COUNT)])
        return [one for one in found if one.step]

    def prepared(self, code: Cursor, *, is_kept: bool = False) -> Cursor:
        """The rest of the code, ready to be read. Code that is kept may be read again."""
        copy = copied(code) if self.frames[1:] or is_kept else code.ahead()
        language, variables = self.language, self.variables
        if language.mark == "@" and (
            language.undeclared_variables or copy.peek() in ("DECLARE", "EXEC", "EXECUTE")
        ):
            join_marks(copy.tokens, lambda name: name[0] == "@" != name[1:2])
        for token in copy.tokens if language.undeclared_variables else ():
            name = word_of(token).lower()
            if name[:1] == "@" != name[-1:] and not variables.get(name):
                variables.of_session[name] = self.new_variable(name, code)
        variables.write_into(copy)
        return copy

    def add_rows(self, variable: Variable, query: exp.Query, code: Cursor, verb: str) -> None:
        before = (
            self.here() if variable.shapes or variable.is_typed or not variable.is_record else []
        )
        self.set_rows(variable, query, code, verb)
        self.join([*before, *self.here()])


def _is_call(code: Cursor) -> bool:
    """Whether it is only a name and its arguments."""
    name = code.until(("(",))
    is_name = len(name.items(".")) * 2 == len(name.tokens) + 1
    return is_name and word_of(code.tokens[-1]) == ")"


def may_be_set(code: Cursor) -> set[str]:
    """The words that stand where a variable is set, in lower case. They may be too many."""
    found, is_into = set(), False
    words = [t.text.lower() if t.token_type not in STRINGS else "" for t in code.tokens]
    for at, word in enumerate(words):
        before, after = words[at - 1] if at else ";", "".join(words[at + 1 : at + 3])
        is_into = before == "set" or ((is_into or word.endswith("into")) and word not in _ENDS_INTO)
        is_first = before in (";", "for", "foreach", "open", "declare", "let")
        if is_into or is_first or after.startswith((":=", "=", "+=", "out")):
            found |= {word, before + word, word.lstrip(":")}
    return found
