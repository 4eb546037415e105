"""A model's SQL as people see it: without secrets, and with a count in place of literal rows."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache

from sqlglot import Dialect, ErrorLevel, Generator, exp

from lineage.graph.column_formulas import Formula, ShownExpression, ShownRule, in_order
from lineage.model import Column, Derivation, EdgeKind, Function, RowRule, Table
from lineage.model.masking import (
    HIDDEN,
    LOOKS_UP,
    counted_rows,
    is_secret_name,
    masked_sql,
    may_hold_secret,
    names_of_keys,
)
from lineage.model.versions import STEP_MARK
from lineage.sql.annotations import CALLED
from lineage.sql.dialects import traits_of
from lineage.sql.names import table_references
from lineage.sql.trees import nodes_of

_KEPT_INTACT = frozenset(
    {exp.And, exp.Or, exp.Paren, exp.Between, exp.In, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT}
    | {exp.LTE, exp.Add, exp.Sub, exp.Mul, exp.Sum, exp.Avg, exp.Count, exp.Star, exp.Literal}
    | {exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Null, exp.Window, exp.Order, exp.Rank}
    | {exp.Ordered, exp.Rollup, exp.Tuple, exp.Is, exp.Not, exp.Neg, exp.Max, exp.Min}
)
"""sqlglot changes some trees as it writes them. These need no copy, which is half of the work."""
_ADD_NO_ROWS = ("SET", "RETURN", "UPDATE", "DELETE", "CREATE TABLE", "CREATE VIEW", "SELECT INTO")
_VARIABLE = re.compile(rf"\(SELECT value FROM (?:\w+\.)?\W?([^\s()]+?){STEP_MARK.pattern}\W?\)")
"""How a query reads a script's variable, which is a table of one row."""
_QUOTES = frozenset("'\"`$")


def expressions(table: Table, column: Column) -> list[ShownExpression]:
    shown: dict[ShownExpression, dict[str, None]] = {}
    is_keyed = any(way.statement for way in column.derivations) and _uses_key(table, column)
    for derivation in column.derivations:
        steps = tuple((name, sql_text(step, table, name)) for name, step in derivation.steps)
        name, made = column.name, derivation.statement
        if made and made.target != table.name:
            # A script's key may come by way of any variable or temporary table.
            names = (made.target.lstrip("@:"), derivation.expression.alias)
            name = "password" if is_keyed or any(_is_secret(n, table) for n in names) else name
        sql = sql_text(derivation.expression, table, name)
        tables = shown.setdefault(ShownExpression(sql, (), steps, derivation.statement), {})
        tables.update(dict.fromkeys(read.table for read in derivation.reads))
    return [way._replace(tables=tuple(tables)) for way, tables in shown.items()]


def formulas(table: Table, column: Column) -> list[Formula]:
    return in_order(table.name, expressions(table, column), rules_of(table)) + notes_on(
        table, column
    )


def rules_of(table: Table) -> Iterator[ShownRule]:
    return (ShownRule(rule_text(rule, table), rule.statement) for rule in table.row_rules)


def notes_on(table: Table, column: Column) -> list[Formula]:
    """What else gives the column a value."""
    found = []
    if column.default:
        default = sql_text(column.default, table, column.name)
        found.append(Formula(f"DEFAULT {default}", is_value=False))
    if column.name == table.validation.duplicate_flag and table.primary_key:
        from lineage.model.quality import DUPLICATE

        key = ", ".join(table.primary_key)
        note = f"set by the key check, on the row that is kept when ({key}) is repeated"
        found.append(Formula(f"'{DUPLICATE}' -- {note}"))
    return found


def _uses_key(table: Table, column: Column) -> bool:
    trees = (tree for way in column.derivations for tree in way.trees)
    return bool(_key_names(table) and _names_of_keys(trees, table.dialect))


def rule_text(rule: RowRule, table: Table) -> str:
    keys = ", ".join(sql_text(expression, table) for expression in rule.expressions)
    return f"{rule.keyword} {keys}".rstrip()


