"""Quoting names and text, and putting parentheses where an operator needs them."""

import re
from functools import lru_cache

from sqlglot import exp

from lineage.sql.trees import RESERVED

# The words that PostgreSQL or DuckDB refuses as a name somewhere.
_KEYWORDS = RESERVED.union(
    """
    anti asof at between bigint bit boolean by char character coalesce columns dec decimal describe
    exists extract float generated glob greatest grouping grouping_id inout int integer interval
    json json_array json_arrayagg json_exists json_object json_objectagg json_query json_scalar
    json_serialize json_table json_value lambda least map merge_action national nchar none normalize
    nullif numeric out overlay pivot pivot_longer pivot_wider position positional precision qualify
    real row semi setof show smallint struct substring summarize system_user time timestamp treat
    trim try_cast tuple unpack unpivot values varchar xmlattributes xmlconcat xmlelement xmlexists
    xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable
    """.split()
)
_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")
QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
"""A regular expression for a quoted text or name."""


@lru_cache(maxsize=4096)
def needs_quotes(name: str) -> bool:
    return name in _KEYWORDS or not _PLAIN.fullmatch(name)


def quoted_name(*parts: str | None) -> str:
    """A dotted name, of which empty parts are left out."""
    return ".".join(
        '"' + part.replace('"', '""') + '"' if needs_quotes(part) else part
        for part in parts
        if part
    )


def text_literal(text: str) -> str:
    """Text as SQL on one line, so that indenting it changes nothing."""
    quoted = "'" + text.replace("'", "''") + "'"
    if "\n" not in text:
        return quoted
    return "(" + quoted.replace("\n", "' || chr(10) || '") + ")"


# From the loosest to the tightest. Any other operator binds like `||`.
_LEVELS: tuple[tuple[type, ...], ...] = (
    (exp.Or,),
    (exp.And,),
    (exp.Not,),
    (exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ),
    (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE),
    (exp.Between, exp.In, exp.Like, exp.ILike, exp.SimilarTo, exp.Escape),
    (exp.DPipe, exp.BitwiseAnd, exp.BitwiseOr, exp.BitwiseXor, exp.BitwiseNot, exp.RegexpLike),
    (exp.Add, exp.Sub),
    (exp.Mul, exp.Div, exp.Mod),
    (exp.AtTimeZone, exp.Collate),
    (exp.Neg,),
    (exp.Bracket,),
)
_LEVEL = {kind: level for level, kinds in enumerate(_LEVELS) for kind in kinds}
_UNCHAINED = (3, 4, 5)
_LISTS = ("expressions", "query")


def is_operation(node: exp.Expr) -> bool:
    return type(node) in _LEVEL and not isinstance(node, exp.Bracket)


def is_operand(node: exp.Expr) -> bool:
    return type(node.parent) in _LEVEL and node.arg_key not in _LISTS


def needs_parentheses(node: exp.Expr) -> bool:
    """Whether the text of a tree that was built, not parsed, would group otherwise."""
    if not (is_operation(node) and is_operand(node)) or isinstance(node.parent, exp.Escape):
        return False
    own, outer = _LEVEL[type(node)], _LEVEL[type(node.parent or node)]
    is_chained = own not in _UNCHAINED and (node.arg_key == "this" or own < _LEVEL[exp.Not])
    return own < outer or (own == outer and not is_chained)
