"""The names of tables and functions in a tree."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache

from sqlglot import exp

from lineage.model import table_name
from lineage.sql.dialects import traits_of
from lineage.sql.trees import identifier, nodes_of

NAMES_FILE = "names_file"
"""Parsing sets this in the `meta` of a table whose name is a path, and so is in no schema."""


def column_at(parts: Sequence[exp.Expr]) -> exp.Column:
    keys = ("this", "table", "db", "catalog")
    return exp.Column(**{key: p.copy() for key, p in zip(keys, reversed(parts), strict=False)})


def fold_name(name: str, quoted: bool, dialect: str) -> str:
    """A name as the model spells it. Where names fold to upper case, "ID" is id."""
    traits = traits_of(dialect)
    is_plain = not quoted or traits.quoted_names_fold
    is_plain = is_plain or (traits.names_fold_to_upper and name == name.upper())
    return name.lower() if is_plain and not traits.names_keep_case else name


def written_parts(text: str, dialect: str) -> list[exp.Expr]:
    """The folded parts of a dotted name that stands in a string."""
    parts = re.findall(r'["`[]([^"`\]]*)["`\]]|([^.]+)', text.replace("..", ".public."))
    return [identifier(fold_name(quoted or bare, not bare, dialect)) for quoted, bare in parts]


@lru_cache(maxsize=1 << 12)
def name_key(name: str, dialect: str) -> str:
    """Two folded names are the same name when their keys are equal."""
    return name if traits_of(dialect).case_sensitive else name.lower()


@lru_cache(maxsize=1 << 12)
def table_key(name: str, dialect: str) -> str:
    """As `name_key`, for the name of a stored table or of a schema."""
    return name if traits_of(dialect).table_names_keep_case else name_key(name, dialect)


def qualify_tables(query: exp.Expr, database: str, schema: str, dialect: str) -> None:
    """Give each table's name the parts that it leaves out."""
    for table in table_references(query, dialect):
        if table.meta_get(NAMES_FILE):
            continue
        for key, part in (("db", schema), ("catalog", database)):
            if part and not table.text(key):
                table.set(key, identifier(part))


def schema_of(table: exp.Table) -> str:
    """A database, if it is kept, joins the schema."""
    return ".".join(filter(None, (table.catalog, table.db)))


def name_of(table: exp.Table) -> str:
    """The model's name for a table reference."""
    return table_name(schema_of(table), table.name)


def point_at(node: exp.Table, schema: str | None, relation: str) -> None:
    """Make a reference name this table. Its columns can still be qualified as before."""
    is_renamed = relation != node.name
    if not (is_renamed or schema or node.args.get("db")):
        return
    # Without a schema, a CTE of the same name would hide the table.
    database, _, last = (schema or ("public" if node.db else "")).rpartition(".")
    if not node.alias and (is_renamed or last != (node.db or last)):
        for column in _fully_qualified_columns(node):
            column.set("catalog", None)
            column.set("db", None)
    if is_renamed:
        alias = node.args.get("alias") or exp.TableAlias()
        alias.set("this", alias.this or node.this.copy())
        node.set("alias", alias)
        node.this.set("this", relation)
        node.this.set("quoted", True)
    for key, part in (("catalog", database), ("db", last)):
        if part != node.text(key):
            node.set(key, exp.to_identifier(part) if part else None)


def _fully_qualified_columns(table: exp.Table) -> list[exp.Column]:
    """Those that name it with its schema, as `shop.orders.id` does."""
    columns = (table.parent_select or table).find_all(exp.Column)
    schema = table.db.lower()
    return [
        column
        for column in columns
        if column.table.lower() == table.name.lower() and schema in ("", column.db.lower())
    ]


def may_recur(cte: exp.CTE, dialect: str) -> bool:
    """Whether, under RECURSIVE, its own name in it means itself and not a table."""
    return not traits_of(dialect).recursion_needs_union or isinstance(cte.this.unnest(), exp.Union)


def table_references(
    tree: exp.Expr, dialect: str = "postgres", outside: Container[str] = ()
) -> Iterator[exp.Table]:
    """Yield each node that names a stored table, and not a CTE or a function."""
    found: list[exp.Expr] = nodes_of(tree, (exp.Table, exp.CTE), outside)
    ctes = {node.alias.lower() for node in found if isinstance(node, exp.CTE)}
    for node in found:
        if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
            continue
        is_cte = node.name.lower() in ctes and not node.db and _names_cte(node, tree, dialect)
        if not is_cte and not isinstance(node.parent, exp.Lock):
            yield node


def _names_cte(table: exp.Table, top: exp.Expr, dialect: str) -> bool:
    key = name_key(table.name, dialect)
    node: exp.Expr = table
    while node is not top and (parent := node.parent):
        ctes = []
        if isinstance(parent, exp.With) and isinstance(node, exp.CTE):
            ctes = parent.expressions[: node.index]
            ctes += [c for c in parent.expressions if parent.recursive and may_recur(c, dialect)]
        elif (clause := parent.args.get("with_")) and clause is not node:
            ctes = clause.expressions
        if ctes and any(name_key(cte.alias, dialect) == key for cte in ctes):
            return True
        node = parent
    return False


def find_on_path(name: str, search_path: Iterable[str], known: Container[str]) -> str | None:
    """The first schema of the path that has a table or function of this unqualified name."""
    return next((schema for schema in search_path if table_name(schema, name) in known), None)


def call_name(node: exp.Expr) -> str | None:
    """The name, with its schema, of a call that was kept as written; None for any other node."""
    if not isinstance(node, exp.Anonymous):
        return None
    name = node.this.name if isinstance(node.this, exp.Identifier) else node.this.lower()
    parent, schema = node.parent, ""
    if isinstance(parent, exp.Dot) and node.arg_key == "expression":
        schema = parent.this.name
    elif isinstance(parent, exp.Table) and node.arg_key == "this":
        schema = parent.db
    return table_name(None if schema == "pg_catalog" else schema, name)