def sql_text(expression: exp.Expr, owner: Table | Function, name: str = "") -> str:
    """`name` is that of the column which it computes, and may show that a constant is secret."""
    if isinstance(owner, Table) and (rows := _counted(expression, owner)):
        return rows
    bare = expression.unalias()
    while isinstance(bare, exp.Paren):
        bare = bare.this
    if plain := _plain_text(bare):
        return plain
    secrets = set(_secret_strings(bare, name or expression.alias, owner))
    is_plain = traits_of(owner.dialect).native and _KEPT_INTACT.issuperset(
        map(type, nodes_of(bare, exp.Expr))
    )
    shown = bare if is_plain and not secrets else _as_shown(_hiding(bare, secrets), owner.dialect)
    sql = _generator(owner.dialect).generate(shown, copy=False)
    if STEP_MARK.search(sql):
        sql = STEP_MARK.sub("", _VARIABLE.sub(r"\1", sql))
    return sql if _QUOTES.isdisjoint(sql) else masked_sql(sql, owner.dialect)


def _plain_text(node: exp.Expr) -> str:
    """Most columns and most joins, far quicker than by the generator. Empty for all else."""
    if isinstance(node, exp.Column):
        is_plain = all(isinstance(part, exp.Identifier) and not part.quoted for part in node.parts)
        return ".".join(part.name for part in node.parts) if is_plain else ""
    if type(node) is exp.EQ or type(node) is exp.And:
        right = _plain_text(node.expression)
        left = right and _plain_text(node.this)
        return left and f"{left} {'=' if type(node) is exp.EQ else 'AND'} {right}"
    return ""


def query_text(table: Table, *, pretty: bool = False, as_written: str = "") -> str:
    """Only the pretty form has the comments.

    The text `as_written` is preferred, unless only the tree shows what must be hidden.
    """
    assert table.query
    # The text does not show the name that a UNION or a column list gives to a constant.
    secrets = {
        secret
        for column in table.columns
        for branch in column.derivations
        for name, expression in ((column.name, branch.expression), *branch.steps)
        for secret in _secret_strings(expression, name, table)
    }
    if as_written and not (secrets or table.calls or _written_rows(table)):
        return masked_sql(as_written, table.dialect)
    query = _as_shown(_with_rows_counted(_hiding(table.query, secrets), table), table.dialect)
    writer = Dialect.get_or_raise(table.dialect).generator(
        pretty=pretty, comments=pretty, unsupported_level=ErrorLevel.IGNORE
    )
    sql = writer.generate(query, copy=False)
    return masked_sql(_STAND_IN.sub(lambda match: counted_rows(int(match[1])), sql), table.dialect)


def _secret_strings(expression: exp.Expr, name: str, owner: Table | Function) -> list[int]:
    """The ids of the strings of a constant that has a secret's name, or is used as a key."""
    if isinstance(unwrapped(expression), (exp.Column, exp.Null)):
        return []
    strings = []
    for node in expression.dfs():
        if isinstance(node, (exp.Column, exp.Query)):
            return []
        if isinstance(node, exp.Literal) and node.is_string:
            strings.append(node)
    value = "".join(node.name for node in strings)
    if not value or isinstance(expression.parent, exp.Table) or not _is_secret(name, owner, value):
        return []
    return [id(node) for node in strings if not LOOKS_UP.fullmatch(function_name(node.parent))]


def _hiding(tree: exp.Expr, secrets: Collection[int]) -> exp.Expr:
    copy = tree.copy()
    for node, copied in zip(tree.dfs(), copy.dfs(), strict=True) if secrets else ():
        if id(node) in secrets:
            copied.set("this", HIDDEN)
    return copy


def _is_secret(name: str, owner: Table | Function, value: str = "") -> bool:
    name = name.rpartition(".")[2].lower()
    return is_secret_name(name, value) or name in _key_names(owner)


@lru_cache(maxsize=1024)
def _key_names(owner: Table | Function) -> set[str]:
    """The columns of its CTEs, or its parameters, that it uses as keys."""
    if isinstance(owner, Function):
        return names_of_keys(owner.definition, owner.dialect)
    return _names_of_keys((query for query, _ in _filling(owner).values()), owner.dialect)


