"""A function of dbt whose body is SQL, as a function of the model."""

from sqlglot import exp

from lineage.model import Function, LineageError, Parameter
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.manifest_format import JINJA_TAG
from lineage.readers.dbt.relation_names import RelationNames, function_name
from lineage.sql.parse.parser import parse_expression, parse_query, parse_type


def function_of(node: Node, relations: RelationNames) -> Function | None:
    """None if we cannot follow it. A call then reads its arguments, like any unknown function."""
    entry, at, dialect = node.entry, node.location, node.dialect
    code = node.code or entry.raw_code
    if entry.language != "sql" or entry.config.type == "aggregate" or JINJA_TAG.search(code):
        return None
    try:
        body = _body(code, node)
        parameters = tuple(
            Parameter(
                one.name.lower(),
                parse_type(one.data_type, dialect),
                parse_expression(text, at, dialect) if (text := str(one.default_value)) else None,
            )
            for one in entry.arguments
        )
    except LineageError:
        return None
    relations.in_functions[node.key] = relations.write(relations.note(body, node), node)
    name, is_table = function_name(node), entry.config.type == "table"
    signature = ", ".join(
        f"{one.name} {one.data_type}" + (f" DEFAULT {p.default.sql(dialect)}" if p.default else "")
        for one, p in zip(entry.arguments, parameters, strict=True)
    )
    return Function(
        name,
        at,
        parameters,
        None if is_table else parse_type(entry.returns.data_type, dialect),
        returns_set=is_table,
        body=body,
        dialect=dialect,
        definition=f"CREATE FUNCTION {name}({signature}) RETURNS {entry.returns.data_type} "
        f"LANGUAGE sql AS $dbt$\n{code.strip()}\n$dbt$",
    )


def _body(code: str, node: Node) -> exp.Query:
    """Some warehouses take an expression, and others a query."""
    try:
        return exp.Select(expressions=[parse_expression(code, node.location, node.dialect)])
    except LineageError:
        return parse_query(code, node.location, node.dialect)
