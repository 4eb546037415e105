"""Repairs to PostgreSQL tokens that sqlglot would misread.

Its compiled parser cannot be subclassed, so each repair is a pass over the tokens.
"""

from sqlglot import exp
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.tokens import Token, TokenType

from lineage.sql.builtins import PARSED_BY_SQLGLOT

KEEP_AS_WRITTEN = exp.SQLGLOT_ANONYMOUS
OPEN_SLICE = "open slice"
"""A comment on the bound that `_open_slices` supplies, by which parsing takes it out again."""

_ENDS_OPERAND = {
    TokenType.VAR,
    TokenType.IDENTIFIER,
    TokenType.NUMBER,
    TokenType.STRING,
    TokenType.R_PAREN,
    TokenType.R_BRACKET,
}


def _like(token: Token, token_type: TokenType, text: str) -> Token:
    return Token(token_type, text, token.line, token.col, token.start, token.end)


def _keep_calls_as_written(tokens: list[Token]) -> list[Token]:
    """sqlglot gives many names the meaning that another engine has for them."""
    keep: list[bool] = []
    for previous, token in zip([None, *tokens], tokens, strict=False):
        if token.token_type == TokenType.L_PAREN:
            name = previous.text if previous else ""
            known = name.upper() in PostgresParser.FUNCTIONS
            keep.append(known and name.lower() not in PARSED_BY_SQLGLOT)
        elif token.token_type == TokenType.R_PAREN and keep and keep.pop():
            token.comments.append(KEEP_AS_WRITTEN)
    return tokens


def _hll_cardinality(tokens: list[Token]) -> list[Token]:
    """A prefix `#x` is `hll_cardinality(x)`."""
    for at in reversed(range(len(tokens) - 1)):
        token = tokens[at]
        if token.token_type == TokenType.HASH and not (
            at and tokens[at - 1].token_type in _ENDS_OPERAND
        ):
            if tokens[at + 1].token_type != TokenType.L_PAREN:
                tokens.insert(_operand_end(tokens, at + 1), _like(token, TokenType.R_PAREN, ")"))
                tokens.insert(at + 1, _like(token, TokenType.L_PAREN, "("))
            tokens[at] = _like(token, TokenType.VAR, "hll_cardinality")
    return tokens


def _operand_end(tokens: list[Token], start: int) -> int:
    """Where the dotted name or the call that begins at `start` ends."""
    end = start + 1
    while end + 1 < len(tokens) and tokens[end].token_type == TokenType.DOT:
        end += 2
    depth = 0
    while end < len(tokens) and (depth or tokens[end].token_type == TokenType.L_PAREN):
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(tokens[end].token_type, 0)
        end += 1
    return end


def _open_slices(tokens: list[Token]) -> list[Token]:
    """`a[:n]` is a slice, not a bind parameter."""
    repaired: list[Token] = []
    for token in tokens:
        after_bracket = repaired and repaired[-1].token_type == TokenType.L_BRACKET
        if token.token_type == TokenType.COLON and after_bracket:
            repaired.append(_like(token, TokenType.NUMBER, "1"))
            repaired[-1].comments.append(OPEN_SLICE)
        repaired.append(token)
    return repaired


def _array_bounds(tokens: list[Token]) -> list[Token]:
    """In `x::char(1)[12]` the bound belongs to the type, and PostgreSQL ignores it."""
    bounds: set[int] = set()
    for at, token in enumerate(tokens[:-1]):
        if token.token_type == TokenType.DCOLON:
            end = _operand_end(tokens, at + 1)
            while [t.token_type for t in tokens[end : end + 3]] == _BOUND:
                bounds.add(end + 1)
                end += 3
    return [token for at, token in enumerate(tokens) if at not in bounds]


_BOUND = [TokenType.L_BRACKET, TokenType.NUMBER, TokenType.R_BRACKET]
_REPAIRS = (_hll_cardinality, _open_slices, _array_bounds, _keep_calls_as_written)


def repair(tokens: list[Token]) -> list[Token]:
    for one_repair in _REPAIRS:
        tokens = one_repair(tokens)
    return tokens
