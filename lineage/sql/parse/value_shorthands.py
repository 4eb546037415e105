"""Other engines' ways to write a value, rewritten as the plain expressions that they stand for."""

import re

from sqlglot import exp

from lineage.sql.dialects import traits_of
from lineage.sql.names import call_name
from lineage.sql.parse.table_shorthands import named_table, names_in_from
from lineage.sql.trees import call, case, identifier, is_set, select_from, size, when

MOST_COPIED = 200_000
_DICTIONARY_LOOKUP = re.compile(r"dictGet(?!All|Children|Descendants|Hierarchy)\w*")
_MONEY = re.compile(r"\$\d+(\.\d+)?")
_COMBINED = re.compile(r"(\w+?)((?:Array|If|OrDefault|OrNull|SimpleState|State)+)")
_ORDERED: dict[str, type[exp.Expr]] = {"argMax": exp.ArgMax, "argMin": exp.ArgMin}


class TooLargeError(Exception):
    """A rewrite copies what it rewrites, so several in a row multiply."""


def value_word(column: exp.Column, dialect: str) -> None:
    """`user`, `rownum` and `sequence.currval` read no table, even one that is not defined."""
    words = traits_of(dialect).value_words
    if not words or column.this.args.get("quoted"):
        return
    name, table = column.name, column.table
    if "$" in words and _MONEY.fullmatch(text := f"{table}.{name}".removeprefix(".")):
        column.replace(exp.Literal.number(text[1:]))
    elif name in words and bool(table) == (name in ("currval", "nextval")):
        word = exp.Var(this=".".join(part.name for part in column.parts))
        column.replace(exp.alias_(word, name) if isinstance(column.parent, exp.Select) else word)


def next_value(node: exp.NextValueFor, dialect: str) -> None:
    """sqlglot takes the sequence for a column."""
    node.set("this", exp.Var(this=node.this.sql(dialect)))


def plain_call(node: exp.Anonymous, dialect: str) -> None:
    traits, name, arguments = traits_of(dialect), node.name, node.expressions
    if name.lower() in traits.calls_with_keyword and arguments:
        if isinstance(word := arguments[0], exp.Column) and not word.table:
            word.replace(exp.Var(this=word.name))
    elif traits.combinators and name == "multiIf":
        branches = zip(arguments[:-1:2], arguments[1::2], strict=True)
        node.replace(case(*branches, otherwise=arguments[-1]))
    elif traits.combinators and _DICTIONARY_LOOKUP.fullmatch(name) and arguments[2:]:
        _look_up(node, dialect)


def _look_up(node: exp.Anonymous, dialect: str) -> None:
    """`dictGet('d', 'a', key)` gives a value of d.a, which the key chooses."""
    dictionary, wanted, key, *default = node.expressions
    names = wanted.expressions if isinstance(wanted, exp.Tuple) else [wanted]
    if (table := named_table([dictionary], dialect)) and all(one.is_string for one in names):
        found = select_from(table, [exp.Column(this=identifier(one.name)) for one in names])
        node.replace(when(is_set(key), found.subquery(), *default[:1]))


def combined(node: exp.CombinedAggFunc | exp.CombinedParameterizedAgg, dialect: str) -> None:
    """`sumIf(a, test)` is `sum(a) FILTER (WHERE test)`."""
    parts = _COMBINED.fullmatch(node.name)
    key = "params" if isinstance(node, exp.CombinedParameterizedAgg) else "expressions"
    if not parts or not (arguments := node.args.get(key)):
        return
    test = arguments.pop() if "If" in parts[2] else None
    node.set("this", parts[1] + parts[2].replace("If", ""))
    plain: exp.Expr = node
    if parts[1] in _ORDERED and len(arguments) == 2:
        plain = node.replace(_ORDERED[parts[1]](this=arguments[0], expression=arguments[1]))
    if test:
        plain.replace(exp.Filter(expression=exp.Where(this=test))).set("this", plain)


def row_values(values: exp.Values, dialect: str) -> None:
    """`VALUES ROW(1, 2)` is `VALUES (1, 2)`."""
    for row in values.expressions if traits_of(dialect).values_take_rows else ():
        only = row.expressions[0] if len(row.expressions) == 1 else None
        if isinstance(only, exp.Struct) or (only and call_name(only) == "row"):
            row.set("expressions", only.expressions)


def applied(node: exp.Apply, dialect: str) -> None:
    """`* APPLY (f)` is `f(COLUMNS(*))`."""
    columns = exp.Columns(this=node.this) if node.this.is_star else node.this
    name = node.expression.name
    is_aggregate = name.lower() in ("any", "avg", "count", "max", "min", "sum", "uniq")
    kind = exp.AnonymousAggFunc if is_aggregate else exp.Anonymous
    node.replace(kind(this=name, expressions=[columns]))


