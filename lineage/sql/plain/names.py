"""Things that stand where a table's name does."""

from sqlglot import ParseError, exp

from lineage.sql.names import NAMES_FILE, column_at, fold_name, identifier, table_references

_FILE_READERS = (exp.ReadCSV, exp.ReadParquet)
_FILE_READER_PREFIXES = ("read_", "parquet_scan", "delta_scan", "iceberg_scan")


def written_name(node: exp.DynamicIdentifier, dialect: str) -> None:
    """`IDENTIFIER('orders')` is `orders`."""
    if not node.this.is_string:
        return
    texts = node.this.name.replace("..", ".public.").split(".")
    parts = [exp.to_identifier(fold_name(t.strip('"`'), t[:1] in '"`', dialect)) for t in texts]
    if isinstance(node.parent, exp.Table):
        table = node.parent
        for key, part in zip(("this", "db", "catalog"), reversed(parts), strict=False):
            table.set(key, part)
    elif not node.expressions:
        node.replace(column_at(parts))


def source(node: exp.Table, dialect: str) -> None:
    if path := _file_of(node.this):
        node.set("this", exp.to_identifier(path, quoted=True))
        node.meta[NAMES_FILE] = True
    elif dialect == "bigquery" and node.db and _starts_with_alias(node):
        _as_unnest(node)


def _file_of(call: exp.Expr | None) -> str | None:
    """A file, a stage or a name that only a run can tell is an external table, named as written."""
    if isinstance(call, exp.Var) or (isinstance(call, exp.Literal) and call.is_string):
        return call.name
    if isinstance(call, exp.DynamicIdentifier):
        return call.sql("snowflake")
    is_reader = isinstance(call, exp.Anonymous) and call.name.lower().startswith(
        _FILE_READER_PREFIXES
    )
    if call and (is_reader or isinstance(call, _FILE_READERS)):
        first = next(iter(call.iter_expressions()), None)
        paths = first.expressions if isinstance(first, exp.Array) else [first]
        if all(path and path.is_string for path in paths):
            return ", ".join(path.name for path in paths if path)
    return None


def _starts_with_alias(node: exp.Table) -> bool:
    first, select = node.parts[0].name.lower(), node.parent_select
    while select:
        clauses = [select.args.get("from_"), *(select.args.get("joins") or [])]
        for item in (clause.this for clause in clauses if clause):
            names = item.alias_column_names or [item.alias_or_name]
            if item is not node and first in map(str.lower, names):
                return True
        select = select.parent_select
    return False


def _as_unnest(node: exp.Table) -> None:
    """In BigQuery, `FROM t.tags` unnests the array of an earlier table."""
    names = [fold_name(part.name, bool(part.args.get("quoted")), "bigquery") for part in node.parts]
    first, second, *rest = map(identifier, names)
    array: exp.Expr = exp.Column(this=second, table=first)
    for part in rest:
        array = exp.Dot(this=array, expression=part)
    alias = exp.TableAlias(columns=[identifier(node.alias or names[-1])])
    node.replace(exp.Unnest(expressions=[array], alias=alias))


def check_offset(node: exp.Unnest, dialect: str) -> None:
    if dialect == "spark" and node.args.get("offset_base") is not None:
        raise ParseError("Spark has no WITH OFFSET, and sqlglot could not write it back")


def implied_recursion(clause: exp.With, dialect: str) -> None:
    """Snowflake lets the second half of a UNION ALL read its own CTE without RECURSIVE."""
    for cte in clause.expressions if dialect == "snowflake" else ():
        body = cte.this.unnest()
        if isinstance(body, exp.Union):
            first, second = (
                any(not t.db and t.name == cte.alias for t in table_references(side, dialect))
                for side in (body.this, body.expression)
            )
            if second and not first:
                clause.set("recursive", True)