def _names_of_keys(trees: Iterable[exp.Expr], dialect: str) -> set[str]:
    calls = [call for tree in trees for call in nodes_of(tree, exp.Func)]
    hinted = set(filter(may_hold_secret, set(map(function_name, calls))))
    keyed = (call for call in calls if hinted and function_name(call) in hinted)
    return names_of_keys(" ".join(map(_generator(dialect).generate, keyed)), dialect)


@lru_cache(maxsize=1024)
def _filling(table: Table) -> Mapping[int, tuple[exp.Expr, bool]]:
    """By id: its query and those of its script's statements, each with whether it is inserted."""
    values = {way.statement: way.expression for one in table.columns for way in one.derivations}
    tests = ((rule.statement, tree) for rule in table.row_rules for tree in rule.expressions)
    found = {id(table.query): (table.query, table.fixed_columns)} if table.query else {}
    roots = ((made, part.root()) for made, part in (*values.items(), *tests) if made)
    return found | {id(root): (root, made.verb not in _ADD_NO_ROWS) for made, root in roots}


def function_name(node: exp.Expr | None) -> str:
    """In lower case and without a schema. Empty for what is no call."""
    if not isinstance(node, exp.Func):
        return ""
    return (node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()


def _as_shown(tree: exp.Expr, dialect: str) -> exp.Expr:
    """Changes the tree. For PostgreSQL, sqlglot would write a TRY_CAST as a CAST, which fails."""
    holder = exp.Paren(this=tree)
    for call in nodes_of(tree, exp.Anonymous):
        if function := call.meta_get(CALLED):
            _hide_arguments(call, function)
    for node in reversed(nodes_of(tree, exp.TryCast)) if traits_of(dialect).native else ():
        node.replace(call := exp.Anonymous(this="TRY_CAST"))
        to = exp.Var(this=node.to.sql("postgres"))
        call.append("expressions", exp.Alias(this=node.this, alias=to))
    shown: exp.Expr = holder.this.pop()
    return shown


def _hide_arguments(call: exp.Expr, function: Function) -> None:
    for number, (argument, parameter) in enumerate(
        zip(call.expressions, function.parameters, strict=False), 1
    ):
        is_named = isinstance(argument, (exp.Kwarg, exp.PropertyEQ))
        names = [argument.this.name] if is_named else [parameter.name, f"${number}"]
        strings = [node for node in argument.find_all(exp.Literal) if node.is_string]
        if strings and any(_is_secret(name, function) for name in names):
            for node in strings:
                node.set("this", HIDDEN)


@cache
def _generator(dialect: str) -> Generator:
    writer = Dialect.get_or_raise(dialect)
    return writer.generator(comments=False, unsupported_level=ErrorLevel.IGNORE)


def unwrapped(expression: exp.Expr) -> exp.Expr:
    """The expression inside any alias, parentheses and casts."""
    while isinstance(expression, (exp.Alias, exp.Paren, exp.Cast)):
        expression = expression.this
    return expression


def computation(derivation: Derivation) -> exp.Expr:
    """What computes the column, even if a CTE does it and the query only passes it on."""
    expression = unwrapped(derivation.expression)
    for _, step in derivation.steps:
        if not isinstance(expression, exp.Column):
            break
        expression = unwrapped(step)
    return expression


def is_plain_copy(column: Column) -> bool:
    """Every value is another column's, unchanged.

    A branch of a UNION may lack the column, and a script may pass it through temporary tables.
    """
    return (
        bool(column.reads)
        and all(read.kind is EdgeKind.IDENTITY and not read.uncertain for read in column.reads)
        and all(
            branch.reads
            or isinstance(computation(branch), exp.Null)
            or (branch.statement and isinstance(computation(branch), exp.Column))
            for branch in column.derivations
        )
    )


_STAND_IN = re.compile(r"SELECT\s+\x00(\d+)")


@lru_cache(maxsize=1024)
def _written_rows(table: Table) -> Mapping[int, str]:
    """The ids of its queries' VALUES lists and constant SELECTs, with the count of each query."""
    found: dict[int, str] = {}
    for query in _filling(table).values():
        nodes = _sources(table, *query)
        found |= dict.fromkeys(map(id, nodes), counted_rows(sum(map(_count, nodes))))
    return found


def _counted(node: exp.Expr | None, table: Table) -> str:
    """What stands for a part of the table's SQL, if it is in such a row."""
    rows = _written_rows(table)
    while rows and node is not None and id(node) not in rows:
        node = node.parent
    return rows.get(id(node), "")


def _with_rows_counted(query: exp.Expr, table: Table) -> exp.Expr:
    """Changes a copy of the table's query. In its text, `_STAND_IN` then finds the counts."""
    holder = exp.Paren(this=query)
    for node in _sources(table, query, _filling(table)[id(table.query)][1]):
        counted, parent = _stand_in(_count(node)), node.parent
        if isinstance(parent, (exp.From, exp.Join)):
            counted = exp.Subquery(this=counted, alias=node.args.get("alias"))
        node.replace(counted)
    for union in reversed(list(holder.find_all(exp.Union))) if _written_rows(table) else ():
        counts = [side.unnest().meta_get("rows") for side in (union.this, union.expression)]
        if all(counts):
            union.replace(_stand_in(sum(counts)))
    shown: exp.Expr = holder.this.pop()
    return shown


def _stand_in(count: int) -> exp.Expr:
    """A query, since sqlglot writes no other there; and it has no VALUES list without rows."""
    node = exp.Select(expressions=[exp.Var(this=f"\0{count}")])
    node.meta["rows"] = count
    return node


def _count(node: exp.Expr) -> int:
    if isinstance(node, exp.Values):
        return len(node.expressions)
    return max((len(array.expressions) for array in _unnested(node)), default=1)


def _unnested(node: exp.Expr) -> list[exp.Array]:
    """The arrays whose elements it makes rows of."""
    arrays = node.find_all(exp.Array)
    return [array for array in arrays if isinstance(array.parent, (exp.Unnest, exp.Explode))]


def _sources(table: Table, query: exp.Expr, is_inserted: bool) -> list[exp.Expr]:
    found = list(_constant_sources(query))
    reads_tables = bool(found) and any(table_references(query, table.dialect))
    selects = sum(isinstance(node, exp.Select) for node, _ in found)

    def is_data(node: exp.Expr, is_joined: bool) -> bool:
        if isinstance(node, exp.Select) and not _unnested(node):
            # In a view, it is the query's parameters, or an "unknown" member beside stored rows.
            return not is_joined and (is_inserted or (selects > 1 and not reads_tables))
        # A list that is joined to stored rows is a lookup, unless an INSERT starts from it.
        is_start = is_inserted and not isinstance(node.parent, exp.Join)
        return is_start or not (is_joined and reads_tables)

    return [node for node, is_joined in found if is_data(node, is_joined)]


def _constant_sources(query: exp.Expr) -> Iterator[tuple[exp.Expr, bool]]:
    """What gives the query rows without reading any, and whether it is joined on the way."""
    ctes: dict[str, exp.Expr] = {}
    waiting = [(query, False)]
    while waiting:
        node, is_joined = waiting.pop()
        if clause := node.args.get("with_"):
            ctes |= {cte.alias: cte.this for cte in clause.expressions}
        if isinstance(node, exp.Values):
            yield node, is_joined
        elif isinstance(node, exp.Union):
            waiting += (node.expression, is_joined), (node.this, is_joined)
        elif isinstance(node, (exp.Subquery, exp.SetOperation)):
            waiting.append((node.this, is_joined))
        elif isinstance(node, exp.Table) and not node.db and node.name in ctes:
            waiting.append((ctes.pop(node.name), is_joined))
        elif isinstance(node, exp.Select) and (source := node.args.get("from_")):
            joins = node.args.get("joins") or []
            waiting += ((item.this, is_joined or bool(joins)) for item in (source, *joins))
        elif isinstance(node, (exp.Select, exp.Unnest)) and _is_constant(node):
            yield node, is_joined


def _is_constant(node: exp.Expr) -> bool:
    if any(one.find(exp.Query, exp.Column, exp.GenerateSeries) for one in node.expressions):
        return False
    return bool(_unnested(node)) or not node.find(exp.Unnest, exp.Explode)
