"""The calls of SQL/JSON, between whose operands stand clauses that sqlglot does not know.

Each operand is parsed as an expression, and the clauses are kept as they were written. Calls of
marked names carry the parts through the parser, and `assemble` puts them together again.

Operands are ordinary expressions, and clauses are words, so PostgreSQL gets them back as written.
"""

import re
from collections.abc import Callable, Iterator
from functools import reduce

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from lineage.model import DataType
from lineage.model.datatype import BOOLEAN, INTEGER, TEXT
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
from lineage.sql.trees import identifier
from lineage.sql.types import from_sqlglot

MARK = "\0"
"""Ends the name of each call that is made here."""
JSON_CALLS = frozenset(
    {"JSON", "JSON_ARRAY", "JSON_ARRAYAGG", "JSON_EXISTS", "JSON_OBJECT", "JSON_OBJECTAGG"}
    | {"JSON_QUERY", "JSON_SERIALIZE", "JSON_TABLE", "JSON_VALUE", "XMLSERIALIZE"}
)
"""The last is built in the same way."""

_CLAUSE = re.compile(
    r"""(
      FORMAT\ JSON(\ ENCODING\ \w+)?
    | (NULL|ABSENT)\ ON\ NULL
    | WITH(OUT)?\ (UNIQUE(\ KEYS)?|((UN)?CONDITIONAL\ )?(ARRAY\ )?WRAPPER)
    | (KEEP|OMIT)\ QUOTES(\ ON\ SCALAR\ STRING)?
    | ((ERROR|NULL|TRUE|FALSE|UNKNOWN|EMPTY(\ ARRAY|\ OBJECT)?)\ )?ON\ (EMPTY|ERROR)
    | FOR\ ORDINALITY | RETURNING | DEFAULT | AS | ORDER\ BY
    )(?=\ )""",
    re.VERBOSE,
)
_LONGEST_CLAUSE = 5
_AFTER_OPERAND = {
    "JSON_OBJECT": {":", "VALUE"},
    "JSON_OBJECTAGG": {":", "VALUE"},
    **{name: {"PASSING"} for name in ("JSON_EXISTS", "JSON_QUERY", "JSON_VALUE")},
    "JSON_TABLE": {"COLUMNS", "PASSING"},
    "COLUMNS": {"COLUMNS", "EXISTS", "PATH"},
}
"""Words that start a clause only where no operand could start: elsewhere they are names."""


def json_calls(tokens: Tokens) -> None:
    for at in places(tokens, TokenType.L_PAREN):
        name = word_at(tokens, at - 1)
        if tokens[at - 1].text == "json_object":  # pg_dump quotes the older function of this name
            name = "JSON_OBJECT"
        is_call = word_at(tokens, at - 2) not in (".", "AS", "RECURSIVE", "WITH")
        if name not in JSON_CALLS or not is_call or (end := closing(tokens, at + 1)) == len(tokens):
            continue
        first, inside = tokens[at - 1], tokens[at + 1 : end]
        if name == "JSON_ARRAY" and word_at(inside, 0) in ("SELECT", "TABLE", "VALUES", "WITH"):
            tokens[at - 1 : end + 1] = _array_of_query(inside, first)
            continue
        if name == "XMLSERIALIZE":
            tokens[at - 1 : end + 1] = _call(first.text, [_xml_phrase(inside)], first)
            continue
        items = [inside] if name == "JSON_ARRAYAGG" else _items(inside)
        if name != "JSON" or any(_clause_parts(item, name)[1:] for item in items):
            tokens[at - 1 : end + 1] = _call(first.text, [_phrase(i, name) for i in items], first)


def _array_of_query(inside: Tokens, place: Token) -> Tokens:
    """As PostgreSQL itself writes it."""
    level = list(on_this_level(inside, 0))
    starts = (at for at in level if _clause_at(inside, at).startswith(("FORMAT", "RETURNING")))
    end = next(starts, len(inside))
    operand = _phrase([*written("q.a", place), *inside[end:]], "JSON_ARRAYAGG")
    return [
        *written("(SELECT", place),
        *_call("json_arrayagg", [operand], place),
        *written("AS json_array FROM (", place),
        *inside[:end],
        *written(") AS q (a))", place),
    ]


def _xml_phrase(inside: Tokens) -> Tokens:
    """`DOCUMENT value AS type [NO] INDENT`."""
    level = list(on_this_level(inside, 0))
    first, middle = inside[0], max(at for at in level if word_at(inside, at) == "AS")
    tail = (at for at in level if at > middle and word_at(inside, at) in ("INDENT", "NO"))
    end = next(tail, len(inside))
    pieces = [_words(word_at(inside, 0), first), inside[1:middle], _words("AS", first)]
    pieces.append(_operand("RETURNING", inside[middle + 1 : end]))
    pieces += [_words(word_at(inside, at), first) for at in range(end, len(inside))]
    return _call("phrase", pieces, first)


def _items(tokens: Tokens) -> list[Tokens]:
    commas = [at for at in on_this_level(tokens, 0) if word_at(tokens, at) == ","]
    bounds = zip([-1, *commas], [*commas, len(tokens)], strict=True)
    return [tokens[before + 1 : end] for before, end in bounds] if tokens else []


def _clause_at(tokens: Tokens, at: int) -> str:
    words = " ".join(word_at(tokens, at + ahead) for ahead in range(_LONGEST_CLAUSE))
    found = _CLAUSE.match(f"{words} ")
    return found[0] if found and word_at(tokens, at - 1) not in (".", "::") else ""


