"""PostgreSQL, where a model's SQL already means the right thing."""

import re
from itertools import pairwise
from typing import Final

from sqlglot import TokenType, exp

from lineage.model import DataType, Function, Parameter, Project
from lineage.model.quality import WELL_SPELT
from lineage.sql.annotations import APART, RAISE, set_type, type_of
from lineage.sql.names import call_name
from lineage.sql.parse.parser import sql, tokenize
from lineage.sql.types.coercion import CATEGORIES
from lineage.transpile.dialect import HELPER_SCHEMA, Dialect, Support
from lineage.transpile.prepare import bottom_up, is_assignment, target_of
from lineage.transpile.quoting import quoted_name
from lineage.transpile.unsupported import Unsupported
from lineage.transpile.user_functions import (
    Definition,
    UsedFunctions,
    called_function,
    split_name,
    without_schema,
)

_LENGTH_HEADER = 4
"""What PostgreSQL adds to a length to make a type modifier."""
_REAL_DAY = (
    "^ *(?!0000)(?:[0-9]{4}-(?:(?:0?[1-9]|1[0-2])-(?:0?[1-9]|1[0-9]|2[0-8])"
    "|(?:0?[13-9]|1[0-2])-(?:29|30)|(?:0?[13578]|1[02])-31)"
    "|(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)-0?2-29)(?![0-9])"
)


