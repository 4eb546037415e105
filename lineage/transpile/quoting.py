"""Quoting names and text, and putting parentheses where an operator needs them."""

import re

from sqlglot import exp

# The words that PostgreSQL or DuckDB refuses as a name somewhere.
_KEYWORDS = frozenset(
    """
    all analyse analyze and anti any array as asc asof asymmetric at authorization between bigint
    binary bit boolean both by case cast char character check coalesce collate collation column
    columns concurrently constraint create cross current_catalog current_date current_role
    current_schema current_time current_timestamp current_user dec decimal default deferrable desc
    describe distinct do else end except exists extract false fetch float for foreign freeze from
    full generated glob grant greatest group grouping grouping_id having ilike in initially inner
    inout int integer intersect interval into is isnull join json json_array json_arrayagg
    json_exists json_object json_objectagg json_query json_scalar json_serialize json_table
    json_value lambda lateral leading least left like limit localtime localtimestamp map
    merge_action national natural nchar none normalize not notnull null nullif numeric offset on
    only or order out outer overlaps overlay pivot pivot_longer pivot_wider placing position
    positional precision primary qualify real references returning right row select semi
    session_user setof show similar smallint some struct substring summarize symmetric system_user
    table tablesample then time timestamp to trailing treat trim true try_cast tuple union unique
    unpack unpivot user using values varchar variadic verbose when where window with xmlattributes
    xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize
    xmltable
    """.split()
)
_PLAIN = re.compile(r"[a-z_][a-z0-9_]*")
QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
"""A regular expression for a quoted text or name."""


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
