"""Seeded random scripts, and PostgreSQL as their judge.

`script(seed)` gives the tables, the statements, and the files that are loaded between the two.
No statement has an arbitrary result, but some fail.
"""

import random
from typing import NamedTuple

SCHEMA = """
CREATE TABLE raw (id int, k int, n int, x numeric(6, 2), s text);
CREATE TABLE ref (k int, n int, x numeric(6, 2), s text);
CREATE TABLE keyed (
    id int PRIMARY KEY, k int, n int DEFAULT 7 CHECK (n < 400), x numeric(6, 1),
    s varchar(40) NOT NULL DEFAULT 'none', twice int GENERATED ALWAYS AS (n * 2) STORED
);
CREATE TABLE heap (id int, k int, n int, x numeric(6, 2) DEFAULT 1.5, s text);
CREATE TABLE child (id int REFERENCES keyed ON DELETE {action}, n int);
CREATE TABLE log (number serial, id int, n int);
CREATE VIEW totals AS SELECT k, sum(n) AS n FROM heap GROUP BY k;
"""
TABLES = ("raw", "keyed", "heap")


class Script(NamedTuple):
    schema: str
    statements: str
    files: dict[str, str]


def script(seed, length=7):
    writer = _Writer(random.Random(seed))
    pick = writer.random.choice

    def cells():
        values = (range(1, 5), range(-3, 12), ("0.25", "1.55", "-2.45", "10"), "abc")
        return [str(pick([*choices, *choices, ""])) for choices in values]

    raw = [",".join([str(number), *cells()]) for number in range(1, 9)]
    ref = [",".join([key, *cells()[1:]]) for key in ("1", "2", "3", "5", "")]
    files = {"raw.csv": ["id,k,n,x,s", *raw], "ref.csv": ["k,n,x,s", *ref]}
    statements = [
        "UPDATE raw SET n = n + 1 WHERE k = 1",
        "INSERT INTO keyed (id, k, n, x) SELECT id, k, n, x FROM raw WHERE id < 7",
        "INSERT INTO heap SELECT id / 2, k, 1, x, 'h' FROM raw",
        "INSERT INTO child SELECT id, n FROM keyed WHERE k > 1",
        "INSERT INTO log (id) VALUES (0)",
        *(writer.statement() for _ in range(length)),
    ]
    return Script(
        SCHEMA.format(action=pick(["CASCADE", "CASCADE", "SET NULL"])),
        "".join(f"{statement};\n" for statement in statements),
        {name: "\n".join(lines) + "\n" for name, lines in files.items()},
    )


