"""Folding the names of a freshly parsed tree, and finishing the repairs to its tokens."""

from functools import reduce

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, LineageError, Location, fault
from lineage.sql.annotations import COUNTS_ROWS
from lineage.sql.dialects import Traits, traits_of
from lineage.sql.names import fold_name
from lineage.sql.parse.depth_limits import is_shallow, too_deep
from lineage.sql.parse.repair_clauses import COLUMN_LIST, USING_ALIAS
from lineage.sql.parse.repair_expressions import KEEP_AS_WRITTEN, OPEN_SLICE
from lineage.sql.parse.sql_json import MARK, assemble
from lineage.sql.trees import line_of

_AROUND_CALLS = frozenset({exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup})
_ARITHMETIC = (exp.Add, exp.Div, exp.DPipe, exp.Mod, exp.Mul, exp.Neg, exp.Sub)
_VARIABLES = frozenset({exp.Parameter, exp.Placeholder})
_NAMING_COLUMNS = (exp.Alias, exp.Aliases, exp.Column, exp.ColumnDef, exp.Dot, exp.TableAlias)
_SESSION_NAMES = {"user": exp.CurrentUser, "current_role": exp.CurrentUser}
_FORMS = ("nfc", "nfd", "nfkc", "nfkd")
_KEYWORDS_OF: dict[str, type[exp.Expr]] = {
    **dict.fromkeys(_SESSION_NAMES, exp.Expr),
    **dict.fromkeys(_FORMS, exp.Normalize),
    **dict.fromkeys(("document", "normalized", *(f"{f} normalized" for f in _FORMS)), exp.Is),
}
"""Words that sqlglot reads as columns, and the node in which each is a keyword."""


def normalize(tree: exp.Expr, at: Location, dialect: str, fold: bool) -> exp.Expr:
    """Raises LineageError."""
    nodes = list(tree.dfs())
    if not is_shallow(nodes):
        raise too_deep(at)
    marked, traits = [], traits_of(dialect)
    for node in nodes:
        kind = type(node)
        if kind is exp.Identifier:
            name = node.args["this"]
            if name != (lower := name.lower()) and not _keeps_case(node, traits):
                is_quoted = bool(node.args.get("quoted"))
                node.set("this", fold_name(name, is_quoted and not fold, dialect))
            if lower in _KEYWORDS_OF and traits.native:
                _keyword_as_column(node.parent)
            if name.startswith(USING_ALIAS) and node.parent:
                node.parent.meta["using_alias"] = name.removeprefix(USING_ALIAS)
                node.pop()
            elif name == UNKNOWN_COLUMNS and isinstance(node.parent, _NAMING_COLUMNS):
                raise star_as_name(Location(at.file, line_of(node) or at.line))
        elif kind is exp.Star:
            _star(node, at, traits)
        elif kind in _AROUND_CALLS and isinstance(node.parent, (exp.Column, exp.Dot)):
            _qualify_call(node, node.parent)
        elif kind is exp.Collate:
            _collation(node)
        elif kind in _VARIABLES and isinstance(node.parent, exp.Table):
            _variable_in_name(node)
        elif kind is exp.Anonymous and node.name.endswith(MARK):
            marked.append(node)
        if node.comments:
            _apply_marks(node, node.comments)
    for call in reversed(marked):
        assemble(call)
    return tree


def _keeps_case(name: exp.Expr, traits: Traits) -> bool:
    table = name.parent
    is_table = isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier)
    return is_table and traits.table_names_keep_case


def _star(node: exp.Expr, at: Location, traits: Traits) -> None:
    if isinstance(node.parent, _ARITHMETIC):
        place = Location(at.file, line_of(node) or at.line)
        raise fault('this SQL does not parse near "*"', place, "expected a value")
    if traits.native and isinstance(node.parent, exp.Anonymous):
        node.parent.meta[COUNTS_ROWS] = True


def star_as_name(at: Location) -> LineageError:
    message = 'a column cannot be called "*", which stands for the columns that are not known'
    return fault(message, at, "rename it, or remove the quotes to select every column")


def _qualify_call(wrapper: exp.Expr, qualified: exp.Column | exp.Dot) -> None:
    """In `s.f(x) FILTER (...)`, sqlglot gives the schema to the whole, and not to the call."""
    if isinstance(qualified, exp.Column):
        parts = [qualified.args.get(key) for key in ("catalog", "db", "table")]
        schema = reduce(lambda a, b: exp.Dot(this=a, expression=b), filter(None, parts))
    elif wrapper is qualified.expression:
        schema = qualified.this
    else:
        return
    qualified.replace(wrapper)
    while type(wrapper.this) in _AROUND_CALLS:
        wrapper = wrapper.this
    wrapper.set("this", exp.Dot(this=schema, expression=wrapper.this))


def _collation(node: exp.Expr) -> None:
    """sqlglot takes `COLLATE pg_catalog."default"` for a column."""
    if isinstance(name := node.expression, exp.Column):
        name.replace(exp.Var(this=name.sql("postgres")))


def _variable_in_name(node: exp.Expr) -> None:
    """In `:schema.orders` or `${schema}.orders`, the variable is part of the table's name."""
    name = f":{node.name}" if isinstance(node, exp.Placeholder) else f"${{{node.name}}}"
    node.replace(exp.to_identifier(name, quoted=True))


def _keyword_as_column(node: exp.Expr | None) -> None:
    if not isinstance(node, exp.Column) or node.table or node.this.args.get("quoted"):
        return
    if node.name in _SESSION_NAMES:
        node.replace(_SESSION_NAMES[node.name]())
    elif isinstance(node.parent, _KEYWORDS_OF[node.name]) and node.arg_key != "this":
        node.replace(exp.Var(this=node.name.upper()))


def _apply_marks(node: exp.Expr, comments: list[str]) -> None:
    """Act on the comments that token repairs left, and take them out."""
    if OPEN_SLICE in comments:
        node.pop()
    if COLUMN_LIST in comments and node.parent:
        node.parent.meta["columns"] = names = node.name.split("\0")
        node.replace(exp.Var(this=", ".join(exp.to_identifier(n, True).sql() for n in names)))
    node.comments = [comment for comment in comments if comment != KEEP_AS_WRITTEN] or None
