"""Repairs for rare forms. They run only when a statement has failed to parse without them."""

from sqlglot.tokenizer_core import TokenType

from lineage.sql.tokens.editing import (
    ENDS_OPERAND,
    STRINGS,
    Tokens,
    closing,
    like,
    on_this_level,
    places,
    word_at,
    written,
)

_AFTER_LABEL = {",", "FROM"}
_AFTER_TABLE_ALIAS = {",", "CROSS", "FULL", "INNER", "JOIN", "LEFT", "ON", "RIGHT", "USING"}
_XML_NOISE = ("BY REF", "BY VALUE", "STRIP WHITESPACE", "PRESERVE WHITESPACE")


def keywords_as_aliases(tokens: Tokens) -> Tokens:
    """After AS, even a reserved word names an output. QUALIFY is no keyword at all."""
    for at, token in enumerate(tokens):
        word, after = word_at(tokens, at), word_at(tokens, at + 1)
        is_label = word_at(tokens, at - 1) == "AS" and after in _AFTER_LABEL and word.isalpha()
        is_alias = word == "QUALIFY" and after in _AFTER_TABLE_ALIAS
        if is_alias or (is_label and (word, after) != ("SELECT", "FROM")):
            tokens[at] = like(token, TokenType.IDENTIFIER, word.lower())
    return tokens


def typed_literals(tokens: Tokens) -> Tokens:
    """`mood 'sad'` is `CAST('sad' AS mood)`."""
    for at in places(tokens, *STRINGS):
        first = at - 1
        while word_at(tokens, first - 1) == ".":
            first -= 2
        is_name = first > 0 and tokens[at - 1].token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        if is_name and tokens[first - 1].token_type not in ENDS_OPERAND:
            cast, opening, as_, shutting = written("CAST(AS)", tokens[at])
            tokens[first : at + 1] = [cast, opening, tokens[at], as_, *tokens[first:at], shutting]
    return tokens


def type_bounds(tokens: Tokens) -> Tokens:
    """Leave out the numbers of `int ARRAY[3]` and `interval day to second(2)`."""
    for at in places(tokens[:-1], TokenType.NUMBER):
        before = [word_at(tokens, place) for place in range(at - 4, at)]
        is_array = before[0] == "::" and before[2:] == ["ARRAY", "["]
        if is_array or (before[1] in ("INTERVAL", "TO") and before[2:] == ["SECOND", "("]):
            del tokens[at - 1 : at + 2]
    return tokens


def xml_calls(tokens: Tokens) -> Tokens:
    for at in places(tokens, TokenType.L_PAREN):
        name = word_at(tokens, at - 1)
        if name not in ("XMLEXISTS", "XMLPARSE", "XMLTABLE"):
            continue
        for place in reversed([*on_this_level(tokens, at + 1)]):
            if f"{word_at(tokens, place)} {word_at(tokens, place + 1)}" in _XML_NOISE:
                del tokens[place : place + 2]
            elif name == "XMLEXISTS" and word_at(tokens, place) == "PASSING":
                tokens[place : place + 1] = written(",", tokens[place])
                tokens[at - 1] = like(tokens[at - 1], TokenType.IDENTIFIER, "xmlexists")
        if name == "XMLTABLE":
            _bare_strings(tokens, at)
    return tokens


def _bare_strings(tokens: Tokens, opening: int) -> None:
    """pg_dump writes a path as `('a'::text)`, where sqlglot takes only `'a'`."""
    for at in places(tokens[: closing(tokens, opening + 1)], *STRINGS):
        if at > opening and (word_at(tokens, at + 1), word_at(tokens, at + 2)) == ("::", "TEXT"):
            del tokens[at + 1 : at + 3]
            if (word_at(tokens, at - 1), word_at(tokens, at + 1)) == ("(", ")"):
                tokens[at - 1 : at + 2] = [tokens[at]]


def only_in_parentheses(tokens: Tokens) -> Tokens:
    """`FROM ONLY (t)` is `FROM ONLY t`."""
    for at in places(tokens, TokenType.L_PAREN):
        if word_at(tokens, at - 1) == "ONLY" and word_at(tokens, at - 2) in ("FROM", "JOIN", ","):
            del tokens[closing(tokens, at + 1)], tokens[at]
    return tokens


def window_calls(tokens: Tokens) -> Tokens:
    """Spark's `window(...)` and `window.start` open no WINDOW clause."""
    for at in places(tokens, TokenType.WINDOW):
        if word_at(tokens, at + 2) != "AS" or word_at(tokens, at + 3) != "(":
            tokens[at].token_type = TokenType.VAR
    return tokens


RARE_REPAIRS = {
    "postgres": (keywords_as_aliases, type_bounds, xml_calls, typed_literals, only_in_parentheses),
    "spark": (window_calls,),
}
