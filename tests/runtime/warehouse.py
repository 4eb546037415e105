"""A model, its data and a database in one place, used as a person would use them."""

from textwrap import dedent

import duckdb
import psycopg

SHOP = """
shop:
  schema: shop
  schema.audit: audit
  tables:
    customers:
      columns:
        - id: INT
        - name
        - quality: VARCHAR(12) DEFAULT 'PASS'
        - file: {source: {type: file}}
        - record: {type: INT, source: {type: record}}
      primary_key: [id]
      invalid.records: {action: INSERT, target: {schema: $schema.audit}}
      children:
        orders:
          columns:
            - id: INT
            - number: INT
            - amount: INT
            - region
          primary_key: [id, number]
          invalid.records: {action: INSERT, target: {schema: $schema.audit}}
    large:
      create: {type: view, select: "id, number, amount, region", from: orders}
    totals:
      create: {type: materialized view, from: large, group by: [region]}
      columns:
        - region
        - total: {source: SUM(amount)}
"""
CUSTOMERS = "id,name\n1,Ann\n2,Bob\n1,Again\n,Nobody\n"
ORDERS = "id,number,amount,region\n1,1,10,N\n1,2,20,\n2,1,5,S\n9,1,7,N\n1,1,99,N\n"


def connect(db):
    """A plain connection of another client."""
    if db.startswith("postgresql://"):
        return psycopg.connect(db, autocommit=True)
    return duckdb.connect(db)


def ask(db, sql):
    with connect(db) as connection:
        result = connection.execute(sql)
        return result.fetchall() if result.description else None


def contents(db, leaving_out=()):
    """Every table's rows, without the tables and columns that are named."""
    listing = """
        SELECT table_schema || '.' || table_name, column_name FROM information_schema.columns
        WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY ordinal_position"""
    with connect(db) as connection:
        found = connection.execute(listing).fetchall()
        if db.startswith("postgresql://"):
            found += connection.execute(
                "SELECT attrelid::regclass::text, attname FROM pg_attribute, pg_class "
                "WHERE oid = attrelid AND relkind = 'm' AND attnum > 0 ORDER BY attnum"
            ).fetchall()
        columns = {}
        for table, column in found:
            if table not in leaving_out and column not in leaving_out:
                columns.setdefault(table, []).append(f'"{column}"')
        return {
            table: sorted(
                connection.execute(f"SELECT {', '.join(names)} FROM {table}").fetchall(), key=repr
            )
            for table, names in columns.items()
        }


class Warehouse:
    def __init__(self, folder, db, cli):
        self.folder, self.db, self.cli = folder / "model", db, cli
        (self.folder / "data").mkdir(parents=True)

    @property
    def is_postgres(self):
        return self.db.startswith("postgresql://")

    def model(self, text, name="model.yaml"):
        (self.folder / name).write_text(dedent(text))

    def script(self, text):
        self.model(text, "model.sql")

    def edit(self, old, new):
        (path,) = (p for p in self.folder.glob("model.*") if old in p.read_text())
        path.write_text(path.read_text().replace(old, new))

    def file(self, name, text):
        path = self.folder / "data" / name
        path.parent.mkdir(exist_ok=True)
        path.unlink() if text is None else path.write_text(text, newline="")

    def run(self, *options):
        done = self.cli("run", "-m", self.folder, "--db", self.db, *options)
        assert done.exit_code == 0, done.stderr
        return done.stdout

    def refusal(self, *options):
        """The message of a run that must stop, and leave the database as it was."""
        exists = self.is_postgres or (self.folder.parent / "warehouse.duckdb").exists()
        before = contents(self.db) if exists else None
        done = self.cli("run", "-m", self.folder, "--db", self.db, *options)
        assert done.exit_code == 1, done.stdout
        if exists:
            assert contents(self.db) == before
        else:
            assert [path.name for path in self.folder.parent.iterdir()] == ["model"]
        return done.stderr

    def ask(self, sql):
        return ask(self.db, sql)

    def rows(self, table, columns="*"):
        return sorted(self.ask(f"SELECT {columns} FROM {table}"), key=repr)
