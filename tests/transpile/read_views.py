"""Print what this Python's DuckDB reads from each view of some files. It needs nothing of ours."""

import json
import sys

import duckdb

SOME_ROWS = range(1, 7)
# The versions quote the items of a list in different ways, and differ in a float's last digits.
TEXTS = {"list": "to_json({})", "struct": "to_json({})", "double": "printf('%.12g', {})"}


def rows(connection, view, condition="true"):
    try:
        found = connection.sql(f"FROM {view} WHERE {condition}")
        texts = (
            TEXTS.get(kind.id, "CAST({} AS VARCHAR)").format(f'"{name}"')
            for name, kind in zip(found.columns, found.types, strict=True)
        )
        return found.select(", ".join(texts)).fetchall()
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.InternalException) as error:
        return f"unreadable in {duckdb.__version__}: {error}"[:300]
    except duckdb.Error:
        return "stops"


def answers(file):
    with duckdb.connect(file, read_only=True, config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'America/New_York'")
        views = "SELECT view_name, comment FROM duckdb_views() WHERE NOT internal"
        for view, written in connection.execute(views).fetchall():
            found = rows(connection, view)
            if found == "stops":
                found = [rows(connection, view, f"column0 = {n}") for n in SOME_ROWS]
            yield written, found


if __name__ == "__main__":
    print(json.dumps(dict(answer for file in sys.argv[1:] for answer in answers(file))))