class Postgres(Dialect):
    name = "postgres"

    def __init__(self, project: Project, *, standalone: bool = False) -> None:
        super().__init__(project, standalone=standalone)
        self._needed: dict[Support, None] = {}
        self._functions = UsedFunctions(project, self._define)

    def support(self) -> list[Support]:
        functions = [function_support(definition, self) for definition in self._functions]
        return [*self._needed, *functions]

    def _type_sql(self, datatype: DataType) -> str:
        if datatype.name == "array":
            return f"{self._type_sql(datatype.element or DataType('text'))}[]"
        if datatype.name in ("hll", "hll_hashval"):
            self._needed[HLL_EXTENSION] = None
        if datatype.fields:
            return self._composite(datatype)
        if datatype.name == "char" and not datatype.sizes:
            return "bpchar"
        if re.fullmatch(r"[a-z_][a-z0-9_]*|double precision", datatype.name):
            return "text" if datatype.name == "unknown" else str(datatype)
        return quoted_name(*split_name(datatype.name))

    def _composite(self, row: DataType) -> str:
        """The name of the model's composite type with these fields."""
        names = [name for name, _ in row.fields]
        for name, meant in self.project.types.items():
            if [field for field, _ in meant.fields] == names:
                schema, own = split_name(name)
                full = quoted_name(schema, own)
                fields = ", ".join(
                    f"{quoted_name(field)} {self._type_sql(kind or DataType('text'))}"
                    for field, kind in row.fields
                )
                create = f"CREATE TYPE {full} AS ({fields})"
                guarded = f"BEGIN {create}; EXCEPTION WHEN duplicate_object THEN NULL; END"
                block = f"DO {exp.Literal.string(guarded).sql(self.name)}"
                self._needed[Support("type", schema, own, block, f"DROP TYPE {full}")] = None
                return full
        return "record"

    def _rewrite(self, tree: exp.Expr) -> None:
        for node in bottom_up(tree):
            if isinstance(node, exp.Anonymous):
                self._call(node)
            elif isinstance(node, exp.TryCast):
                self._try_cast(node)
            elif isinstance(node, exp.Cast):
                self._cast(node)
            elif isinstance(node, exp.Struct):
                node.replace(_row_of(node))
            elif node.meta_get(APART):
                node.set("offset", exp.Offset(expression=exp.Literal.number(0)))

    def _call(self, node: exp.Anonymous) -> None:
        name = call_name(node) or ""
        if function := called_function(node):
            if not self._functions.is_open(function):
                self._functions.use(function)
            without_schema(node).set("this", exp.Var(this=quoted_name(*split_name(function.name))))
            _keep_case(node)
        elif name == RAISE:  # only a trace asks, about rows that did not get there
            node.replace(exp.null())
        elif name.startswith("hll_"):
            self._needed[HLL_EXTENSION] = None
            if name in HELPERS:
                without_schema(node).replace(self._helper(name, *node.expressions))

    def _helper(self, name: str, *operands: exp.Expr) -> exp.Expr:
        parameters, rest = HELPERS[name]
        head = f"{HELPER_SCHEMA}.{name}({parameters})"
        create = f"CREATE OR REPLACE FUNCTION {head}\n{rest}"
        drop = f"DROP FUNCTION IF EXISTS {head}"
        self._needed[Support("function", HELPER_SCHEMA, name, create, drop)] = None
        return exp.Anonymous(this=f"{HELPER_SCHEMA}.{name}", expressions=list(operands))

    def _cast(self, node: exp.Cast) -> None:
        target = target_of(node)
        if is_assignment(node):
            node.set("this", self._fitted(node.this, target))
        written = node.to.this
        # sqlglot's node keeps what the model's type leaves out, such as INTERVAL DAY.
        is_plain = isinstance(written, exp.DType) and not node.to.find(exp.DataTypeParam)
        if is_plain or written == exp.DType.ARRAY or is_assignment(node) or target.sizes:
            node.set("to", _type_node(self._type_sql(target)))

    def _try_cast(self, node: exp.TryCast) -> None:
        """The helper assigns the value, unless it is given a type to cast to with a query."""
        source, target = type_of(node.this), target_of(node)
        if self.standalone and (fits := _can_cast(node, target)):
            cast = exp.Cast(this=node.this, to=_type_node(self._type_sql(target)))
            node.replace(exp.Case(ifs=[exp.If(this=fits, true=cast)]))
            return
        names = {source.name if source else "", target.name}
        is_flag = names == {"boolean", "integer"}
        is_direct = is_flag or all(CATEGORIES.get(name) == "number" for name in names)
        value = node.this if is_direct else exp.Cast(this=node.this, to=_type_node("text"))
        written = self._type_sql(target)
        cast_to = exp.Literal.string(written) if is_flag or "(" in written else exp.Null()
        result = exp.Cast(this=exp.Null(), to=_type_node(written))
        call = self._helper("try_cast", value, cast_to, result)
        node.replace(exp.Cast(this=call, to=_type_node(written)))

    def _fitted(self, value: exp.Expr, target: DataType) -> exp.Expr:
        """A value that fails where the cast to `target` would cut it."""
        wanted, given = target.element or target, type_of(value)
        given = given and (given.element or given)
        if not (wanted.is_text and wanted.sizes) or isinstance(value, exp.Null):
            return value
        if given and given.is_text and given.sizes and given.sizes <= wanted.sizes:
            return value
        if target.element:
            texts = exp.Cast(this=value, to=_type_node("text[]"))
            return self._helper("fitted", texts, exp.Literal.number(wanted.sizes[0]))
        text = exp.Cast(this=value, to=_type_node("varchar"))
        modifier = exp.Literal.number(wanted.sizes[0] + _LENGTH_HEADER)
        return exp.Anonymous(this="pg_catalog.varchar", expressions=[text, modifier, exp.false()])

    def _define(self, definition: Definition) -> str:
        function = definition.function
        if function.dialect != self.name:
            raise Unsupported(f"{function.name}, a function in the SQL of {function.dialect}")
        if not definition.body:
            self._use_mentioned(definition)
        return create_function(definition, self)

    def _use_mentioned(self, definition: Definition) -> None:
        """A body that we cannot read may need whatever it names."""
        words = set(re.findall(r"\w+", definition.function.definition.lower()))
        if any(word.startswith("hll") for word in words):
            self._needed[HLL_EXTENSION] = None
        for other in self.project.functions:
            if split_name(other.name)[1].lower() in words and not self._functions.is_open(other):
                self._functions.use(other)