def _one_document(select: exp.Select) -> None:
    """FOR XML and FOR JSON put all rows into one value."""
    select.set("for_", None)
    outputs = {item.alias: item.this for item in select.expressions if item.alias}
    value = call("document", *(item.unalias() for item in select.expressions))
    if order := select.args.get("order"):
        order = order.copy() if select.args.get("limit") else order.pop()
        for key in (one.this for one in order.expressions):
            if isinstance(key, exp.Column) and not key.table and key.name in outputs:
                key.replace(outputs[key.name].copy())
        order.set("this", value)
    whole = exp.AnonymousAggFunc(this="string_agg", expressions=[order or value])
    select.set("expressions", [exp.alias_(whole, "document")])


def plain_select(select: exp.Select | exp.Union, dialect: str) -> None:
    for item in select.expressions if traits_of(dialect).assigned_aliases else ():
        if isinstance(item, exp.EQ) and item.this.is_string:  # sqlglot knows only `name = value`
            item.replace(exp.alias_(item.expression, identifier(item.this.name.lower())))
    form = select.args.get("for_")
    if form and form.text("kind") in ("JSON", "XML") and isinstance(select, exp.Select):
        _one_document(select)
    if traits_of(dialect).global_aliases:
        if (early := select.args.get("prewhere")) and isinstance(select, exp.Select):
            select.where(early.pop().this, copy=False)
        _Aliases(select).spell_out()


class _Aliases:
    """In ClickHouse an alias stands for its expression everywhere, except within that expression.

    ARRAY JOIN and `WITH value AS name` define aliases too. Subqueries see only the latter.
    """

    def __init__(self, select: exp.Query) -> None:
        self.select, self.copied = select, 0
        self.elements = _array_joins(select)
        self.tables = names_in_from(select)
        values = [cte.pop() for cte in list(select.ctes) if cte.args.get("scalar")]
        if values and not select.ctes:
            select.set("with_", None)
        self.shared = {cte.alias: cte.this for cte in values}
        own = select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query))
        aliases = [node for node in own if isinstance(node, exp.Alias)]
        self.meanings = self.shared | {node.alias: node.this.copy() for node in aliases}

    def spell_out(self) -> None:
        if self.meanings or self.elements:
            self._visit(self.select, (), is_own=isinstance(self.select, exp.Select))

    def _visit(self, root: exp.Expr, around: tuple[str, ...], is_own: bool) -> None:
        """`around` names the aliases whose expressions hold this one."""
        for node in list(root.iter_expressions()):
            if isinstance(node, exp.Column):
                self._spell(node, around, is_own)
            elif isinstance(node, exp.Select):
                if self.shared:
                    self._visit(node, around, is_own=False)
            elif isinstance(node, exp.Alias) and is_own:
                self._visit(node, (*around, node.alias), is_own)
                if root is not self.select:
                    node.replace(node.this)
            elif isinstance(node, exp.Unnest):
                names = (text for name in self.elements for text in (name, f"[{name}]"))
                self._visit(node, (*around, *names), is_own)
            elif not isinstance(node, exp.Star):
                self._visit(node, around, is_own)

    def _spell(self, column: exp.Column, around: tuple[str, ...], is_own: bool) -> None:
        name, *members = (part.name for part in column.parts)
        if column.is_star or (members and name in self.tables):
            return
        if name in (self.meanings if is_own else self.shared) and name not in around:
            holder = exp.Paren(this=self.meanings[name].copy())
            around += (name,)
        elif name in self.elements and is_own and f"[{name}]" not in around:
            holder = exp.Paren(this=exp.Explode(this=self.elements[name].copy()))
            around += (name, f"[{name}]")
        else:
            return
        self.copied += size(holder)
        if self.copied > MOST_COPIED:
            raise TooLargeError
        self._visit(holder, around, is_own=True)
        value = holder if isinstance(holder.this, (exp.Binary, exp.Unary)) else holder.this
        for member in members:
            value = exp.Dot(this=value, expression=identifier(member))
        is_output = isinstance(column.parent, exp.Select) and column.arg_key == "expressions"
        label = identifier(".".join([name, *members]))
        column.replace(exp.Alias(this=value, alias=label) if is_output else value)


def _array_joins(select: exp.Query) -> dict[str, exp.Expr]:
    """Each array by the name of its elements. Its join stays, and gives no columns of its own."""
    arrays: dict[str, exp.Expr] = {}
    for join in (one for one in select.args.get("joins") or [] if one.kind == "ARRAY"):
        listed = [join.this, *join.expressions]
        arrays |= {one.alias_or_name: one.unalias().copy() for one in listed}
        rows = exp.Unnest(expressions=[one.unalias() for one in listed])
        join.replace(exp.Join(this=rows, kind="SEMI"))
    return arrays