class _Writer:
    def __init__(self, source):
        self.random, self.pick, self.count, self.variable = source, source.choice, 0, "3"

    def statement(self):
        return self.pick([self.write] * 6 + [self.copy, self.temporary, self.block, self.alter])()

    def write(self):
        kinds = [self.update] * 3 + [self.delete, self.insert, self.merge, self.upsert, self.moved]
        return self.pick(kinds)()

    def name(self, stem):
        self.count += 1
        return f"{stem}_{self.count}"

    def number(self, *rows):
        row = self.pick(rows)
        return self.pick(
            [
                f"{row}.n + {self.variable}",
                f"{row}.k * 2",
                f"{row}.x * 3",
                f"coalesce({row}.n, 0) - {self.pick(rows)}.k",
                f"(SELECT max(o.n) FROM {self.pick(TABLES)} o WHERE o.k = {row}.k)",
                f"(SELECT v.n FROM totals v WHERE v.k = {row}.k)",
                "NULL::int",
            ]
        )

    def test(self, *rows):
        row = self.pick(rows)
        return self.pick(
            [
                f"{row}.n > {self.variable}",
                f"{row}.k = {self.pick('1234')}",
                f"{row}.x IS NULL",
                f"({row}.s <> 'a' OR {row}.n < 2)",
                f"{row}.k NOT IN (SELECT k FROM {self.pick(TABLES)} WHERE n > 6)",
                f"EXISTS (SELECT 1 FROM {self.pick(TABLES)} o WHERE o.n = {row}.k)",
            ]
        )

    def assignments(self, own, *others):
        rows = (own, *others)
        return self.pick(
            [
                f"n = {self.number(*rows)}",
                f"n = {self.number(*rows)}, x = {self.pick(rows)}.x * 0.55",
                f"n = {own}.k, k = {own}.n",
                f"s = left({own}.s || coalesce({self.pick(rows)}.s, '-'), 9)",
                "n = DEFAULT, x = DEFAULT",
                f"(n, x) = (SELECT o.n, o.x FROM ref o WHERE o.k = {own}.k)",
            ]
        )

    def source(self):
        """It has one row for each `k`."""
        grouped = "SELECT k, max(n) AS n, min(x) AS x, max(s) AS s FROM {} GROUP BY k"
        return self.pick(["ref", f"({grouped.format(self.pick(TABLES))})"])

    def update(self):
        head = f"UPDATE {self.pick(TABLES)} t SET"
        joined = f"FROM {self.source()} r WHERE r.k = t.k AND {self.test('t', 'r')}"
        return self.pick(
            [
                f"{head} {self.assignments('t')}",
                f"{head} {self.assignments('t')} WHERE {self.test('t')}",
                f"{head} {self.assignments('t', 'r')} {joined}",
            ]
        )

    def delete(self):
        head, other = f"DELETE FROM {self.pick(TABLES)} t", self.pick(TABLES)
        using = f"{head} USING {other} r WHERE r.n = t.k AND {self.test('r')}"
        return self.pick([f"{head} WHERE {self.test('t')}"] * 3 + [using] * 2 + ["TRUNCATE heap"])

    def insert(self):
        rows = f"FROM {self.pick(TABLES)} r WHERE {self.test('r')}"
        return self.pick(
            [
                f"INSERT INTO heap (id, k, n) SELECT id, k, {self.number('r')} {rows}",
                f"INSERT INTO heap VALUES (1, 2, {self.variable}, DEFAULT), (1, 2, 3, 4.567)",
                f"INSERT INTO keyed (id, k, x) SELECT DISTINCT id + 20, 1, 0.25 {rows}",
                f"INSERT INTO log (id, n) SELECT id, n {rows} ORDER BY n DESC, id",
            ]
        )

    def merge(self):
        whens = [
            f"WHEN MATCHED AND {self.test('t', 'r')} THEN DELETE",
            f"WHEN MATCHED AND {self.test('r')} THEN UPDATE SET {self.assignments('t', 'r')}",
            f"WHEN MATCHED AND {self.test('t')} THEN DO NOTHING",
            "WHEN NOT MATCHED AND r.k > 0 THEN INSERT (id, k, n) VALUES (r.k + 50, r.k, r.x)",
        ]
        chosen = self.random.sample(whens, self.pick([1, 2, 3]))
        chosen += self.pick([[], [f"WHEN MATCHED THEN UPDATE SET {self.assignments('t', 'r')}"]])
        source = self.pick([self.source()] * 5 + ["raw"])
        head = f"MERGE INTO {self.pick(TABLES[1:])} t USING {source} r ON r.k = t.k"
        return " ".join([head, *chosen])

    def upsert(self):
        head = "INSERT INTO keyed AS t (id, k, n, x)"
        each = f"SELECT k * 3, k, n, x FROM {self.source()} r WHERE k IS NOT NULL"
        repeating = "SELECT coalesce(k, 0) + 5, k, n, x FROM raw ORDER BY id"
        update = f"(id) DO UPDATE SET {self.assignments('t', 'excluded')}"
        return self.pick(
            [
                f"{head} {each} ON CONFLICT {update}",
                f"{head} {each} ON CONFLICT {update} WHERE {self.test('t', 'excluded')}",
                f"{head} {repeating} ON CONFLICT DO NOTHING",
                f"{head} VALUES (2, 1, 1, 1), ({self.variable}, 2, 2, 2) ON CONFLICT {update}",
            ]
        )

    def moved(self):
        write = self.pick([self.update, self.upsert, self.delete])().replace(
            "TRUNCATE", "DELETE FROM"
        )
        returning = "id, n" if write.endswith("heap") else "t.id, t.n"
        rows = "INSERT INTO log (id, n) SELECT id, n FROM moved ORDER BY 1, 2"
        return f"WITH moved AS ({write} RETURNING {returning}) {rows}"

    def copy(self):
        return f"CREATE TABLE {self.name('copy')} AS SELECT * FROM {self.pick(['heap', 'totals'])}"

    def temporary(self):
        rows = f"SELECT k, count(*) AS n FROM {self.pick(TABLES)} GROUP BY k"
        return (
            f"CREATE TEMP TABLE counts AS {rows};\n{self.write()};\n"
            "UPDATE counts SET n = n * 2 WHERE k > 1;\n"
            f"UPDATE {self.pick(TABLES)} t SET n = c.n FROM counts c WHERE c.k = t.k;\n"
            "DROP TABLE counts"
        )

    def alter(self):
        table, column = self.pick(["raw", "keyed"]), self.name("more")
        head = f"ALTER TABLE {table}"
        last = [
            f"DROP COLUMN {column}",
            f"ALTER {column} TYPE int",
            f"RENAME {column} TO new_{column}",
        ]
        return (
            f"{head} ADD COLUMN {column} numeric(5, 1) DEFAULT 2;\n"
            f"UPDATE {table} t SET {column} = x WHERE {self.test('t')};\n"
            f"UPDATE {table} SET n = {column};\n{head} {self.pick(last)}"
        )

    def block(self):
        self.variable = "v"
        bodies = [
            f"IF v > 4 THEN {self.write()}; ELSIF v > 1 THEN {self.write()}; ELSE v := 1; END IF",
            f"FOR i IN 1..2 LOOP v := v + i; {self.write()}; CONTINUE WHEN v > 5; v := 2; END LOOP",
            f"{self.update()}; IF NOT FOUND THEN RETURN; END IF; GET DIAGNOSTICS v = ROW_COUNT",
            "IF v > 9 THEN RAISE EXCEPTION 'too many'; END IF",
        ]
        start = f"SELECT count(*) + p INTO v FROM {self.pick(TABLES)} t WHERE t.n > 3"
        code = f"BEGIN {start}; {self.pick(bodies)}; {self.write()}; END"
        self.variable, name = "3", self.name("step")
        return self.pick(
            [
                f"DO $$ DECLARE v int; p int := 0.6; {code} $$",
                f"CREATE PROCEDURE {name}(p int) LANGUAGE plpgsql AS $$ DECLARE v int; {code} $$;\n"
                f"CALL {name}(0);\nCALL {name}(2)",
            ]
        )
