"""The SQL that users write: the condition of a rule, and the value of a metric."""

from collections.abc import Mapping

from sqlglot import exp

from lineage.model import Column, DataType, LineageError, Project, Table
from lineage.model.refusals import GuardrailError, SpecParseError
from lineage.readers.entities.drafts import Draft
from lineage.readers.entities.shapes import Word
from lineage.sql.annotations import type_of
from lineage.sql.builtins import SET_RETURNING, VOLATILE
from lineage.sql.builtins.calls import as_call
from lineage.sql.explicit import explicit_expression
from lineage.sql.parsing import parse_expression
from lineage.sql.resolve.roles import is_aggregate

_NO_TABLES = Project({})


def read_expression(written: Word, draft: Draft, *, ingestion: bool) -> exp.Expr:
    """A value of one row of the entity. Raises LineageError."""
    try:
        tree = parse_expression(written, written.at, fold=True)
    except LineageError as error:
        found = error.diagnostics[0]
        raise SpecParseError.of(found.message, found.location, found.fix) from None
    known: Mapping[str, DataType] = {**draft.mapped, **(draft.ingestion if ingestion else {})}
    for node in tree.walk():
        if problem := _problem(node, known):
            fix = f"write one value of one row, from: {', '.join(known)}"
            raise GuardrailError.of(f"this expression {problem}", written.at, fix)
        node.meta.pop("line", None)
    return tree


def _problem(node: exp.Expr, known: Mapping[str, DataType]) -> str | None:
    call = as_call(node)
    if isinstance(node, exp.Query):
        return "has a subquery"
    if isinstance(node, exp.Window) or is_aggregate(node) or (call and call.name in SET_RETURNING):
        return "looks at more than one row"
    if call and call.name in VOLATILE:
        return f"calls {call.name}, so the same row would not always give the same result"
    if isinstance(node, (exp.Star, exp.Parameter, exp.Placeholder)):
        return f"has {node.sql('postgres')}"
    if isinstance(node, exp.Column) and (node.table or node.name not in known):
        return f'reads "{node.sql("postgres")}", which is not one of the entity\'s columns'
    return None


def type_in(tree: exp.Expr, draft: Draft) -> DataType | None:
    known = {**draft.mapped, **draft.ingestion}
    columns = tuple(Column(name, draft.at, datatype) for name, datatype in known.items())
    row = Table("silver", draft.name, draft.at, columns=columns)
    return type_of(explicit_expression(tree, row, _NO_TABLES))
