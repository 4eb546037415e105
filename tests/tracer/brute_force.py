"""Random queries that also compute themselves in plain Python, carrying their records along.

It shares nothing with the tracer. Every relation has the integer columns a, b and c, whose few
values and NULLs make for many matches, ties and equal rows.
"""

from collections import defaultdict
from typing import NamedTuple

COLUMNS = ("a", "b", "c")
NOTHING = frozenset()


class Row(NamedTuple):
    values: tuple
    records: frozenset
    """Behind every cell of the row."""
    extras: tuple = (NOTHING,) * 3
    """Behind one cell each."""

    def behind(self, *columns):
        return self.records.union(*(self.extras[column] for column in columns))


class Query(NamedTuple):
    sql: str
    rows: list


def union(sets):
    return NOTHING.union(*sets)


def merge(rows):
    extras = tuple(union(row.extras[at] for row in rows) for at in range(3))
    return Row(rows[0].values, union(row.records for row in rows), extras)


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def distinct(rows):
    return [merge(group) for group in grouped(rows, lambda row: row.values).values()]


def nulls_last(*values):
    return [(value is None, value or 0) for value in values]


def equal(one, other):
    return one is not None and one == other


def total(function):
    def aggregate(values):
        present = [value for value in values if value is not None]
        return function(present) if present else None

    return aggregate


AGGREGATES = {
    "min": total(min),
    "max": total(max),
    "sum": total(sum),
    "count": lambda values: sum(value is not None for value in values),
}


