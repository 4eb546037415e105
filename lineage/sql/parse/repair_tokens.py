"""Repairs to tokens, mostly of PostgreSQL, that sqlglot would refuse or misread. See `repair`.

Its compiled parser cannot be subclassed, so each repair edits the tokens in place. Some leave
a mark for `normalize` to act on, which starts with NUL so that no user's comment is one.
Those of names, calls, operators and subscripts are here, and those of clauses in `repair_clauses`.
"""

import re
from collections.abc import Callable, Collection

from sqlglot import exp
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.tokenizer_core import TokenType

from lineage.sql.dialects import Traits, traits_of
from lineage.sql.parse import dialect_tokens, repair_clauses, sql_json
from lineage.sql.parse.tokens import (
    ENDS_OPERAND,
    QUOTED,
    STRINGS,
    Tokens,
    closing,
    like,
    on_this_level,
    places,
    word_at,
    word_of,
    written,
)
from lineage.sql.types.builtin_functions import PARSED_BY_SQLGLOT

_NEVER_KEYWORDS = frozenset(
    {"ANTI", "APPLY", "ASOF", "FINAL", "GLOB", "PIVOT", "POSITIONAL", "PREWHERE", "REGEXP", "RLIKE"}
    | {"SEMI", "STRAIGHT_JOIN", "UNCACHE", "UNPIVOT", "USE", "XOR"}
)
_KEYWORDS_ELSEWHERE = frozenset(
    {"ALTER", "DROP", "IF", "INSERT", "INTERVAL", "LOCK", "QUALIFY", "REVOKE", "ROLLBACK", "VALUES"}
)
"""Each is a name where no operand follows it."""
NOT_RESERVED = _NEVER_KEYWORDS | _KEYWORDS_ELSEWHERE
_AFTER_OPERAND = frozenset(
    {"", ",", ")", ".", "::", "+", "-", "*", "/", "||", "=", "<", ">", "<=", ">=", "<>", "!="}
    | {"AND", "AS", "ASC", "DESC", "ELSE", "END", "FROM", "IN", "IS", "OR", "THEN", "WHEN", "WHERE"}
)


def cut_long_names(tokens: Tokens, dialect: str, kept_whole: str = "") -> Tokens:
    """To the bytes that the dialect keeps of a name. Those in the text `kept_whole` stay."""
    if not (longest := traits_of(dialect).longest_name):
        return tokens
    if all(len(text) <= longest and text.isascii() for text in {token.text for token in tokens}):
        return tokens
    for token in tokens:
        is_long = len(token.text) > longest or not token.text.isascii()
        is_name = is_long and token.token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        if is_name and token.text.lower() not in kept_whole:
            kept = token.text.encode(errors="replace")[:longest]
            token.text = token.text[: len(kept.decode(errors="ignore"))]
    return tokens


def dotted_names(tokens: Tokens) -> None:
    """After a dot any word is a name."""
    for at in places(tokens, TokenType.DOT):
        is_plain = at + 1 < len(tokens) and tokens[at + 1].token_type is TokenType.VAR
        if not is_plain and word_at(tokens, at + 1)[:1].isalpha():
            tokens[at + 1].token_type = TokenType.VAR


def quoted_types(tokens: Tokens) -> None:
    """`"bit"` has any length and `"char"` has one, which shows in all but a single character."""
    for at in places(tokens, TokenType.IDENTIFIER):
        meant = {"bit": "varbit", "char": "char(1)"}.get(tokens[at].text)
        if meant and word_at(tokens, at - 1) == "::" and at > 1:
            value = tokens[at - 2]
            if value.token_type is not TokenType.STRING or value.text[1:]:
                tokens[at : at + 1] = written(meant, tokens[at])


def default_schemas(tokens: Tokens) -> None:
    """`db..t` is `db.public.t`."""
    for at in places(tokens, TokenType.DOT):
        if word_at(tokens, at + 1) == ".":
            tokens.insert(at + 1, like(tokens[at], TokenType.VAR, "public"))


def unreserved_names(tokens: Tokens) -> None:
    """Other engines' keywords are names here."""
    for at in [at for at, token in enumerate(tokens) if token.text.upper() in NOT_RESERVED]:
        token, word = tokens[at], word_at(tokens, at)
        if word in _NEVER_KEYWORDS:
            token.token_type = TokenType.VAR
        elif word in _KEYWORDS_ELSEWHERE and _stands_alone(tokens, at):
            token.token_type, token.text = TokenType.IDENTIFIER, token.text.lower()


def _stands_alone(tokens: Tokens, at: int) -> bool:
    is_quoted = at + 1 < len(tokens) and not word_of(tokens[at + 1])
    before = tokens[at - 1]
    is_type = tokens[at].token_type is TokenType.INTERVAL and (
        word_of(before) in ("::", "AS") or before.token_type in ENDS_OPERAND
    )
    return word_at(tokens, at + 1) in _AFTER_OPERAND and not is_quoted and not is_type


