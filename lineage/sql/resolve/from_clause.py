"""The FROM clause: its items, their aliases, and joins."""

from dataclasses import replace

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Derivation, EdgeKind, did_you_mean
from lineage.sql.names import column_at, name_key, name_of, schema_of
from lineage.sql.parse.repair_clauses import AFTER_SEARCH
from lineage.sql.resolve.expressions import reads_of, value_of
from lineage.sql.resolve.find_column import any_of
from lineage.sql.resolve.output_names import native_name
from lineage.sql.resolve.relation import (
    Field,
    Relation,
    Rules,
    add_rule,
    column_node,
    distinct,
    merge_rules,
    used_as,
)
from lineage.sql.resolve.scope import FromItem, Joined, Scope, Slot, Source, possible
from lineage.sql.resolve.table_functions import call_of, function_rows, listed_names
from lineage.sql.trees import identifier
from lineage.sql.types.coercion import common_type, settled

NAMES_ARRAY = "names_array"
"""In the `meta` of a reference that turned out to be no table, and has been replaced."""


def resolve_from(select: exp.Select, outer: Scope) -> tuple[Scope, Rules]:
    """The scope that a SELECT's FROM gives to its other clauses, and what decides its rows."""
    clause = _From(outer)
    items: list[FromItem] = []
    if first := select.args.get("from_"):
        items = clause.joined(first.this, select.args.get("joins") or [], [])
    for lateral_view in select.args.get("laterals") or []:
        items.append(clause.item(lateral_view, items))
    scope = outer.inner(items)
    scope.tables = tuple(clause.tables)
    return scope, clause.rules


def renamed(relation: Relation, names: list[str], node: exp.Expr, scope: Scope) -> Relation:
    """A relation under an alias list."""
    if not names:
        return relation
    fields, waiting = [], names[::-1]
    for one in relation.fields:
        if one.is_open and not one.hidden:
            # Which of the unknown columns each name takes cannot be known.
            reads = tuple(
                r._replace(uncertain=True) if r.column == one.name else r for r in one.reads
            )
            fields += [replace(one, name=name, reads=reads, ways=()) for name in reversed(waiting)]
            fields.append(one)
            waiting = []
        else:
            is_provenance = one.hidden and not one.ways
            fields.append(one.named(waiting.pop()) if waiting and not is_provenance else one)
    if waiting:
        scope.context.error(
            node,
            f"gives {len(names)} names to {len(names) - len(waiting)} columns",
            f'remove "{waiting[-1]}" and the names after it',
        )
        fields += [Field(name) for name in reversed(waiting)]
    return replace(relation, fields=fields)


def with_settled_types(relation: Relation) -> Relation:
    """A query's outputs as another query sees them: an untyped literal has become text."""
    if all(one.type is settled(one.type) for one in relation.fields):
        return relation
    return replace(relation, fields=[replace(f, type=settled(f.type)) for f in relation.fields])


def is_parenthesized_item(node: exp.Expr) -> bool:
    """Whether parentheses hold an item of FROM or a join, and not a query."""
    inner = node.this if isinstance(node, exp.Subquery) else None
    if isinstance(inner, (exp.Subquery, exp.Values)):
        is_item = inner.args.get("alias") or inner.args.get("joins")
        return bool(is_item) or is_parenthesized_item(inner)
    return inner is not None and not isinstance(inner, exp.Query)


