"""Repairs to tokens, mostly of PostgreSQL, that sqlglot would refuse or misread.

Its compiled parser cannot be subclassed, so each repair edits the tokens in place. Some leave
a mark for `normalize` to act on, which starts with NUL so that no user's comment is one.
"""

from collections.abc import Callable, Collection

from sqlglot.tokenizer_core import TokenType

from lineage.sql.dialects import Traits, traits_of
from lineage.sql.parse import repair_clauses, repair_expressions, sql_json
from lineage.sql.parse.tokens import (
    ENDS_OPERAND,
    Tokens,
    like,
    on_this_level,
    places,
    word_at,
    word_of,
    written,
)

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
        if word_at(tokens, at + 1)[:1].isalpha():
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


_REPAIRS: tuple[tuple[Callable[[Tokens], None], Collection[str]], ...] = (
    (dotted_names, {"."}),
    (quoted_types, {"BIT", "CHAR"}),
    (repair_expressions.at_local, {"LOCAL"}),
    (sql_json.json_calls, sql_json.JSON_CALLS),
    (repair_expressions.interval_aliases, {"INTERVAL"}),
    (unreserved_names, NOT_RESERVED),
    (repair_clauses.sort_operators, {"USING"}),
    (repair_expressions.other_operators, repair_expressions.OPERATOR_STARTS),
    (other_spellings, FIRST_WORDS),
    (repair_expressions.json_arrows, {"->", "->>"}),
    (repair_expressions.hll_cardinality, {"#"}),
    (repair_expressions.open_slices, {":"}),
    (repair_expressions.psql_variables, {":"}),
    (repair_expressions.identifier_arrays, {"["}),
    (repair_expressions.array_bounds, {"["}),
    (repair_clauses.using_aliases, {"USING"}),
    (repair_clauses.nested_joins, {"JOIN"}),
    (repair_clauses.lateral_first, {"LATERAL", "UNNEST", "ORDINALITY"}),
    (repair_clauses.search_columns, {"SEARCH", "CYCLE"}),
    (repair_clauses.search_and_cycle, {"SEARCH", "CYCLE"}),
    (repair_expressions.keep_calls_as_written, {"("}),
)
"""Each with the words without which it has nothing to do."""


def repair(tokens: Tokens, traits: Traits) -> None:
    if traits.schema_may_be_skipped:
        default_schemas(tokens)
    if traits.calls_with_text_unit:
        repair_expressions.computed_units(tokens, traits.calls_with_text_unit)
    if not traits.native:
        return
    repair_expressions.long_numbers(tokens)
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
    if traits.time_windows:
        repair_clauses.window_calls(tokens)
