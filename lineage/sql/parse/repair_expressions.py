"""Repairs to calls, operators and subscripts."""

import re

from sqlglot import exp
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.tokenizer_core import TokenType

from lineage.sql.parse.tokens import (
    ENDS_OPERAND,
    QUOTED,
    STRINGS,
    Tokens,
    closing,
    like,
    places,
    word_at,
    written,
)
from lineage.sql.types.builtin_functions import PARSED_BY_SQLGLOT

KEEP_AS_WRITTEN = exp.SQLGLOT_ANONYMOUS
OPEN_SLICE = "\0open slice"
"""A comment on the bound that `open_slices` supplies, by which parsing takes it out again."""

_MISREAD = PostgresParser.FUNCTIONS.keys() - {name.upper() for name in PARSED_BY_SQLGLOT}
_SIGNS = frozenset("+-*/<>=~!@#%^&|?")
OPERATOR_STARTS = _SIGNS | {"<=>", "&&", "@@", "<@", "@>", "<->"}
_READ_IN_PARTS = frozenset({"!~", "!~*", "!~~", "!~~*", "<<", ">>"})
_INTERVAL_FIELDS = ("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")
_BASES = {TokenType.BIT_STRING: 2, TokenType.HEX_STRING: 16}
_LONG_NUMBER = re.compile(r"0o(_?[0-7])+|\d[\d_]*(\.[\d_]*)?(e[\d_]+)?", re.IGNORECASE)
_BOUND = [TokenType.L_BRACKET, TokenType.NUMBER, TokenType.R_BRACKET]


def long_numbers(tokens: Tokens) -> None:
    """sqlglot takes `1_000` and `0o17` for a number and its alias, and `0x1F` for bits."""
    for at in places(tokens, TokenType.NUMBER, *_BASES):
        first, end = tokens[at], at + 1
        if first.token_type in _BASES:
            if first.end - first.start == len(first.text) + 1:  # x'1F' is one longer
                value = int(f"0{first.text}", _BASES[first.token_type])
                tokens[at] = like(first, TokenType.NUMBER, str(value))
            continue
        while end < len(tokens) and tokens[end - 1].end + 1 == tokens[end].start:
            if tokens[end].token_type not in (TokenType.VAR, TokenType.DOT, TokenType.NUMBER):
                break
            end += 1
        if end > at + 1 and _LONG_NUMBER.fullmatch(text := "".join(t.text for t in tokens[at:end])):
            digits = str(int(text, 0)) if text[1] in "oO" else text.replace("_", "")
            tokens[at:end] = [like(first, TokenType.NUMBER, digits)]
            tokens[at].end = first.start + len(text) - 1


def at_local(tokens: Tokens) -> None:
    for at in reversed(range(1, len(tokens))):
        is_local = (word_at(tokens, at), word_at(tokens, at + 1)) == ("AT", "LOCAL")
        if is_local and tokens[at - 1].token_type in ENDS_OPERAND:
            tokens[at : at + 2] = written("AT TIME ZONE current_setting('TimeZone')", tokens[at])


def interval_aliases(tokens: Tokens) -> None:
    """In `x::interval q`, sqlglot takes the alias for a unit."""
    for at in places(tokens[:-1], TokenType.INTERVAL):
        is_name = tokens[at + 1].token_type is TokenType.VAR
        after = word_at(tokens, at + 1), word_at(tokens, at + 2)
        if word_at(tokens, at - 1) == "::" and is_name and after[0] not in _INTERVAL_FIELDS:
            tokens[at + 1 : at + 1] = written("AS", tokens[at]) if after[1] in (",", "FROM") else []


def other_operators(tokens: Tokens) -> None:
    """Any run of signs is one operator. Write those that sqlglot lacks as OPERATOR(...)."""
    signs = [
        at for at, t in enumerate(tokens) if t.text[:1] in _SIGNS and t.token_type not in QUOTED
    ]
    runs: list[list[int]] = []
    for at in signs:
        if runs and runs[-1][-1] == at - 1 and tokens[at - 1].end + 1 == tokens[at].start:
            runs[-1].append(at)
        else:
            runs.append([at])
    for run in reversed(runs):
        if tokens[run[-1]].text == "#" and tokens[run[0]].text != "#":
            continue  # as in `2*#sketch`
        if len(run) == 1 and tokens[run[0]].text != "<=>":
            continue
        texts = [tokens[at].text for at in run]
        # As in `a<-1`, a last + or - is a sign of its own unless a rarer character comes before.
        while len(texts) > 1 and texts[-1] in "+-" and not re.search("[~!@#%^&|?]", "".join(texts)):
            texts.pop()
        name, first = "".join(texts), tokens[run[0]]
        is_foreign = (len(texts) > 1 or name == "<=>") and name not in _READ_IN_PARTS
        is_infix = tokens[run[0] - 1].token_type in ENDS_OPERAND
        if is_foreign and is_infix and word_at(tokens, run[0] - 2) != "OPERATOR":
            call = written("OPERATOR()", first)
            call.insert(2, like(first, TokenType.VAR, name))
            tokens[run[0] : run[0] + len(texts)] = call