class _From:
    def __init__(self, outer: Scope) -> None:
        self.outer = outer
        self.context = outer.context
        self.rules: Rules = {}
        self.tables: dict[str, None] = {}

    def joined(
        self, first: exp.Expr, joins: list[exp.Join], left: list[FromItem]
    ) -> list[FromItem]:
        """The items between commas, which bind less tightly than JOIN."""
        items = [self.item(first, left)]
        for join in joins:
            right = self.item(join.this, left + items)
            if any(value for key, value in join.args.items() if key != "this"):
                items[-1] = self._join(join, items[-1], right, left + items[:-1])
            else:
                items.append(right)
        return items

    def item(self, node: exp.Expr, left: list[FromItem]) -> FromItem:
        """One item, with any joins that hang on it. It may see the items `left` of it."""
        item = self._bare_item(node, left)
        for join in node.args.get("joins") or []:
            item = self._join(join, item, self.item(join.this, [*left, item]), left)
        return item

    def _bare_item(self, node: exp.Expr, left: list[FromItem]) -> FromItem:
        if is_parenthesized_item(node):
            inner = self.item(node.this, left)
            return self._aliased_join(node, inner) if node.alias else inner
        source = self._source(node, left)
        merge_rules(self.rules, source.relation.rules)
        self.tables.update(dict.fromkeys(source.relation.tables))
        names = listed_names(node, self.context.traits)
        source.relation = renamed(source.relation, names, node, self.outer)
        if sample := node.args.get("sample"):
            value = value_of(sample, self.outer)
            add_rule(self.rules, sample, "TABLESAMPLE", [sample], EdgeKind.FILTER, [value])
        if self.context.bindings:
            self.context.bindings.sources[id(node)] = source
        return source

    def _source(self, node: exp.Expr, left: list[FromItem]) -> Source:
        lateral = self.outer.inner(list(left))
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            if not (array := _path_in_struct(node, lateral)):
                return self._named(node)
            node.meta[NAMES_ARRAY] = True
            alias = exp.TableAlias(columns=[identifier(node.alias or array.name.lower())])
            node = node.replace(exp.Unnest(expressions=[array], alias=alias))
        query = node.this if isinstance(node, exp.Lateral) else node
        if isinstance(query, (exp.Subquery, exp.Values)):
            sees_left = query is not node or self.context.traits.lateral_subqueries
            relation = self.context.resolve_query(query, lateral if sees_left else self.outer)
            return Source(node.alias or query.alias, with_settled_types(relation), node)
        if not isinstance(call := call_of(node), (exp.Func, exp.UDTF)):
            self.context.error(node, "reads from something that we cannot follow", "name a table")
            return Source(node.alias, Relation([Field(UNKNOWN_COLUMNS)]), node)
        is_element = self.context.traits.unnest == "element" and isinstance(call, exp.Unnest)
        name = "" if is_element else node.alias or native_name(call)
        return Source(name, function_rows(node, lateral), node)

    def _named(self, node: exp.Table) -> Source:
        key = name_key(node.name, self.context.dialect)
        for level in () if node.db else self.outer.outward():
            if key in level.ctes:
                cte, resolved = level.ctes[key]
                return Source(node.alias_or_name, _as_seen(resolved(), cte, node), node, cte=cte)
        name = name_of(node)
        schema = "" if node.alias else schema_of(node) or "public"
        return Source(node.alias_or_name, self.context.catalog.relation(name), node, name, schema)

    def _aliased_join(self, node: exp.Expr, inner: FromItem) -> Source:
        slots = inner.star()
        relation = Relation([replace(slot.field, hidden=False) for slot in slots])
        named = renamed(relation, node.alias_column_names, node, self.outer)
        slots += [Slot(one) for one in named.fields[len(slots) :]]
        source = Source(node.alias, named, node, joined=slots)
        if self.context.bindings:
            self.context.bindings.sources[id(node)] = source
        return source

    def _join(
        self, join: exp.Join, left: FromItem, right: FromItem, earlier: list[FromItem]
    ) -> FromItem:
        keyword = " ".join(filter(None, (join.method, join.side, join.kind, "JOIN")))
        for side in {"LEFT": [right], "RIGHT": [left], "FULL": [left, right]}.get(join.side, []):
            for source in side.sources():
                inner = [origin for slot in source.joined or () for origin, _ in slot.origins]
                for one in (source, *inner):
                    one.is_optional = True
        keys = self._keys(join, left, right)
        result = Joined(left, right, [_merged(join.side, *pair) for pair in keys])
        result.key_names = {slot.field.name for pair in keys for slot in pair}
        if alias := join.meta_get("using_alias"):
            keyed = Relation([slot.field for slot in result.merged])
            result.using = Source(alias, keyed, joined=result.merged)
        if keys or join.method == "NATURAL":
            fields = [slot.field for pair in keys for slot in pair]
            fields += _possible_keys(left, right) if join.method == "NATURAL" else []
            names = [column_node(pair[0].field.name) for pair in keys]
            add_rule(self.rules, join, keyword, names, EdgeKind.JOIN, fields)
            if self.context.bindings:
                self.context.bindings.keys[id(join)] = join, keys
        sees_earlier = self.context.traits.joins_see_past_commas
        around = self.outer.inner(earlier) if sees_earlier else self.outer
        conditions = list(filter(None, (join.args.get("on"), join.args.get("match_condition"))))
        if conditions:
            values = [reads_of(condition, around.inner([result])) for condition in conditions]
            add_rule(self.rules, join, keyword, conditions, EdgeKind.JOIN, values)
        return left if join.kind in ("SEMI", "ANTI") else result

    def _keys(self, join: exp.Join, left: FromItem, right: FromItem) -> list[tuple[Slot, Slot]]:
        """The two sides of each column that USING or NATURAL joins on."""
        names = [key.name for key in join.args.get("using") or []]
        if join.method == "NATURAL":
            dialect = self.context.dialect
            ours, theirs = ([s.field.name for s in side.star_in_join()] for side in (left, right))
            shared = {name_key(name, dialect) for name in theirs} - {UNKNOWN_COLUMNS}
            names = [name for name in ours if name_key(name, dialect) in shared]
        return [(self._key(join, left, name), self._key(join, right, name)) for name in names]

    def _key(self, join: exp.Join, side: FromItem, name: str) -> Slot:
        slots = side.find(name, self.context.exact)
        found = slots[0] if slots else any_of(possible(side, name))
        if len(slots) > 1:
            message = f'joins on "{name}", which one side has twice'
            self.context.error(join, message, "join with ON, naming the tables")
        elif found is None:
            tables = " and ".join(source.table or source.alias for source in side.sources())
            fix = did_you_mean(name, [slot.field.name for slot in side.star()], "join with ON")
            self.context.error(join, f'joins on "{name}", which is not in {tables}', fix)
        return found or Slot(Field(name))


