"""A table's lineage as one line of text, for tests to compare.

`x: t.a, t.b transformation?; rows: t.c filter` says that x copies t.a and may be computed from t.b,
and that t.c decides the rows.
"""

from lineage import load_project

TABLES = """
CREATE TABLE t (a int, b int, c int);
CREATE TABLE u (a int, d int);
"""


def spelt(read):
    source = read.table if read.column is None else f"{read.table}.{read.column}{read.field}"
    return f"{source} {read.kind}".removesuffix(" identity") + "?" * read.uncertain


def lineage_of(table):
    parts = [(column.name, column.reads) for column in table.columns if not column.hidden]
    parts += [("rows", table.row_reads)] if table.row_reads else []
    lines = [f"{name}: {', '.join(sorted(map(spelt, reads)))}".strip() for name, reads in parts]
    return "; ".join(lines)


def view(query, setup="", dialect="postgres"):
    project = load_project({"m.sql": f"{TABLES}{setup};\nCREATE VIEW v AS {query}"}, dialect)
    return project.tables["v"]


def cases(text):
    """Paragraphs of SQL, each followed by `=>` and what is expected."""
    paragraphs = [paragraph.split("\n=>") for paragraph in text.strip().split("\n\n")]
    return [(sql.strip(), " ".join(expected.split())) for sql, expected in paragraphs]