def _can_cast(node: exp.TryCast, target: DataType) -> exp.Expr | None:
    """A test that spares the helper, on whose schema a reader may have no right."""
    source = type_of(node.this)
    is_number = source and (source.is_integer or source.name == "numeric")
    if not (is_number or node.meta_get(WELL_SPELT)):
        return None
    if target.name == "bigint":
        test = "round(CAST(x AS numeric)) BETWEEN -9223372036854775808 AND 9223372036854775807"
        return sql(test, x=node.this)
    if target.name == "numeric" and target.sizes:
        digits, scale = (*target.sizes, 0)[:2]
        test = "abs(round(nullif(CAST(x AS numeric), 'NaN'), scale)) >= bound"
        too_large = sql(test, x=node.this, scale=scale, bound=10 ** (digits - scale))
        return sql("NOT coalesce(x, FALSE)", x=too_large)
    is_day = target.name in ("date", "timestamp", "timestamptz") and not is_number
    return sql("x ~ day", x=node.this, day=_REAL_DAY) if is_day else None


def _type_node(text: str) -> exp.DataType:
    return exp.DataType(this=exp.DType.USERDEFINED, kind=exp.Var(this=text))


def _keep_case(call: exp.Expr) -> None:
    """sqlglot lowers the letters of a function's name, even in quotes, unless it follows a dot."""
    name = call.this.name
    if name != name.lower():
        schema, own = split_name(name)
        call.set("this", exp.to_identifier(own, quoted=True))
        qualifier = exp.to_identifier(schema or "public", quoted=True)
        if isinstance(call.parent, exp.Table):
            call.parent.set("db", qualifier)
        else:
            call.replace(exp.Dot(this=qualifier)).set("expression", call)


def _row_of(struct: exp.Expr) -> exp.Expr:
    """A whole row. Only a subquery gives names to its fields."""
    if isinstance(struct.parent, (exp.Count, exp.Distinct, exp.Is)):
        return exp.Anonymous(this="row", expressions=[f.expression for f in struct.expressions])
    fields = [exp.Alias(this=field.expression, alias=field.this) for field in struct.expressions]
    row = exp.select("_row").from_(exp.Select(expressions=fields).subquery("_row"))
    return set_type(row.subquery(), type_of(struct))


def _as_written(function: Function, name: str) -> str:
    """Its author's statement, under this name, and replacing an earlier function."""
    found = tokenize(function.definition, function.location)
    start = next(token.start for token in found if token.token_type is TokenType.L_PAREN)
    kind = "AGGREGATE" if function.aggregate else "FUNCTION"
    text = f"CREATE OR REPLACE {kind} {name}{function.definition[start:]}"
    words = [token.text.lower() for token in found]
    has_path = (
        "search_path" in words or function.aggregate or ("begin", "atomic") in pairwise(words)
    )
    if function.reads and function.search_path and not has_path:
        # The script's path gave the function its inputs, and a run has another.
        path = ", ".join(map(quoted_name, (*function.search_path, "public")))
        text += f"\nSET search_path = {path}"
    return text


def create_function(definition: Definition, dialect: Dialect) -> str:
    """A SQL function is written from its explicit body, any other as its author wrote it."""
    function = definition.function
    name = quoted_name(*split_name(function.name))
    is_typed = function.returns and all(parameter.type for parameter in function.parameters)
    if not (definition.body and is_typed):
        return _as_written(function, name)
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
    kind: Final = "aggregate" if function.aggregate else "function"
    return Support(kind, schema, name, definition.text, drop, tuple(definition.tables))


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


HLL_EXTENSION = Support("extension", None, "hll", "CREATE EXTENSION IF NOT EXISTS hll", "")


HELPERS = {
    "hll_arr_agg": (
        "items anyarray",
        """RETURNS hll LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
SET search_path FROM CURRENT AS $$
  SELECT coalesce(hll_add_agg(hll_hash_text(item::text)), hll_empty()) FROM unnest(items) AS item
$$""",
    ),
    "fitted": (
        "items text[], size integer",
        """RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
  SELECT CASE WHEN count(pg_catalog.varchar(item, size + 4, false)) >= 0 THEN items END
  FROM unnest(items) AS item
$$""",
    ),
    "try_cast": (
        "value anycompatible, type text, INOUT result anyelement",
        """LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF type IS NULL THEN
    result := value;  -- the same cast, without planning a query for each value
  ELSE
    EXECUTE format('SELECT CAST($1 AS %s)', type) INTO result USING value;
  END IF;
EXCEPTION WHEN data_exception THEN
  result := NULL;
END
$$""",
    ),
}
"""Our own functions: the parameters of each, and the rest of its definition."""
