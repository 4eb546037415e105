"""The variables that a statement can see. Each is a step, which a query that names it reads."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from lineage.model.versions import STEP_MARK
from lineage.readers.sql.cursor import Cursor, Name, phrases
from lineage.readers.sql.procedural.languages import Language, language_of
from lineage.readers.sql.sql_in_strings import HOLE
from lineage.sql import trees
from lineage.sql.annotations import VARIABLE, VARIABLES
from lineage.sql.names import point_at
from lineage.sql.parse.tokens import (
    BRACKETS,
    ENDS_OPERAND,
    Tokens,
    closing,
    like,
    places,
    word_at,
    written,
)

VALUE = "value"
"""The column of a variable's step."""
_OPERATORS = frozenset("+-*/%&|^")
_MAY_BE_COLUMN = re.compile(
    rf"(?!([cgilopv]{{0,2}}|arg|in|out|param|quoted|var)_|.*{STEP_MARK.pattern})\w+", re.IGNORECASE
)
"""A table that nothing defines may have such a name too. Prefixes like `v_` mark variables."""
_ABOUT_ROWS = phrases("COUNT EXISTS FIRST FOUND ISOPEN LAST LIMIT NEXT NOTFOUND PRIOR ROWCOUNT")
"""What a list or a cursor is asked."""


@dataclass(eq=False)
class Variable:
    name: str
    step: str = ""
    """It holds the value, or the rows of a record or a table variable."""
    is_table: bool = False
    is_record: bool = False
    """Its steps are in `Variables.known`."""
    is_list: bool = False
    is_typed: bool = False
    """Its declaration gives the record's fields."""
    shapes: dict[object, str] = field(default_factory=dict)
    """A record without a type has a step for each kind of query that has filled it."""
    cursor: "tuple[Cursor, Cursor, list[Scope]] | None" = None
    """A cursor's parameters and query, and what they can see."""
    changed: dict[str, None] = field(default_factory=dict)
    """The fields that were set one by one."""
    constant: exp.Expr | None = None
    """The literal that a call gave this parameter, while nothing may have changed it."""
    function: Name | None = None
    """It is no variable, but the short name of this function."""


class Scope(NamedTuple):
    label: str
    names: dict[str, Variable]