def computed_units(tokens: Tokens, calls: tuple[str, ...]) -> None:
    """In `date_trunc(grain, day)`, sqlglot takes the column `grain` for a keyword."""
    for at in places(tokens[:-1], TokenType.L_PAREN):
        is_computed = tokens[at + 1].token_type not in STRINGS
        if is_computed and word_at(tokens, at - 1) in calls:
            for token in tokens[closing(tokens, at + 1) :][:1]:
                token.comments.append(KEEP_AS_WRITTEN)


def keep_calls_as_written(tokens: Tokens) -> None:
    """sqlglot gives many names the meaning that another engine has for them."""
    keep: list[bool] = []
    opening, shutting = TokenType.L_PAREN, TokenType.R_PAREN
    for at, token in enumerate(tokens):
        kind = token.token_type
        if kind is opening:
            keep.append(tokens[at - 1].text.upper() in _MISREAD)
        elif kind is shutting and keep and keep.pop():
            token.comments.append(KEEP_AS_WRITTEN)


def json_arrows(tokens: Tokens) -> None:
    """sqlglot takes `f(doc -> 'a')` for a lambda, unless a sign leads, and drops an empty key."""
    for at in places(tokens, TokenType.ARROW, TokenType.DARROW):
        if any(key.token_type in STRINGS and not key.text for key in tokens[at + 1 : at + 2]):
            tokens[at + 1 : at + 2] = written("('')", tokens[at + 1])
        is_enclosed = (word_at(tokens, at - 3), word_at(tokens, at - 1)) == ("(", ")")
        start = at - 3 if is_enclosed else at - 1
        if tokens[at].token_type == TokenType.ARROW and word_at(tokens, start - 1) in ("(", ","):
            tokens[start:start] = written("+", tokens[start])


def hll_cardinality(tokens: Tokens) -> None:
    """A prefix `#x` is `hll_cardinality(x)`."""
    for at in places(tokens[:-1], TokenType.HASH):
        if at and tokens[at - 1].token_type in ENDS_OPERAND:
            continue
        name, opening, shutting = written("hll_cardinality()", tokens[at])
        if word_at(tokens, at + 1) != "(":
            end = _operand_end(tokens, at + 1)
            tokens[at + 1 : end] = [opening, *tokens[at + 1 : end], shutting]
        tokens[at] = name


def _operand_end(tokens: Tokens, start: int) -> int:
    """Where the dotted name or the call that begins at `start` ends."""
    end = start + 1
    while word_at(tokens, end) == ".":
        end += 2
    return closing(tokens, end + 1) + 1 if word_at(tokens, end) == "(" else end


def open_slices(tokens: Tokens) -> None:
    """`a[:n]` is a slice, not a bind parameter."""
    for at in places(tokens, TokenType.COLON):
        if word_at(tokens, at - 1) == "[":
            tokens[at:at] = written("1", tokens[at])
            tokens[at].comments.append(OPEN_SLICE)


def psql_variables(tokens: Tokens) -> None:
    """psql's `:'a'` is a constant, as `:a` is. `:"a"` is a name, which no known table has."""
    for at in places(tokens[:-1], TokenType.COLON):
        name = tokens[at + 1]
        if tokens[at - 1].token_type in ENDS_OPERAND:
            continue
        if name.token_type is TokenType.STRING:
            tokens[at + 1] = like(name, TokenType.VAR, name.text)
        elif name.token_type is TokenType.IDENTIFIER:
            tokens[at : at + 2] = [like(name, TokenType.IDENTIFIER, f":{name.text}")]


def identifier_arrays(tokens: Tokens) -> None:
    """sqlglot has no arrays of `oid` or `regclass`, only of types that it does not know."""
    for at in places(tokens, TokenType.OBJECT_IDENTIFIER):
        if word_at(tokens, at + 1) == "[":
            tokens[at].token_type = TokenType.VAR
            tokens[at:at] = written("pg_catalog.", tokens[at])


def array_bounds(tokens: Tokens) -> None:
    """In `x::char(1)[12]` the bound belongs to the type, and PostgreSQL ignores it."""
    for at in places(tokens, TokenType.DCOLON):
        end = _operand_end(tokens, at + 1)
        while [token.token_type for token in tokens[end : end + 3]] == _BOUND:
            del tokens[end + 1]
            end += 2