def _path_in_struct(node: exp.Table, scope: Scope) -> exp.Column | None:
    """In BigQuery, `FROM t, s.items` unnests if s is a column. Parsing could not tell."""
    context = scope.context
    if context.traits.unnest != "element" or not node.db or name_of(node) in context.catalog.tables:
        return None
    for start in range(len(node.parts) - 1):
        if any(one.find(node.parts[start].name, False) for one in scope.visible_sources()):
            return column_at(node.parts[start:])
    return None


def _as_seen(relation: Relation, cte: exp.CTE, reader: exp.Table) -> Relation:
    """Stars give the columns of SEARCH and CYCLE only in the very query that has the WITH."""
    owner = cte.parent and cte.parent.parent
    if not owner or not any(one.hidden for one in relation.fields):
        return relation
    while (clause := owner.args.get("from_")) and clause.this.alias == AFTER_SEARCH:
        owner = clause.this.this
    if reader.parent_select is not owner:
        return relation
    return replace(relation, fields=[replace(one, hidden=False) for one in relation.fields])


def _possible_keys(left: FromItem, right: FromItem) -> list[Field]:
    """With an unknown table in a NATURAL join, any column of the other side may be a key."""
    return [
        one.doubted()
        for side, other in ((left, right), (right, left))
        for slot in side.star()
        for guess in possible(other, slot.field.name)
        for one in (slot.field, guess.field)
    ]


def _merged(side: str, left: Slot, right: Slot) -> Slot:
    if side != "FULL":
        return right if side == "RIGHT" else left
    name, both = left.field.name, (left.field, right.field)
    reads = distinct(used_as(EdgeKind.TRANSFORMATION, left.field.reads + right.field.reads))
    origins = left.origins + right.origins
    sides = [exp.column(name, source.alias) for source, _ in origins] or [exp.column(name)]
    way = Derivation(exp.Coalesce(this=sides[0], expressions=sides[1:]), reads)
    functions = tuple(dict.fromkeys(left.field.functions + right.field.functions))
    merged = Field(name, common_type(one.type for one in both), reads, (way,), functions)
    return Slot(merged, origins)
