"""Repairs to tokens, mostly of PostgreSQL, that sqlglot would refuse or misread.

Its compiled parser cannot be subclassed, so each repair is a pass over the tokens. Some leave
a mark for `normalizing` to act on, which starts with NUL so that no user's comment is one.
"""

from collections.abc import Callable, Collection

from sqlglot.tokenizer_core import Token

from lineage.sql.tokens import clauses, expressions, json_clauses, words
from lineage.sql.tokens.clauses import COLUMN_LIST, USING_ALIAS
from lineage.sql.tokens.editing import Tokens
from lineage.sql.tokens.expressions import KEEP_AS_WRITTEN, OPEN_SLICE

__all__ = ["COLUMN_LIST", "KEEP_AS_WRITTEN", "OPEN_SLICE", "USING_ALIAS", "repair"]

_REPAIRS: tuple[tuple[Callable[[Tokens], Tokens], Collection[str]], ...] = (
    (words.dotted_names, {"."}),
    (words.quoted_types, {"BIT", "CHAR"}),
    (expressions.at_local, {"LOCAL"}),
    (json_clauses.json_calls, json_clauses.JSON_CALLS),
    (expressions.interval_aliases, {"INTERVAL"}),
    (words.unreserved_names, words.NOT_RESERVED),
    (clauses.sort_operators, {"USING"}),
    (expressions.other_operators, expressions.OPERATOR_STARTS),
    (words.other_spellings, words.FIRST_WORDS),
    (expressions.json_arrows, {"->", "->>"}),
    (expressions.hll_cardinality, {"#"}),
    (expressions.open_slices, {":"}),
    (expressions.psql_variables, {":"}),
    (expressions.identifier_arrays, {"["}),
    (expressions.array_bounds, {"["}),
    (clauses.using_aliases, {"USING"}),
    (clauses.nested_joins, {"JOIN"}),
    (clauses.lateral_first, {"LATERAL", "UNNEST", "ORDINALITY"}),
    (clauses.search_columns, {"SEARCH", "CYCLE"}),
    (clauses.search_and_cycle, {"SEARCH", "CYCLE"}),
    (expressions.keep_calls_as_written, {"("}),
)
"""Each with the words without which it has nothing to do."""


def repair(tokens: list[Token], dialect: str) -> list[Token]:
    if dialect == "snowflake":
        return words.default_schemas(tokens)
    if dialect != "postgres":
        return expressions.computed_units(tokens, dialect)
    tokens = expressions.long_numbers(tokens)
    present = {text.upper() for text in {token.text for token in tokens}}
    for one_repair, triggers in _REPAIRS:
        if not present.isdisjoint(triggers):
            tokens = one_repair(tokens)
    return tokens
