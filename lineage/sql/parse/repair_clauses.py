"""Repairs to the tokens of FROM, WITH and ORDER BY, and of rare forms that failed to parse."""

from sqlglot.tokenizer_core import TokenType

from lineage.sql.parse.tokens import (
    ENDS_OPERAND,
    STRINGS,
    Tokens,
    closing,
    like,
    name_in,
    on_this_level,
    places,
    word_at,
    written,
)

USING_ALIAS = "\0"
"""Starts a further key that stands for the name in `USING (key) AS name`, until it is parsed."""
COLUMN_LIST = "\0column list"
"""A comment on one name that stands for several, which it joins with NUL."""
AFTER_SEARCH = "after_search"
"""The alias under which `search_and_cycle` nests the rest of a query."""

_JOIN_WORDS = {"FULL", "INNER", "LEFT", "OUTER", "RIGHT"}
_SHAPING_JOINS = [
    TokenType[name] for name in ("L_PAREN", "R_PAREN", "JOIN", "ON", "USING", "SELECT")
]
_QUERY_STARTS = {"SELECT", "VALUES", "TABLE", "("}


def sort_operators(tokens: Tokens) -> None:
    """`ORDER BY a USING >` is `ORDER BY a DESC`."""
    for at in places(tokens, TokenType.USING):
        end = closing(tokens, at + 3) if word_at(tokens, at + 1) == "OPERATOR" else at + 1
        signs = {word_at(tokens, place) for place in range(at + 1, end + 1)} & {"<", ">"}
        if signs:
            tokens[at : end + 1] = written("DESC" if ">" in signs else "ASC", tokens[at])


def using_aliases(tokens: Tokens) -> None:
    for at in places(tokens, TokenType.USING):
        end = closing(tokens, at + 2) if word_at(tokens, at + 1) == "(" else len(tokens)
        if word_at(tokens, end + 1) == "AS" and end + 2 < len(tokens):
            name = like(tokens[end], TokenType.IDENTIFIER, USING_ALIAS + name_in(tokens[end + 2]))
            tokens[end : end + 3] = [*written(",", name), name, tokens[end]]


def nested_joins(tokens: Tokens) -> None:
    """In `a JOIN b CROSS JOIN c ON x`, the ON belongs to the first join: add parentheses."""
    brackets: list[tuple[int, str]] = []
    # For each open parenthesis: the joins that wait for their condition, and the last join of all.
    waiting: list[list[int]] = [[]]
    latest = [-1]
    for at in reversed(places(tokens, *_SHAPING_JOINS)):
        kind = tokens[at].token_type
        if kind is TokenType.L_PAREN:
            waiting.append([])
            latest.append(-1)
        elif kind is TokenType.R_PAREN and len(latest) > 1:
            del waiting[-1], latest[-1]
        elif kind is TokenType.JOIN:
            latest[-1] = at
            waiting[-1] += [at] if _takes_condition(tokens, at) else []
        elif kind is TokenType.SELECT:
            waiting[-1] = []
        elif waiting[-1] and (join := waiting[-1].pop()) != latest[-1]:
            brackets += [(join + 1, "("), (at, ")")]
    for at, bracket in sorted(brackets, reverse=True):
        tokens[at:at] = written(bracket, tokens[at])


def _takes_condition(tokens: Tokens, join: int) -> bool:
    while word_at(tokens, join - 1) in _JOIN_WORDS:
        join -= 1
    return word_at(tokens, join - 1) not in ("CROSS", "NATURAL")


def lateral_first(tokens: Tokens) -> None:
    """Put an empty row before a LATERAL, UNNEST or WITH ORDINALITY that opens a bracketed join.

    sqlglot cannot read the first two there, and writes the last back in the wrong place.
    """
    for at in (place + 1 for place in places(tokens, TokenType.L_PAREN)):
        level = [word_at(tokens, place) for place in on_this_level(tokens, at)]
        first = level[: level.index("JOIN")] if "JOIN" in level else []
        if first and "SELECT" not in first and {"LATERAL", "UNNEST", "ORDINALITY"} & set(first):
            tokens[at:at] = written(f"(SELECT) AS one_row_{at} CROSS JOIN", tokens[at])


def search_columns(tokens: Tokens) -> None:
    """sqlglot takes one column after SEARCH ... BY and after CYCLE."""
    for end in places(tokens, TokenType.SET):
        first = end - 1
        while word_at(tokens, first - 1) == ",":
            first -= 2
        if first < end - 1 and word_at(tokens, first - 1) in ("BY", "CYCLE"):
            names = "\0".join(map(name_in, tokens[first:end:2]))
            tokens[first:end] = [like(tokens[first], TokenType.IDENTIFIER, names)]
            tokens[first].comments.append(COLUMN_LIST)


