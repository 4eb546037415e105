"""Random writes that also carry themselves out in plain Python, as brute_force.py's queries do."""

from tests.tracer.brute_force import AGGREGATES, NOTHING, Generator, Row, grouped, merge

FIRST_LINE = 2


class Writes(Generator):
    """Each `write_` method changes one table. A statement is one line of the script."""

    def __init__(self, random, tables):
        super().__init__(random, tables, ("copy", "filter", "group", "union"))
        self.history = {name: [((), (), ())] * len(rows) for name, rows in tables.items()}
        """For each row and column: the line, and the value before and after."""
        self.deleted = set()
        """Each record of a row that went, with the line that removed it."""

    def write(self, name):
        shapes = [shape for shape in dir(self) if shape.startswith("write_")]
        if not any(f" {name} " in one[:14] for one in self.statements):
            shapes.remove("write_insert")  # or it would not be loaded from its file
        self.name, self.line = name, FIRST_LINE + len(self.statements)
        self.rows, self.past = [], []
        old = list(zip(self.tables[name], self.history[name], strict=True))
        self.statements.append(getattr(self, self.random.choice(shapes))(old))
        self.tables[name], self.history[name] = self.rows, self.past

    def keep(self, row, past, at=0, tested=NOTHING, new=None):
        """`new` is a value with the records behind it."""
        values, extras, past = list(row.values), list(row.extras), list(past)
        if new:
            past[at] += ((self.line, values[at], new[0]),)
            values[at], extras[at] = new
        extras[at] |= tested
        self.rows.append(Row(tuple(values), row.records, tuple(extras)))
        self.past.append(tuple(past))

    def add(self, row):
        self.keep(row, [((self.line, None, value),) for value in row.values])

    def remove(self, row):
        self.deleted |= {(record, self.line) for record in row.records}

    def lookup(self):
        """A FROM item with one row for each `k`, and by key its `v` and its group."""
        u = self.item(1)
        i, j, x, y = self.columns(2)
        groups = grouped(u.rows, lambda row: row.values[i])
        found = {
            key: (AGGREGATES["max"](row.values[j] for row in rows), merge(rows))
            for key, rows in groups.items()
        }
        return f"(SELECT {x} AS k, max({y}) AS v FROM {u.sql} AS s GROUP BY 1) AS u", found, i, j

    def write_update(self, old):
        i, j, k, x, y, z = self.columns()
        j, y = self.random.choice([(i, x), (j, y)])
        least = self.random.choice([None, 0, 1, 1])
        for row, past in old:
            is_hit = least is None or (row.values[k] or 0) > least
            new = ((row.values[j] or 0) + 1) % 4, row.extras[j]
            self.keep(row, past, i, NOTHING if least is None else row.extras[k], is_hit and new)
        where = "" if least is None else f" WHERE {z} > {least}"
        return f"UPDATE {self.name} SET {x} = (coalesce({y}, 0) + 1) % 4{where};"

    def write_update_from(self, old):
        (item, found, *read), (i, j, x, y) = self.lookup(), self.columns(2)
        for row, past in old:
            match = row.values[j] is not None and found.get(row.values[j])
            self.keep(row, past, i, row.extras[j], match and (match[0], match[1].behind(*read)))
        return f"UPDATE {self.name} AS t SET {x} = u.v FROM {item} WHERE u.k = t.{y};"

    def write_update_with_subquery(self, old):
        u, (i, j, k, x, y, z) = self.item(0), self.columns()
        value = AGGREGATES["min"](row.values[k] for row in u.rows)
        behind = NOTHING.union(*(row.behind(k) for row in u.rows))
        for row, past in old:
            self.keep(row, past, i, row.extras[j], row.values[j] == 2 and (value, behind))
        return f"UPDATE {self.name} SET {x} = (SELECT min(u.{z}) FROM {u.sql} AS u) WHERE {y} = 2;"

    def write_delete(self, old):
        u, (i, j, x, y) = self.item(0), self.columns(2)
        is_found = any(row.values[j] == 3 for row in u.rows)
        for row, past in old:
            self.remove(row) if is_found and row.values[i] == 3 else self.keep(row, past)
        return f"DELETE FROM {self.name} AS t USING {u.sql} AS u WHERE u.{y} = t.{x} AND t.{x} = 3;"

    def write_insert(self, old):
        query = self.op_filter(0) if len(old) < 12 else self.op_group(0)
        for row, past in old:
            self.keep(row, past)
        for row in query.rows:
            self.add(row)
        return f"INSERT INTO {self.name} {query.sql};"

    def write_merge(self, old):
        (item, found, key, value), (i, j, x, y) = self.lookup(), self.columns(2)
        for row, past in old:
            match = row.values[j] is not None and found.get(row.values[j])
            if match and match[0] == 0:
                self.remove(row)
            else:
                new = match and (match[0], match[1].behind(key, value))
                self.keep(row, past, i, row.extras[j], new)
        for k, (v, group) in found.items():
            if k is None or all(row.values[j] != k for row, _ in old):
                self.add(
                    Row((k, v, 1), group.records, (group.extras[key], group.extras[value], NOTHING))
                )
        return (
            f"MERGE INTO {self.name} AS t USING {item} ON u.k = t.{y}"
            f" WHEN MATCHED AND u.v = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET {x} = u.v"
            " WHEN NOT MATCHED THEN INSERT VALUES (u.k, u.v, 1);"
        )