def _clause_parts(item: Tokens, call: str) -> list[tuple[str, Tokens]]:
    """Each clause's words, with the operand that follows them. The first has no words."""
    found, end = [("", 0, 0)], 0
    for at in on_this_level(item, 0):
        if at < end:
            continue
        words, word = _clause_at(item, at), word_at(item, at)
        is_after_operand = at and item[at - 1].token_type in ENDS_OPERAND
        is_due = at > end or found[-1][0] not in ("", ":", "AS", "DEFAULT", "PASSING", "VALUE")
        if word in _AFTER_OPERAND.get(call, ()) and is_due and (is_after_operand or at == end):
            words = word
        if words:
            end = at + (1 if words == word else len(words.split()))
            found.append((words, at, end))
    ends = [*(start for _, start, _ in found[1:]), len(item)]
    return [(words, item[after:end]) for (words, _, after), end in zip(found, ends, strict=True)]


def _phrase(item: Tokens, call: str, first: str = "") -> Tokens:
    """One argument. `first` stands for a clause that its first operand belongs to."""
    pieces: list[Tokens] = []
    for words, operand in _clause_parts(item, call):
        if words == "ORDER BY":
            ordered = [*_call("phrase", pieces, item[0]), *written(words, item[0]), *operand]
            pieces = [_call("phrase", [ordered], item[0])]
            continue
        pieces += [_words(words, item[0])] if words else []
        pieces += [_operand(words or first, operand)] if operand else []
    return _call("phrase", pieces, item[0]) if item else []


def _operand(after: str, tokens: Tokens) -> Tokens:
    first = tokens[0]
    if after == "RETURNING":
        return _call(
            "type", [[*written("CAST(NULL AS", first), *tokens, *written(")", first)]], first
        )
    if after == "AS" and len(tokens) == 1:
        is_quoted = first.token_type is TokenType.IDENTIFIER
        return _words(exp.Identifier(this=first.text, quoted=is_quoted).sql("postgres"), first)
    if after == "COLUMNS":
        return _call("columns", [_column(one) for one in _items(tokens[1:-1])], first)
    return tokens


def _column(item: Tokens) -> Tokens:
    """One entry of JSON_TABLE's COLUMNS."""
    first, rest = item[0], item[1:]
    path = rest[1:] if word_at(rest, 0) == "PATH" else rest
    if word_at(item, 0) == "NESTED" and path and path[0].token_type in STRINGS:
        return _call("phrase", [_words("NESTED PATH", first), _phrase(path, "COLUMNS")], first)
    name = _call("name", [[like(first, TokenType.STRING, name_in(first))]], first)
    return _call("phrase", [name, _phrase(rest, "COLUMNS", first="RETURNING")], first)


def _words(text: str, place: Token) -> Tokens:
    return _call("words", [[like(place, TokenType.STRING, text)]], place)


def _call(name: str, arguments: list[Tokens], place: Token) -> Tokens:
    listed = [token for one in arguments for token in (*written(",", place), *one)][1:]
    opening, shutting = written("()", place)
    return [like(place, TokenType.VAR, name + MARK), opening, *listed, shutting]


_JSON = DataType("json")
RESULTS = {
    **dict.fromkeys(("json", "json_array", "json_arrayagg", "json_object"), _JSON),
    **dict.fromkeys(("json_objectagg", "json_scalar"), _JSON),
    "json_exists": BOOLEAN,
    "json_query": DataType("jsonb"),
    "json_serialize": TEXT,
    "json_table": DataType("record"),
    "json_value": TEXT,
    "xmlserialize": TEXT,
}
"""Without RETURNING."""

_PARTS: dict[str, Callable[[list[exp.Expr]], exp.Expr]] = {
    "columns": lambda given: exp.Tuple(expressions=given),
    "name": lambda given: identifier(given[0].name),
    # sqlglot writes an Opclass as one thing after another.
    "phrase": lambda given: reduce(lambda a, b: exp.Opclass(this=a, expression=b), given),
    "type": lambda given: given[0].args["to"],
    "words": lambda given: exp.Var(this=given[0].name),
}


def assemble(call: exp.Expr) -> None:
    """Finish a call that the repair of tokens has marked, after those inside it."""
    name = call.this.removesuffix(MARK)
    if name in _PARTS:
        call.replace(_PARTS[name](list(call.expressions)))
    else:
        call.set("this", name)


def result_type(name: str, call: exp.Expr) -> DataType:
    parts = _parts(call.expressions[-1]) if call.expressions else []
    if fields := tuple(_columns(parts) if name == "json_table" else ()):
        return DataType("record", fields=fields)
    return _type_in(parts) or RESULTS[name]


def _parts(node: exp.Expr) -> list[exp.Expr]:
    return [*_parts(node.this), *_parts(node.expression)] if type(node) is exp.Opclass else [node]


def _type_in(parts: list[exp.Expr]) -> DataType | None:
    return next((from_sqlglot(part) for part in parts if isinstance(part, exp.DataType)), None)


def _columns(parts: list[exp.Expr]) -> Iterator[tuple[str, DataType]]:
    """Those of a NESTED PATH come after all those of its parent."""
    lists = [part for part in parts if isinstance(part, exp.Tuple)][-1:]
    entries = [_parts(entry) for one in lists for entry in one.expressions]
    for name, *rest in entries:
        if isinstance(name, exp.Identifier):
            yield name.name, _type_in(rest) or INTEGER
    for entry in entries:
        yield from _columns(entry)
