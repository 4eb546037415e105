"""The procedures, functions, triggers and tasks that the scripts define, ready to be called."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlglot import TokenType

from lineage.graph_search import reachable
from lineage.model import LineageError
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.procedural.block_grammar import parse_blocks
from lineage.readers.sql.procedural.blocks import Begin, Block, Definition, Faulty, Plain
from lineage.readers.sql.procedural.languages import language_of
from lineage.readers.sql.script import Unfollowed
from lineage.readers.sql.script_table import Reference
from lineage.readers.sql.split_script import quoted_code
from lineage.readers.sql.unfollowed import read_search_path
from lineage.readers.sql.variables import Scope, join_marks
from lineage.sql.parse.tokens import STRINGS, places, word_of

_OWN_LANGUAGES = ("", "plpgsql", "sql")
_EFFECTS = {"call", "create", "delete", "execute", "insert", "merge", "truncate", "update"}
AFTER_RETURNS = phrases("""
    AS BEGIN CALLED COMMENT CONTAINS COST DETERMINISTIC EXTERNAL HANDLER IMMUTABLE LANGUAGE
    LEAKPROOF MEMOIZABLE NOT NULL OPTIONS PARALLEL READS REMOTE RETURN RETURNS ROWS SECURITY SET
    STABLE STRICT SUPPORT TRANSFORM VOLATILE WINDOW
""")
_MODES = ("IN OUT", "INOUT", "IN", "OUT", "VARIADIC")
BEFORE_VALUE = ("DEFAULT", "=", ":=")
NOTICE_LEVELS = ("DEBUG", "INFO", "LOG", "NOTICE", "WARNING")
"""The levels of RAISE that do not stop the code."""
# In `timestamp with time zone`, the first word is not the parameter's name.
_SECOND_WORDS_OF_TYPES = phrases("( [ . % ARRAY PRECISION VARYING WITH WITHOUT")


class WrittenParameter(NamedTuple):
    name: str
    mode: str
    type: Cursor
    default: Cursor | None


def read_parameters(head: Cursor) -> list[WrittenParameter]:
    """Pass those that follow a routine's name."""
    join_marks(head.tokens, lambda name: name[0] == "@")
    listed = head.group() if head.peek() == "(" else head.part(0, 0)
    if head.peek().startswith("@"):
        listed = head.part(head.at, len(head.tokens) - 1).until(("WITH", "FOR"))  # before AS
    return [
        _parameter(item) for item in listed.items(",", "ORDER BY") if item and not item.take("*")
    ]


def _parameter(item: Cursor) -> WrittenParameter:
    is_out = item.peek(len(item.tokens) - 1) in ("OUT", "OUTPUT")
    item = item.part(0, len(item.tokens) - is_out)
    mode = item.take(*_MODES)
    head = item.until(BEFORE_VALUE)
    has_name = len(head.tokens) > 1 and head.peek(1) not in _SECOND_WORDS_OF_TYPES
    name = variable_name(head) if has_name or not item.traits.unnamed_parameters else ""
    mode = "INOUT" if is_out else mode or head.take(*_MODES)
    head.take("AS", "NOCOPY")
    default = item.until(("COMMENT",)) if item.take(*BEFORE_VALUE) else None
    return WrittenParameter(name, mode, head.until(("COMMENT", "NOT", "READONLY")), default)


def variable_name(code: Cursor) -> str:
    """Pass a name, which may have a mark."""
    if code.peek()[:1] in ("@", ":", "$", "#") and code.tokens[code.at].token_type is TokenType.VAR:
        code.at += 1
        return code.peek(-1).lower()
    return code.identifier()


def language_named(head: Cursor) -> str:
    named = (at + 1 for at in range(len(head.tokens) - 1) if head.peek(at - head.at) == "LANGUAGE")
    return next((head.tokens[at].text.lower() for at in named), "")


def quoted_blocks(head: Cursor, *before: str) -> list[Block] | None:
    """The code in the first string that follows one of these words, unless it is not SQL."""
    found = [at for at in places(head.tokens, *STRINGS) if head.peek(at - head.at - 1) in before]
    if not found or language_named(head) not in _OWN_LANGUAGES:
        return None
    try:
        code = quoted_code(head.part(found[-1], found[-1] + 1))
    except LineageError as error:
        return [Faulty(head, error)]
    while code.take("#"):  # an option of the compiler
        code.at += 2
    return list(parse_blocks(code, in_body=True))