@dataclass
class Variables:
    language: Language = Language()  # noqa: RUF009 (it is a tuple)
    scopes: list[Scope] = field(default_factory=list)
    """Outermost first."""
    of_session: dict[str, Variable] = field(default_factory=dict)
    packages: dict[str, Scope] = field(default_factory=dict)
    known: dict[Variable, tuple[str, ...]] = field(default_factory=dict)
    """At this moment: the texts that a variable may hold, or the steps that may hold a record."""
    fields: dict[str, Sequence[str]] = field(default_factory=dict)
    """Of records' steps, where the text of the code tells them."""
    inlined: dict[str, Tokens] = field(default_factory=dict)
    """The values that stand in the place of `$name` and `getvariable('name')`."""

    counts_rows: bool = False
    """For a run: FOUND is a truth value, and a row count is never NULL."""

    @property
    def _has_any(self) -> bool:
        return bool(self.of_session or self.packages or any(scope.names for scope in self.scopes))

    def get(self, name: str) -> Variable | None:
        found = (scope.names[name] for scope in reversed(self.scopes) if name in scope.names)
        return next(found, None) or self.of_session.get(name)

    def find(self, parts: Sequence[str]) -> tuple[Variable, int] | None:
        """The variable with which a dotted name starts, and the number of its parts."""
        parts = [part.lower() for part in parts]
        if len(parts) > 1:
            labelled = [scope for scope in self.scopes if scope.label == parts[0]]
            for scope in filter(None, (*labelled[::-1], self.packages.get(parts[0]))):
                if parts[1] in scope.names:
                    return scope.names[parts[1]], 2
            if member := self.get(".".join(parts[:2])):
                return member, 2
        variable = self.get(parts[0])
        return (variable, 1) if variable else None

    def meant_by(self, value: exp.Expr) -> tuple[Variable | None, str]:
        """The variable that an expression is, or of which it is the given field."""
        parts = [part.name for part in value.parts] if isinstance(value, exp.Column) else [""]
        variable, length = self.find(parts) or (None, len(parts))
        return variable, "".join(parts[length:][:1])

    def whole(self, value: exp.Expr) -> Variable | None:
        variable, member = self.meant_by(value)
        return None if member else variable

    def starting(self, code: Cursor) -> tuple[Variable, int] | None:
        """The same for the name that comes next."""
        end = code.at + (3 if code.peek(1) == "." else 1)
        return self.find([token.text for token in code.tokens[code.at : end : 2]] or [""])

    def steps(self, variable: Variable) -> list[str]:
        held = [step for step in self.known.get(variable, ()) if step != HOLE]
        return held if variable.is_record and held else [variable.step]

    def named_in(self, code: Cursor) -> list[Variable]:
        words = dict.fromkeys(token.text.lower() for token in code.tokens)
        packages = (self.packages[word] for word in words if word in self.packages)
        members = (scope.names.get(word) for scope in packages for word in words)
        return list(filter(None, (*map(self.get, words), *members)))

    def tables_behind(self, code: Cursor) -> list[Name]:
        return [
            Name("", "", step) for one in self.named_in(code) for step in self.steps(one) if step
        ]

    def write_into(self, code: Cursor) -> None:
        """Make one name of a variable and its mark, and put in what must be known to parse."""
        self.language, tokens = language_of(code.dialect), code.tokens
        if self.inlined:
            self._inline(tokens)
        if self._has_any:
            join_marks(tokens, self.get)
            for at in reversed(range(len(tokens))):
                if at < len(tokens) and (variable := self.get(tokens[at].text.lower())):
                    self._rewrite(tokens, at, variable)

    def _inline(self, tokens: Tokens) -> None:
        for at in reversed(range(len(tokens) - 1)):
            is_call = word_at(tokens, at) == "GETVARIABLE"
            use = tokens[at : at + (4 if is_call else 2)]
            is_use = is_call or use[0].token_type is TokenType.PARAMETER
            if is_use and (text := self.inlined.get(use[-1 - is_call].text.lower())):
                value = [like(use[-1], token.token_type, token.text) for token in text]
                opening, shutting = written("()", use[-1])
                tokens[at : at + len(use)] = [opening, *value, shutting] if value[1:] else value

    def _rewrite(self, tokens: Tokens, at: int, variable: Variable) -> None:
        token, texts = tokens[at], self.known.get(variable, ())
        around = [word_at(tokens, at + step) for step in (-2, -1, 1, 2)]
        if not (word_at(tokens, at) or token.text.startswith("@")) or around[1] == ".":
            return
        if variable.name == "row_count" and around[2:] == ["(", ")"]:
            del tokens[at + 1 : at + 3]
        elif self.language.select_assigns and around[2] == "." and word_at(tokens, at + 3) == "(":
            method, bracket = tokens[at + 2 : at + 4]  # of XML
            is_alone = word_at(tokens, at + 4) == ")"
            tokens[at : at + 4] = [method, bracket, token, *written("," * (not is_alone), token)]
        elif variable.is_list and around[2] == "%" and around[3] in _ABOUT_ROWS:
            tokens[at + 1] = like(token, TokenType.DOT, ".")
        elif around[2] in _OPERATORS and around[3] == "=":
            tokens[at + 1 : at + 3] = [tokens[at + 2], token, tokens[at + 1]]
        elif around[:2] == ["CURRENT", "OF"]:
            tokens[at - 2 : at + 1] = [token, *written(".found", token)]
        elif variable.is_table and token.text.startswith("@"):
            is_name = around[1] == "DECLARE" or around[2] == "="
            tokens[at] = token if is_name else like(token, TokenType.VAR, variable.step)
        elif variable.is_record and around[1] == "VALUES":
            end = closing(tokens, at + 2) + 1 if around[2] == "(" else at + 1
            tokens[at - 1 : end] = [*written("SELECT", token), token, *written(".*", token)]
        elif (
            variable.is_record
            and around[2:] == [".", "*"]
            and word_at(tokens, (first := _opening(tokens, at)) - 1) == "VALUES"
        ):
            del tokens[closing(tokens, at)]
            tokens[first - 1 : first + 1] = written("SELECT", token)
        elif variable.is_record and around[1:] == ["(", ")", "."]:
            tokens[at - 1 : at + 2] = [token]
            self._rewrite(tokens, at - 1, variable)
        elif around[:3] == ["TABLE", "(", ")"] and variable.is_list:
            if word_at(tokens, at - 3) != "RETURN":
                tokens[at - 2 : at + 2] = [like(token, TokenType.VAR, self.steps(variable)[-1])]
        elif around[0] in ("IDENTIFIER", "TABLE") and around[1:3] == ["(", ")"]:
            is_constant = len(texts) == 1 and HOLE not in texts[0] and not variable.is_record
            tokens[at] = like(token, TokenType.STRING, texts[0]) if is_constant else token

    def rows_of(self, variable: Variable) -> exp.Query:
        return trees.union_all([trees.select_from(trees.table(s)) for s in self.steps(variable)])

    def around(self, query: exp.Query) -> exp.Query:
        """Put a query where it sees the variables that it names."""
        if not self._has_any:
            return query
        for one in list(query.find_all(exp.PropertyEQ)) if self.language.mark == "@" else ():
            _carry_over(one)
        for call in list(query.find_all(exp.Anonymous)):
            self._bind_call(call)
        for table in query.find_all(exp.Table):
            variable = None if table.db else self.get(table.name.lower())
            if variable and variable.is_table:
                point_at(table, None, variable.step)
        values = dict(self._bind_columns(query))
        if not values:
            return query
        alias = exp.TableAlias(this=trees.identifier("result"))
        outputs = [exp.Column(this=exp.Star(), table=alias.this.copy())]
        outer = trees.select_from(trees.aliased(trees.select(values), VARIABLES), outputs)
        outer.append(
            "joins", exp.Join(this=exp.Lateral(this=exp.Subquery(this=query), alias=alias))
        )
        return outer

    def _bind_call(self, call: exp.Anonymous) -> None:
        """`list(i)`, `list(i).field`, `list.next(i)`, or a function of the same package."""
        dot = call.parent if isinstance(call.parent, exp.Dot) else None
        is_method = dot is not None and call.arg_key == "expression"
        name = (dot.this if dot and is_method else call).name.lower()
        variable = self.get(name) if self.language.bare_calls else None
        if variable and variable.function and not is_method:
            call.replace(_call_of(variable.function, call.expressions))
        elif variable and variable.is_list:
            member = dot and trees.column(dot.expression.name.lower(), name)
            tests = trees.all_of(map(trees.is_set, call.expressions))
            (dot or call).replace(trees.when(tests, member or trees.column(name)))

    def _bind_columns(self, query: exp.Query) -> Iterator[tuple[str, exp.Expr]]:
        """Each value that the query names, after its name."""
        tables = {n.alias_or_name.lower() for n in query.find_all(exp.Table, exp.Subquery)}
        for node in list(query.find_all(exp.Column)):
            parts = [part.name for part in node.parts]
            if node.meta_get(VARIABLE) and not parts[1:]:  # a copy of what `_named` has made
                parts = node.name.split(".")
            found = (
                self.find(parts) if parts and parts[0].lower() not in tables - {parts[-1]} else None
            )
            if not found or found[0].is_table or self._is_column(node, found[0]):
                continue
            variable, length = found
            own, member = parts[length - 1], "".join(parts[length : length + 1])
            if variable.function:
                yield self._named(node, parts[:length], _call_of(variable.function))
            elif member.upper() in _ABOUT_ROWS and variable.is_list:
                counted = trees.aliased(self.rows_of(variable), "counted")
                yield self._named(node, [own, member], _value(trees.count_rows(), counted))
            elif variable.is_record:
                yield from self._bind_record(node, variable, own, member)
            else:
                value = _value(trees.column(VALUE), trees.table(variable.step))
                if self.counts_rows and variable.is_list and variable.name == "found":
                    value = exp.Coalesce(this=value, expressions=[trees.literal(0)])
                    value = exp.paren(value > 0) if own.lower() == "found" else value
                if member and length == 1 and self.language.has_structs:
                    node.meta[VARIABLE] = "last"
                    yield own, value
                else:
                    yield self._named(node, parts[:length], value)

    def _is_column(self, node: exp.Column, variable: Variable) -> bool:
        needs_mark = self.language.bare_names == "outside queries" and not variable.is_record
        select = node.parent_select if needs_mark and node.parts[0].name[0] != ":" else None
        source = select.args.get("from_") if select else None
        is_ours = (
            not source or isinstance(source.this, exp.Values) or STEP_MARK.search(source.this.name)
        )
        return not is_ours

    def _bind_record(
        self, node: exp.Column, variable: Variable, own: str, member: str
    ) -> Iterator[tuple[str, exp.Expr]]:
        steps, select = self.steps(variable), node.parent
        if member == "*" and isinstance(select, exp.Select):
            rows = trees.aliased(self.rows_of(variable), own)
            if select.args.get("from_"):
                select.append("joins", exp.Join(this=rows))
            else:
                select.set("from_", exp.From(this=rows))
        elif member in ("", "*"):
            rows = trees.aliased(self.rows_of(variable), "record")
            yield self._named(node, [own], _value(trees.column("record"), rows))
        else:
            having = [s for s in steps if member.lower() in self.fields.get(s, (member.lower(),))]
            first, *more = (_value(trees.column(member), trees.table(s)) for s in having or steps)
            value = exp.Coalesce(this=first, expressions=more) if more else first
            yield self._named(node, [own, member], value)

    def _named(self, node: exp.Column, parts: list[str], value: exp.Expr) -> tuple[str, exp.Expr]:
        """A dotted name becomes one word, so that no bare name finds the field."""
        name = ".".join(parts)
        node.args.clear()
        node.set("this", exp.Identifier(this=name, quoted=False))
        if self.language.bare_names != "column" or not _MAY_BE_COLUMN.fullmatch(name):
            node.meta[VARIABLE] = "first" if self.language.bare_names == "variable" else "last"
        if parts[1:] and isinstance(node.parent, exp.Select) and node.arg_key == "expressions":
            alias = exp.Alias(alias=trees.identifier(parts[-1]))
            node.replace(alias).set("this", node)
        return name, value