class Generator:
    """Each `op_` method is one shape of query."""

    MONOTONE = ("copy", "filter", "group", "inner_join", "union", "distinct", "unnest")

    def __init__(self, random, tables, shapes=None):
        self.random = random
        self.tables = dict(tables)
        self.statements = []
        self.shapes = shapes or [name[3:] for name in dir(self) if name.startswith("op_")]

    def define(self, name, depth):
        query = self.query(depth)
        kind = self.random.choice(["VIEW", "VIEW", "TABLE", "MATERIALIZED VIEW"])
        self.statements.append(f"CREATE {kind} {name} AS {query.sql};")
        self.tables[name] = query.rows

    def query(self, depth):
        query = getattr(self, f"op_{self.random.choice(self.shapes)}")(depth - 1)
        return query if len(query.rows) <= 150 else self.op_copy(0)

    def item(self, depth):
        """Something to put in FROM."""
        if depth <= 0 or self.random.random() < 0.4:
            name = self.random.choice([*self.tables, [*self.tables][-1]])
            return Query(name, self.tables[name])
        inner = self.query(depth)
        if self.random.random() < 0.3:
            return Query(f"(WITH w AS ({inner.sql}) SELECT * FROM w)", inner.rows)
        return Query(f"({inner.sql})", inner.rows)

    def columns(self, count=3):
        places = self.random.sample(range(3), count)
        return *places, *(COLUMNS[place] for place in places)

    def op_copy(self, depth):
        t = self.item(depth)
        i, j, k, x, y, z = self.columns()
        rows = [
            Row(
                (v[i], None if None in (v[j], v[k]) else (v[j] + v[k]) % 4, v[k] or 0),
                records,
                (e[i], e[j] | e[k], e[k]),
            )
            for v, records, e in t.rows
        ]
        outputs = f"{x} AS a, ({y} + {z}) % 4 AS b, COALESCE({z}, 0) AS c"
        return Query(f"SELECT {outputs} FROM {t.sql} AS t", rows)

    def op_filter(self, depth):
        t = self.item(depth)
        i, j, x, y = self.columns(2)
        rows = [row for row in t.rows if row.values[i] is None or (row.values[j] or 0) > 0]
        return Query(f"SELECT * FROM {t.sql} AS t WHERE {x} IS NULL OR {y} > 0", rows)

    def op_semi_join(self, depth):
        t, u = self.item(depth), self.item(0)
        i, j, x, y = self.columns(2)
        wanted = self.random.random() < 0.6
        rows = [r for r in t.rows if any(equal(r.values[i], s.values[j]) for s in u.rows) == wanted]
        test = f"{'' if wanted else 'NOT '}EXISTS (SELECT 1 FROM {u.sql} AS u WHERE u.{y} = t.{x})"
        return Query(f"SELECT * FROM {t.sql} AS t WHERE {test}", rows)

    def op_group(self, depth):
        t = self.item(depth)
        i, j, x, y = self.columns(2)
        name = self.random.choice(list(AGGREGATES))
        least = self.random.choice([1, 1, 2])
        rows = [
            Row(
                (key, AGGREGATES[name](row.values[j] for row in group), len(group)),
                merge(group).records,
                (merge(group).extras[i], merge(group).extras[j], NOTHING),
            )
            for key, group in grouped(t.rows, lambda row: row.values[i]).items()
            if len(group) >= least
        ]
        outputs = f"{x} AS a, {name}({y})::int AS b, count(*)::int AS c"
        having = f" HAVING count(*) >= {least}" if least > 1 else ""
        return Query(f"SELECT {outputs} FROM {t.sql} AS t GROUP BY 1{having}", rows)

    def op_rollup(self, depth):
        t = self.item(depth)
        i, j, x, y = self.columns(2)
        groups = [*grouped(t.rows, lambda row: row.values[i]).items(), (None, t.rows)]
        rows = []
        for at, (key, group) in enumerate(groups, 1):
            extras = [union(row.extras[column] for row in group) for column in (i, j)]
            values = key, AGGREGATES["max"](row.values[j] for row in group), int(at == len(groups))
            rows.append(Row(values, union(r.records for r in group), (*extras, extras[0])))
        outputs = f"t.{x} AS a, max({y}) AS b, grouping(t.{x})::int AS c"
        return Query(f"SELECT {outputs} FROM {t.sql} AS t GROUP BY ROLLUP (t.{x})", rows)

    def op_distinct(self, depth):
        t = self.item(depth)
        return Query(f"SELECT DISTINCT * FROM {t.sql} AS t", distinct(t.rows))

    def op_inner_join(self, depth):
        return self.join(depth, "INNER")

    def op_outer_join(self, depth):
        return self.join(depth, self.random.choice(["LEFT", "RIGHT", "FULL"]))

    def join(self, depth, side):
        t, u = self.item(depth), self.item(depth)
        i, j, k, x, y, z = self.columns()
        absent = Row((None,) * 3, NOTHING)
        pairs = [(r, s) for r in t.rows for s in u.rows if equal(r.values[i], s.values[j])]
        if side in ("LEFT", "FULL"):
            pairs += [(r, absent) for r in t.rows if not any(r is pair[0] for pair in pairs)]
        if side in ("RIGHT", "FULL"):
            pairs += [(absent, s) for s in u.rows if not any(s is pair[1] for pair in pairs)]
        rows = [
            Row(
                (r.values[j], s.values[k], r.values[k]),
                r.records | s.records,
                (r.extras[j], s.extras[k], r.extras[k]),
            )
            for r, s in pairs
        ]
        joined = f"{t.sql} AS t {side} JOIN {u.sql} AS u ON t.{x} = u.{y}"
        return Query(f"SELECT t.{y} AS a, u.{z} AS b, t.{z} AS c FROM {joined}", rows)

    def op_natural_join(self, depth):
        t, u = self.item(depth), self.item(depth)
        rows = [
            Row((*r.values[:2], s.values[2]), r.records | s.records, (*r.extras[:2], s.extras[2]))
            for r in t.rows
            for s in u.rows
            if equal(r.values[0], s.values[0])
        ]
        left, right = f"(SELECT a, b FROM {t.sql} AS t)", f"(SELECT a, c FROM {u.sql} AS u)"
        return Query(f"SELECT * FROM {left} AS l NATURAL JOIN {right} AS r", rows)

    def op_lateral(self, depth):
        t, u = self.item(depth), self.item(0)
        i, j, k, x, y, z = self.columns()
        rows = []
        for r in t.rows:
            matches = [s for s in u.rows if equal(s.values[i], r.values[j])]
            s = min(matches, key=lambda s: nulls_last(*s.values), default=Row((None,) * 3, NOTHING))
            values = (*r.values[:2], s.values[k])
            rows.append(Row(values, r.records | s.records, (*r.extras[:2], s.extras[k])))
        first = f"SELECT u.{z} AS v FROM {u.sql} AS u WHERE u.{x} = t.{y} ORDER BY a, b, c LIMIT 1"
        joined = f"{t.sql} AS t LEFT JOIN LATERAL ({first}) AS l ON true"
        return Query(f"SELECT t.a, t.b, l.v AS c FROM {joined}", rows)

    def op_union(self, depth):
        t, u = self.item(depth), self.item(depth)
        keeps_all = self.random.random() < 0.5
        rows = [row._replace() for row in t.rows + u.rows]
        operator = "UNION ALL" if keeps_all else "UNION"
        sql = f"SELECT * FROM {t.sql} AS t {operator} SELECT * FROM {u.sql} AS u"
        return Query(sql, rows if keeps_all else distinct(rows))

    def op_compare(self, depth):
        t, u = self.item(depth), self.item(depth)
        theirs = {row.values for row in u.rows}
        if self.random.random() < 0.5:
            operator, rows = "EXCEPT", [row for row in t.rows if row.values not in theirs]
        else:
            both = theirs & {row.values for row in t.rows}
            operator, rows = "INTERSECT", [row for row in t.rows + u.rows if row.values in both]
        sql = f"SELECT * FROM {t.sql} AS t {operator} SELECT * FROM {u.sql} AS u"
        return Query(sql, distinct(rows))

    def op_unnest(self, depth):
        t = self.item(depth)
        rows = [
            Row((v[0], element, v[2]), records, (e[0], e[1] | e[2], e[2]))
            for v, records, e in t.rows
            for element in v[1:]
        ]
        if self.random.random() < 0.5:
            return Query(f"SELECT a, unnest(ARRAY[b, c]) AS b, c FROM {t.sql} AS t", rows)
        spread = f"{t.sql} AS t CROSS JOIN unnest(ARRAY[t.b, t.c]) AS e (v)"
        return Query(f"SELECT t.a, e.v AS b, t.c FROM {spread}", rows)

    def op_window(self, depth):
        t = self.item(depth)
        i, j, k, x, y, z = self.columns()
        shape = self.random.choice(["whole", "running", "sliding"])
        rows = []
        for group in grouped(t.rows, lambda row: row.values[i]).values():
            group.sort(key=lambda row: nulls_last(row.values[j], row.values[k]))
            for at, r in enumerate(group):
                running = [s for s in group if nulls_last(s.values[j]) <= nulls_last(r.values[j])]
                frames = {
                    "whole": group,
                    "running": running,
                    "sliding": group[max(at - 1, 0) : at + 1],
                }
                read = (i, k) if shape == "whole" else (i, j, k)
                value = AGGREGATES["sum"](s.values[k] for s in frames[shape])
                extra = union(s.behind(*read) for s in frames[shape])
                values = r.values[i], r.values[j], value
                rows.append(Row(values, r.records, (r.extras[i], r.extras[j], extra)))
        order = {"whole": "", "running": f"ORDER BY t.{y}"}.get(
            shape, f"ORDER BY t.{y}, t.{z} ROWS 1 PRECEDING"
        )
        window = f"(sum(t.{z}) OVER (PARTITION BY t.{x} {order}))::int"
        return Query(f"SELECT t.{x} AS a, t.{y} AS b, {window} AS c FROM {t.sql} AS t", rows)

    def op_first(self, depth):
        t = self.item(depth)
        i, x = self.columns(1)
        ordered = sorted(t.rows, key=lambda row: nulls_last(*row.values))
        firsts = [group[0] for group in grouped(ordered, lambda row: row.values[i]).values()]
        numbered = f"SELECT *, row_number() OVER (PARTITION BY {x} ORDER BY a, b, c) AS n"
        return self.random.choice(
            [
                Query(
                    f"SELECT * FROM {t.sql} AS t ORDER BY a, b, c LIMIT 3 OFFSET 1", ordered[1:4]
                ),
                Query(
                    f"SELECT DISTINCT ON ({x}) * FROM {t.sql} AS t ORDER BY {x}, a, b, c", firsts
                ),
                Query(
                    f"SELECT a, b, c FROM ({numbered} FROM {t.sql} AS t) AS r WHERE n = 1", firsts
                ),
            ]
        )

    def op_subquery(self, depth):
        t, u = self.item(depth), self.item(min(depth, 1))
        i, j, k, x, y, z = self.columns()
        name = self.random.choice(list(AGGREGATES))
        rows = []
        for r in t.rows:
            matches = [s for s in u.rows if equal(s.values[i], r.values[j])]
            extra = r.extras[j] | union(s.behind(i, k) for s in matches)
            value = AGGREGATES[name](s.values[k] for s in matches)
            rows.append(Row((*r.values[:2], value), r.records, (*r.extras[:2], extra)))
        lookup = f"SELECT {name}(u.{z})::int FROM {u.sql} AS u WHERE u.{x} ="
        if self.random.random() < 0.6:
            return Query(f"SELECT a, b, ({lookup} t.{y}) AS c FROM {t.sql} AS t", rows)
        function = f"f{len(self.statements)}"
        self.statements.append(
            f"CREATE FUNCTION {function}(p int) RETURNS int LANGUAGE sql STABLE AS $${lookup} p$$;"
        )
        return Query(f"SELECT a, b, {function}({y}) AS c FROM {t.sql} AS t", rows)
