"""Print what this Python's DuckDB reads from each view of some files. It needs nothing of ours."""

import json
import sys

import duckdb

SOME_ROWS = range(1, 7)
VIEWS = """
SELECT view_name, any_value(views.comment), list([column_name, data_type] ORDER BY column_index)
FROM duckdb_views() AS views JOIN duckdb_columns() ON table_oid = view_oid
WHERE NOT views.internal GROUP BY ALL"""


def as_text(name, datatype):
    """The versions quote a list's items in different ways, and differ in a float's last digits."""
    if datatype.endswith("[]") or datatype.startswith("STRUCT"):
        return f'to_json("{name}")'
    return f"""printf('%.12g', "{name}")""" if datatype == "DOUBLE" else f'"{name}"::VARCHAR'


def rows(connection, query):
    try:
        return connection.execute(query).fetchall()
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.InternalException) as error:
        return f"unreadable in {duckdb.__version__}: {error}"[:300]
    except duckdb.Error:
        return "stops"


def answers(file):
    """Planning a view takes far longer than running it, so its types come from the catalog."""
    with duckdb.connect(file, read_only=True, config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'America/New_York'")
        for view, written, columns in connection.execute(VIEWS).fetchall():
            query = f"SELECT {', '.join(as_text(*column) for column in columns)} FROM {view}"
            found = rows(connection, query)
            if found == "stops":
                found = [rows(connection, f"{query} WHERE column0 = {n}") for n in SOME_ROWS]
            yield written, found


if __name__ == "__main__":
    print(json.dumps(dict(answer for file in sys.argv[1:] for answer in answers(file))))