@dataclass(eq=False)
class StoredCode:
    name: Name
    definition: Definition
    after_name: Cursor
    search_path: tuple[str, ...]
    scopes: list[Scope] = field(default_factory=list)
    """The scopes of its package, or of the routine in which it is declared."""
    description: str = ""
    is_local: bool = False
    is_early: bool = True
    """Its definition is still to be read."""
    is_called: bool = False
    is_disabled: bool = False
    is_unread: bool = False
    """It is a function with a gap in it, and so one gap as a whole."""
    needs_caller: bool = False
    """It returns more than constants, or runs dynamic SQL."""
    stretches: list[tuple[int, int]] = field(default_factory=list)
    """The first and last moment of each time that it was followed."""
    calls: dict["StoredCode", None] = field(default_factory=dict)
    function_keys: set[tuple[str, ...]] = field(default_factory=set)
    """Its keys in `Script.functions`."""
    fired_by: Reference | None = None
    gaps: list[Unfollowed] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.definition.kind

    @property
    def listed_name(self) -> str:
        return self.name.without_database

    @property
    def signature(self) -> tuple[object, ...]:
        """What tells it from a routine that it does not replace."""
        has_overloads = language_of(self.after_name.dialect).declares_before_begin
        kinds = [one.type.text.lower() for one in self.inputs if has_overloads]
        head = self.after_name.restarted()
        head.until(("ON",))
        table = head.peek(1), head.peek(3) * (head.peek(2) == ".")
        return self.listed_name.lower(), self.kind, *(table if self.kind == "TRIGGER" else kinds)

    @cached_property
    def _head(self) -> tuple[list[WrittenParameter], Cursor]:
        head = self.after_name.restarted()
        return read_parameters(head) if self.kind not in ("TRIGGER", "TASK") else [], head.rest()

    @property
    def parameters(self) -> list[WrittenParameter]:
        return self._head[0]

    @property
    def inputs(self) -> list[WrittenParameter]:
        """The parameters that a call gives."""
        gives_all = self.kind == "PROCEDURE" or not self.after_name.traits.unnamed_parameters
        return [one for one in self.parameters if gives_all or one.mode != "OUT"]

    @property
    def returns(self) -> Cursor:
        """The type that it returns, as written."""
        head = self._head[1].restarted()
        head.until(("RETURNS", "RETURN"))
        head.take("RETURNS SETOF", "RETURNS", "RETURN")
        return head.until(AFTER_RETURNS | {"IS", "PIPELINED", "WITH"})

    @property
    def returns_rows(self) -> bool:
        return not self._head[1].words().isdisjoint(("SETOF", "TABLE"))

    @cached_property
    def body(self) -> list[Block] | None:
        """None if it is in another language."""
        if self.definition.body:
            return [self.definition.body]
        is_code = self.after_name.traits.quoted_body == "statement" or self.kind == "PROCEDURE"
        is_block = any(
            token.text.lstrip()[:7].upper().startswith(("BEGIN", "DECLARE"))
            for token in self.after_name.tokens
        )
        return quoted_blocks(self.after_name, "AS") if is_code or is_block else None

    @cached_property
    def _body_words(self) -> list[str]:
        return [
            word_of(t).lower() or t.text.lower() * (t.token_type not in STRINGS)
            for b in self.body or ()
            for t in b.code.tokens
        ]

    @cached_property
    def words(self) -> set[str]:
        """The words of its body, in lower case."""
        return set(self._body_words)

    @cached_property
    def called_words(self) -> set[str]:
        """The words that stand where a routine's name does."""
        words = ["", *self._body_words, ""]
        return {
            word
            for before, word, after in zip(words, words[1:], words[2:], strict=False)
            if before not in ("end", "into") and (after in ("(", "@") or "exec" in before)
        }

    @cached_property
    def is_query(self) -> bool:
        """It is a function whose body is one query or expression, which the resolver follows."""
        blocks = self.body
        if self.kind != "FUNCTION" or blocks is None:
            return self.kind == "FUNCTION" and language_named(self.after_name) in ("", "sql")
        if (
            len(blocks) == 1
            and isinstance(blocks[0], Begin)
            and (blocks[0].code.peek() != "BEGIN" or blocks[0].code.peek(1) == "ATOMIC")
        ):
            blocks = blocks[0].body
        is_one = len(blocks) == 1 and isinstance(blocks[0], Plain) and not self.words & _EFFECTS
        return is_one and not language_of(self.after_name.dialect).bare_calls

    def has_effects(self, routines: Mapping[str, Sequence["StoredCode"]]) -> bool:
        """Whether it may write a table, by the look of its words and of those that it names."""
        head = self.after_name
        if head.traits.only_volatile_functions_write and head.words() & {"IMMUTABLE", "STABLE"}:
            return False
        if language_of(self.after_name.dialect).select_assigns and self.kind == "FUNCTION":
            return False
        return any(one.words & _EFFECTS for one in self.with_named(routines))

    def may_recurse(self, routines: Mapping[str, Sequence["StoredCode"]]) -> bool:
        def called(one: StoredCode) -> Iterable[StoredCode]:
            return (r for word in one.called_words & routines.keys() for r in routines[word])

        return self in reachable(called(self), called)

    def with_named(self, routines: Mapping[str, Sequence["StoredCode"]]) -> Iterable["StoredCode"]:
        """Itself, and the routines that it may call."""
        return reachable(
            [self], lambda one: (r for w in one.words & routines.keys() for r in routines[w])
        )

    def path_from(self, callers: tuple[str, ...]) -> tuple[str, ...]:
        """Where its body looks for tables."""
        head = self.after_name.restarted()
        head.until(("SEARCH_PATH",))
        if head.take("SEARCH_PATH TO", "SEARCH_PATH ="):
            return read_search_path(head)
        if language_of(head.dialect).execute_takes_text:
            return tuple(dict.fromkeys((*callers, *self.search_path)))
        return tuple(filter(None, (self.own_schema, *self.search_path)))

    @property
    def own_schema(self) -> str:
        """Where its body looks first, beside its path."""
        traits, schema = self.after_name.traits, self.name.schema
        is_searched = not (self.scopes or traits.table_names_are_paths or traits.native)
        return schema * (
            is_searched and schema not in ("public", traits.default_schema, *self.search_path)
        )

    def places_of(self, names: Sequence[str]) -> list[int] | None:
        """The parameter that takes each argument, or None if the call does not fit."""
        listed = [self.parameters.index(one) for one in self.inputs]
        by_name = {self.parameters[at].name.lower(): at for at in listed}
        if listed and self.parameters[listed[-1]].mode == "VARIADIC":
            listed += listed[-1:] * len(names)
        try:
            found = [by_name[name] if name else listed[at] for at, name in enumerate(names)]
        except LookupError:
            return None
        missing = (self.parameters[at] for at in listed if at not in found)
        return found if all(one.default or "OUT" in one.mode for one in missing) else None