def _carry_over(assignment: exp.PropertyEQ) -> None:
    """After MySQL's `@last := x`, the rest of the SELECT may find the x of an earlier row."""
    select, name = assignment.parent_select, assignment.this.name.lower()
    if not (select and name.startswith("@")):
        return
    value = assignment.expression
    own = set(map(id, assignment.walk()))
    for node in list(select.find_all(exp.Column)):
        is_set = isinstance(node.parent, exp.PropertyEQ) and node.arg_key == "this"
        if (
            node.name.lower() == name
            and node.parent_select is select
            and not (is_set or id(node) in own)
        ):
            node.replace(exp.Coalesce(this=node.copy(), expressions=[value.copy()]))
    assignment.replace(exp.Paren(this=value))


def _opening(tokens: Tokens, inside: int) -> int:
    depth = 0
    for at in range(inside, -1, -1):
        depth += BRACKETS.get(tokens[at].token_type, 0)
        if depth > 0:
            return at
    return 0


def _call_of(function: Name, arguments: Sequence[exp.Expr] = ()) -> exp.Expr:
    call = trees.call(function.relation, *arguments)
    return exp.Dot(this=trees.identifier(function.schema), expression=call)


def _value(output: exp.Expr, rows: exp.Expr) -> exp.Expr:
    return exp.Subquery(this=trees.select_from(rows, [output]))


def join_marks(tokens: Tokens, is_variable: Callable[[str], object]) -> None:
    """`@name`, `@@name`, `:name` and `$1` each become one word."""
    for at in places(tokens[:-1], TokenType.PARAMETER, TokenType.COLON):
        if tokens[at].token_type is TokenType.VAR or at + 1 == len(tokens):
            continue  # the first mark of two, which is joined already
        first = at - (word_at(tokens, at - 1) == "@")
        text = "".join(token.text for token in tokens[first : at + 2])
        before = tokens[first - 1]
        is_inside = before.end + 1 == tokens[first].start and before.token_type in ENDS_OPERAND
        if not is_inside and is_variable(text.lower()):
            joined = like(tokens[at + 1], TokenType.VAR, text)
            joined.start = tokens[first].start
            tokens[first : at + 2] = [joined]
