"""The texts that an expression may give, as far as they can be told before it runs."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, product

from sqlglot import exp

from lineage.readers.sql.sql_in_strings import HOLE

Texts = tuple[str, ...]
"""Alternatives. Each has `HOLE` for every part that is not known."""

TEXTS = "texts"
"""In the `meta` of a variable's value."""
NOT_KNOWN: Texts = (HOLE,)
_MOST, _LONGEST = 16, 200_000

_TEXTS = (exp.Literal, exp.National, exp.RawString, exp.ByteString, exp.Heredoc)
LITERALS = (*_TEXTS, exp.Boolean, exp.Null)
_KEY = re.compile(r"[a-z][\w ]*|0|[1-9]\d*")
"""Dates and fractions have several spellings of one value."""
_PLACEHOLDER = re.compile(r"%(?:(\d+)\$)?-?\d*([a-zA-Z%])")


def any_of(choices: Iterable[str]) -> Texts:
    found = tuple(islice(dict.fromkeys(choices), _MOST + 1))
    return found if len(found) <= _MOST and sum(map(len, found)) <= _LONGEST else NOT_KNOWN


def _quoted_name(name: str, sign: str = "") -> str:
    if sign == "'":
        return _quoted_text(name)
    is_plain = re.fullmatch(r"[a-z_][a-z_\d]*", name)
    return name if is_plain else '"{}"'.format(name.replace('"', '""'))