def search_and_cycle(tokens: Tokens) -> None:
    """sqlglot lets only the last CTE have SEARCH or CYCLE: start a new WITH after any other."""
    for at in places(tokens, TokenType.R_PAREN):
        if word_at(tokens, at + 1) not in ("SEARCH", "CYCLE"):
            continue
        has_set = False
        for place in on_this_level(tokens, at + 1):
            word = word_at(tokens, place)
            has_set = word == "SET" or (has_set and word != "CYCLE")
            if word in _QUERY_STARTS:
                break
            if word == "," and has_set:
                end, comma = closing(tokens, place), tokens[place]
                tokens[end:end] = written(f") AS {AFTER_SEARCH}", comma)
                tokens[place : place + 1] = written("SELECT * FROM (WITH RECURSIVE", comma)
                break


_AFTER_LABEL = {",", "FROM"}
_AFTER_TABLE_ALIAS = {",", "CROSS", "FULL", "INNER", "JOIN", "LEFT", "ON", "RIGHT", "USING"}
_XML_NOISE = ("BY REF", "BY VALUE", "STRIP WHITESPACE", "PRESERVE WHITESPACE")


def keywords_as_aliases(tokens: Tokens) -> None:
    """After AS, even a reserved word names an output. QUALIFY is no keyword at all."""
    for at, token in enumerate(tokens):
        word, after = word_at(tokens, at), word_at(tokens, at + 1)
        is_label = word_at(tokens, at - 1) == "AS" and after in _AFTER_LABEL and word.isalpha()
        is_alias = word == "QUALIFY" and after in _AFTER_TABLE_ALIAS
        if is_alias or (is_label and (word, after) != ("SELECT", "FROM")):
            tokens[at] = like(token, TokenType.IDENTIFIER, word.lower())


def typed_literals(tokens: Tokens) -> None:
    """`mood 'sad'` is `CAST('sad' AS mood)`."""
    for at in places(tokens, *STRINGS):
        first = at - 1
        while word_at(tokens, first - 1) == ".":
            first -= 2
        is_name = first > 0 and tokens[at - 1].token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        if is_name and tokens[first - 1].token_type not in ENDS_OPERAND:
            cast, opening, as_, shutting = written("CAST(AS)", tokens[at])
            tokens[first : at + 1] = [cast, opening, tokens[at], as_, *tokens[first:at], shutting]


def type_bounds(tokens: Tokens) -> None:
    """Leave out the numbers of `int ARRAY[3]` and `interval day to second(2)`."""
    for at in places(tokens[:-1], TokenType.NUMBER):
        before = [word_at(tokens, place) for place in range(at - 4, at)]
        is_array = before[0] == "::" and before[2:] == ["ARRAY", "["]
        if is_array or (before[1] in ("INTERVAL", "TO") and before[2:] == ["SECOND", "("]):
            del tokens[at - 1 : at + 2]


def xml_calls(tokens: Tokens) -> None:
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


def _bare_strings(tokens: Tokens, opening: int) -> None:
    """pg_dump writes a path as `('a'::text)`, where sqlglot takes only `'a'`."""
    for at in places(tokens[: closing(tokens, opening + 1)], *STRINGS):
        if at > opening and (word_at(tokens, at + 1), word_at(tokens, at + 2)) == ("::", "TEXT"):
            del tokens[at + 1 : at + 3]
            if (word_at(tokens, at - 1), word_at(tokens, at + 1)) == ("(", ")"):
                tokens[at - 1 : at + 2] = [tokens[at]]


def only_in_parentheses(tokens: Tokens) -> None:
    """`FROM ONLY (t)` is `FROM ONLY t`."""
    for at in places(tokens, TokenType.L_PAREN):
        if word_at(tokens, at - 1) == "ONLY" and word_at(tokens, at - 2) in ("FROM", "JOIN", ","):
            del tokens[closing(tokens, at + 1)], tokens[at]


def window_calls(tokens: Tokens) -> None:
    """Spark's `window(...)` and `window.start` open no WINDOW clause."""
    for at in places(tokens, TokenType.WINDOW):
        if word_at(tokens, at + 2) != "AS" or word_at(tokens, at + 3) != "(":
            tokens[at].token_type = TokenType.VAR
