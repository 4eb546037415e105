"""The calls of SQL/JSON as trees: a plain call, each of whose arguments is a row of parts.

Operands are ordinary expressions, and clauses are words, so PostgreSQL gets them back as written.
"""

from collections.abc import Callable, Iterator
from functools import reduce

from sqlglot import exp

from lineage.model import DataType
from lineage.model.datatype import BOOLEAN, INTEGER, TEXT
from lineage.sql.names import identifier
from lineage.sql.tokens.json_clauses import MARK
from lineage.sql.types import from_sqlglot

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