def _quoted_text(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def _character(number: str) -> str:
    return chr(int(number)) if re.fullmatch(r"[1-9]\d{0,2}", number) else HOLE


def _replaced(text: str, old: str, new: str) -> str:
    return HOLE if HOLE in old else text.replace(old, new)


def _upper(text: str) -> str:
    return text.upper().replace(HOLE.upper(), HOLE)


_FUNCTIONS: dict[str, Callable[..., str]] = {
    "CONCAT": lambda *parts: "".join(parts),
    "CONCAT_WS": lambda *parts: parts[0].join(parts[1:]),
    "REPLACE": _replaced,
    "TRIM": lambda *parts: HOLE if parts[1:] else parts[0].strip(),
    "LOWER": str.lower,
    **dict.fromkeys(
        ("QUALIFIED_SQL_NAME", "SCHEMA_NAME", "SIMPLE_SQL_NAME", "SQL_OBJECT_NAME"), str.strip
    ),
    "UPPER": _upper,
    **dict.fromkeys(("QUOTE_IDENT", "QUOTENAME"), _quoted_name),
    **dict.fromkeys(("CHAR", "CHR", "NCHAR"), _character),
}


def outcome(test: exp.Expr) -> bool | None:
    """The result of a test on literals, if it is the same whatever their types and collation.

    >>> from sqlglot import parse_one
    >>> [outcome(parse_one(one)) for one in ("upper('a') IN ('A')", "1 = 0 AND x", "'a' = 'A'")]
    [True, False, None]
    """
    test = test.unnest()
    if isinstance(test, exp.Boolean):
        return bool(test.this)
    if isinstance(test, (exp.And, exp.Or)):
        sides, decisive = {outcome(test.left), outcome(test.right)}, isinstance(test, exp.Or)
        return decisive if decisive in sides else None if None in sides else not decisive
    if isinstance(test, exp.Not):
        return _negated(outcome(test.this))
    if isinstance(test, exp.In) and test.expressions:
        found = {_are_equal(test.this, one) for one in test.expressions}
        return True in found or (None if None in found else False)
    if isinstance(test, exp.Is) and isinstance(test.right, exp.Null):
        is_null = isinstance(test.left, exp.Null) or _negated(_are_equal(test.left, test.left))
        return _negated(is_null) if test.args.get("negate") else is_null
    equal = _are_equal(test.left, test.right) if isinstance(test, (exp.EQ, exp.NEQ)) else None
    return _negated(equal) if isinstance(test, exp.NEQ) else equal


def _negated(holds: bool | None) -> bool | None:
    return None if holds is None else not holds


def _are_equal(*sides: exp.Expr) -> bool | None:
    if all(isinstance(side, exp.Boolean) for side in sides):
        return sides[0] == sides[1]
    if any(side.find(exp.Null, exp.Cast, exp.Case) for side in sides):
        return None
    left, right, *more = (text for side in sides for text in texts_of(side, lambda _: HOLE))
    keys = {text.lower().strip() for text in (left, right)}
    if more or not all(_KEY.fullmatch(key) and HOLE not in key for key in keys):
        return None
    return left == right or (False if len(keys) > 1 else None)


def texts_of(node: exp.Expr, name_value: Callable[[exp.Expr], str]) -> Texts:
    """`name_value` gives the SQL for a value that is not known, but is safely quoted.

    >>> from sqlglot import parse_one
    >>> texts_of(parse_one("format('DROP %I', 'A') || x", "postgres"), str)
    ('DROP "A"lineage_unknown_part',)
    """

    def texts(node: exp.Expr) -> Texts:
        if known := node.meta_get(TEXTS):
            return tuple(known)
        if isinstance(node, _TEXTS):
            return (node.name,)
        if node.is_number:
            return (node.sql(),)
        if isinstance(node, exp.Null):
            return ("",)
        if isinstance(node, (exp.Paren, exp.Cast)):
            return texts(node.this)
        if isinstance(node, exp.Dot) and node.this.name.upper() == "DBMS_ASSERT":
            return texts(node.expression)
        if isinstance(node, (exp.DPipe, exp.Add)):
            return joined(list(node.flatten(unnest=False)), is_sum=isinstance(node, exp.Add))
        if isinstance(node, exp.Case):
            return any_of(text for result in possible(node) for text in texts(result))
        if isinstance(node, exp.Coalesce):
            first, *others = map(texts, node.iter_expressions())
            rest = [text for one in others for text in one] if "" in first or HOLE in first else []
            return any_of((*first, *rest))
        return called(node) if isinstance(node, exp.Func) else NOT_KNOWN

    def possible(case: exp.Case) -> Iterator[exp.Expr]:
        for branch in case.args["ifs"]:
            holds = None if case.this else differs(branch.this)
            yield from [branch.args["true"]] if holds is not False else ()
            if holds:
                return
        yield case.args.get("default") or exp.null()

    def differs(test: exp.Expr) -> bool | None:
        """Whether `a <> ''` holds, which is how an optional part is usually added."""
        found = texts(test.left) if isinstance(test, exp.NEQ) and texts(test.right) == ("",) else ()
        return bool(found[0].strip()) if len(found) == 1 and HOLE not in found[0] else None

    def combined(function: Callable[..., str], parts: Sequence[Texts]) -> Texts:
        """The choices of two parts may belong together, so their pairs would be guesses."""
        if sum(len(part) > 1 for part in parts) > 1:
            parts = [NOT_KNOWN if part[1:] else part for part in parts]
        return any_of(function(*choice) for choice in product(*parts))

    def joined(parts: list[exp.Expr], is_sum: bool) -> Texts:
        found = [texts(part) for part in parts]
        is_number = is_sum and any(
            p.is_number or t[0].isdigit() for p, t in zip(parts, found, strict=True)
        )
        return NOT_KNOWN if is_number else combined(_FUNCTIONS["CONCAT"], found)

    def as_value(node: exp.Expr) -> Texts:
        found = texts(node)
        return (name_value(node),) if HOLE in "".join(found) else tuple(map(_quoted_text, found))

    def called(node: exp.Func) -> Texts:
        is_named = isinstance(node, exp.Anonymous)
        name = (node.name if is_named else node.sql_name()).upper()
        arguments = node.expressions if is_named else list(node.iter_expressions())
        if name in ("QUOTE_LITERAL", "QUOTE_NULLABLE") and arguments:
            return as_value(arguments[0])
        if name in ("FORMAT", "FORMATMESSAGE") and arguments:
            return any_of(t for one in texts(arguments[0]) for t in filled(one, arguments[1:]))
        try:
            return combined(_FUNCTIONS[name], [texts(one) for one in arguments])
        except (LookupError, TypeError):
            return NOT_KNOWN

    def filled(pattern: str, arguments: Sequence[exp.Expr]) -> Texts:
        first, *rest = _PLACEHOLDER.split(pattern)
        places, at = [], 0
        parts: dict[tuple[int, str], Texts] = {}
        for number, kind in zip(rest[::3], rest[1::3], strict=True):
            at = int(number or at + (kind != "%"))
            places.append((at, kind))
            if kind == "%" or not 0 < at <= len(arguments):
                parts[at, kind] = ("%",) if kind == "%" else NOT_KNOWN
            elif kind in "LT":
                parts[at, kind] = as_value(arguments[at - 1])
            else:
                parts[at, kind] = tuple(
                    map(_quoted_name if kind == "I" else str, texts(arguments[at - 1]))
                )

        def fill(*choice: str) -> str:
            chosen = dict(zip(parts, choice, strict=True))
            return first + "".join(
                chosen[p] + after for p, after in zip(places, rest[2::3], strict=True)
            )

        return combined(fill, list(parts.values()))

    return texts(node)