_SPELLINGS = {
    "BIT VARYING": "varbit",
    "COLLATION FOR (": "pg_collation_for(",
    "LATERAL ROWS FROM": "ROWS FROM",
    "NATIONAL CHARACTER": "character",
    "NATIONAL CHARACTER VARYING": "varchar",
    "TRIM ( BOTH FROM": "trim(",
    "TRIM ( LEADING FROM": "ltrim(",
    "TRIM ( TRAILING FROM": "rtrim(",
    "XMLPARSE ( CONTENT": "xmlparse(content =>",
    "XMLPARSE ( DOCUMENT": "xmlparse(document =>",
}
_TRIMS = {"BOTH": "btrim", "LEADING": "ltrim", "TRAILING": "rtrim"}
_NORMAL_FORMS = ("NFC", "NFD", "NFKC", "NFKD")
FIRST_WORDS = {phrase.split()[0] for phrase in _SPELLINGS} | {"NORMALIZED", "POSITION", "SIMILAR"}


def other_spellings(tokens: Tokens) -> None:
    for at in reversed(range(len(tokens))):
        token = tokens[at]
        if token.text.upper() not in FIRST_WORDS:
            continue
        for length in (4, 3, 2):
            if new := _SPELLINGS.get(" ".join(map(word_of, tokens[at : at + length]))):
                tokens[at : at + length] = written(new, token)
                break
        else:
            _irregular(tokens, at)


def _irregular(tokens: Tokens, at: int) -> None:
    token, word = tokens[at], word_at(tokens, at)
    if word == "TRIM" and word_at(tokens, at + 2) in _TRIMS:
        if all(word_at(tokens, place) != "FROM" for place in on_this_level(tokens, at + 2)):
            tokens[at : at + 3] = written(f"{_TRIMS[word_at(tokens, at + 2)]}(", token)
    elif word == "NORMALIZED" and word_at(tokens, at - 1) in _NORMAL_FORMS:
        tokens[at - 1].text += f" {tokens.pop(at).text}"
    elif token.text == "position" and not word and word_at(tokens, at + 1) == "(":
        tokens[at] = like(token, TokenType.VAR, "strpos")  # quoted, it takes the string first
    elif word == "SIMILAR" and tokens[at - 1].token_type in ENDS_OPERAND:
        escapes = [p for p in on_this_level(tokens, at) if word_at(tokens, p) == "ESCAPE"]
        if escapes and _in_substring(tokens, at):
            tokens[at], tokens[escapes[0]] = written("FROM FOR", token)


def _in_substring(tokens: Tokens, at: int) -> bool:
    return any(
        word_at(tokens, opening - 1) == "SUBSTRING" and at in on_this_level(tokens, opening + 1)
        for opening in places(tokens[:at], TokenType.L_PAREN)
    )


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
    present = {text for text in {token.text for token in tokens} if text[:1] in _SIGNS}
    signs = [at for at, t in enumerate(tokens) if t.text in present and t.token_type not in QUOTED]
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


_REPAIRS: tuple[tuple[Callable[[Tokens], None], Collection[str]], ...] = (
    (dotted_names, {"."}),
    (quoted_types, {"BIT", "CHAR"}),
    (at_local, {"LOCAL"}),
    (sql_json.json_calls, sql_json.JSON_CALLS),
    (interval_aliases, {"INTERVAL"}),
    (unreserved_names, NOT_RESERVED),
    (repair_clauses.sort_operators, {"USING"}),
    (other_operators, OPERATOR_STARTS),
    (other_spellings, FIRST_WORDS),
    (json_arrows, {"->", "->>"}),
    (hll_cardinality, {"#"}),
    (open_slices, {":"}),
    (psql_variables, {":"}),
    (identifier_arrays, {"["}),
    (array_bounds, {"["}),
    (repair_clauses.using_aliases, {"USING"}),
    (repair_clauses.nested_joins, {"JOIN"}),
    (repair_clauses.lateral_first, {"LATERAL", "UNNEST", "ORDINALITY"}),
    (repair_clauses.search_columns, {"SEARCH", "CYCLE"}),
    (repair_clauses.search_and_cycle, {"SEARCH", "CYCLE"}),
    (keep_calls_as_written, {"("}),
)
"""Each with the words without which it has nothing to do."""


def repair(tokens: Tokens, traits: Traits) -> None:
    if traits.schema_may_be_skipped:
        default_schemas(tokens)
    if traits.calls_with_text_unit:
        computed_units(tokens, traits.calls_with_text_unit)
    if traits.unnest == "element":
        dialect_tokens.array_paths(tokens)
        dialect_tokens.named_values(tokens)
    if not traits.native:
        return
    long_numbers(tokens)
    present = {text.upper() for text in {token.text for token in tokens}}
    for one_repair, triggers in _REPAIRS:
        if not present.isdisjoint(triggers):
            one_repair(tokens)


def repair_rare_forms(tokens: Tokens, traits: Traits) -> None:
    """For a statement that has failed to parse."""
    if traits.native:
        repair_clauses.keywords_as_aliases(tokens)
        repair_clauses.type_bounds(tokens)
        repair_clauses.xml_calls(tokens)
        repair_clauses.typed_literals(tokens)
        repair_clauses.only_in_parentheses(tokens)
    else:
        dialect_tokens.rare_spellings(tokens)
        dialect_tokens.bulk_rows(tokens)
    if traits.time_windows:
        repair_clauses.window_calls(tokens)
