"""The statements that create and drop the model's functions."""

import re

from lineage.compiler.dialects.base import Dialect, Support
from lineage.compiler.dialects.quoting import quoted_name
from lineage.compiler.dialects.user_functions import Definition, split_name
from lineage.model import DataType, Function, Parameter

_HEAD = re.compile(r"\s*CREATE\s+(?:OR\s+REPLACE\s+)?(FUNCTION|AGGREGATE)\s+[^(]+", re.IGNORECASE)
_ATOMIC = re.compile(r"\bBEGIN\s+ATOMIC\b", re.IGNORECASE)


def create_function(definition: Definition, dialect: Dialect) -> str:
    """A SQL function is written from its explicit body, any other as its author wrote it."""
    function = definition.function
    name = quoted_name(*split_name(function.name))
    is_typed = function.returns and all(parameter.type for parameter in function.parameters)
    if not (definition.body and is_typed):
        text = _HEAD.sub(lambda h: f"CREATE OR REPLACE {h[1]} {name}", function.definition, count=1)
        has_path = "search_path" in text.lower() or function.aggregate or _ATOMIC.search(text)
        if function.reads and function.search_path and not has_path:
            # The script's path gave the function its inputs, and a run has another.
            path = ", ".join(map(quoted_name, (*function.search_path, "public")))
            text += f"\nSET search_path = {path}"
        return text
    body = dialect.sql(definition.body, function)
    quote = "$$"
    while quote in body:
        quote = f"${quote[1:-1]}body$"
    parameters = [_parameter(parameter, function, dialect) for parameter in function.parameters]
    returns = _returns(function, parameters, dialect)
    traits = f"{function.volatility.upper()}{' STRICT' * function.strict}"
    return (
        f"CREATE OR REPLACE FUNCTION {name}({', '.join(parameters)})\n"
        f"RETURNS {returns} LANGUAGE sql {traits} AS {quote}\n{body}\n{quote}"
    )


def function_support(definition: Definition, dialect: Dialect) -> Support:
    function = definition.function
    schema, name = split_name(function.name)
    types = ", ".join(_type(parameter.type, dialect) for parameter in function.parameters)
    drop = f"DROP ROUTINE IF EXISTS {quoted_name(schema, name)}({types})"
    tables = tuple(definition.tables)
    return Support(
        "aggregate" if function.aggregate else "function",
        schema,
        name,
        definition.text,
        drop,
        tables,
    )


def _type(datatype: DataType | None, dialect: Dialect) -> str:
    return dialect.type_sql(datatype) if datatype else "anyelement"


def _parameter(parameter: Parameter, function: Function, dialect: Dialect) -> str:
    default = parameter.default and f"DEFAULT {dialect.sql(parameter.default, function)}"
    variadic = "VARIADIC" if parameter.variadic else ""
    words = (variadic, quoted_name(parameter.name), _type(parameter.type, dialect), default)
    return " ".join(word for word in words if word)


def _returns(function: Function, parameters: list[str], dialect: Dialect) -> str:
    """The result's type. Its fields, if it has no name, are added to `parameters`."""
    result = _type(function.returns, dialect)
    if result == "record" and function.returns and (fields := function.returns.fields):
        parameters += [f"OUT {quoted_name(name)} {_type(kind, dialect)}" for name, kind in fields]
        result = _type(fields[0][1], dialect) if len(fields) == 1 else result
    return f"SETOF {result}" if function.returns_set else result
