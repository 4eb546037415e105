from textwrap import dedent, indent

from lineage.model import LineageError
from lineage.readers import load_project

RAW = """\
raw:
  schema: raw
  tables:
    visits_1:
      columns: [id: INT, st: VARCHAR(2), born: VARCHAR(8), m_1: INT, m_2: INT, note: TEXT]
    visits_2:
      columns: [id: INT, state: VARCHAR(2), born: DATE, m_1: INT, tag: CHAR(1)]
    states:
      columns: [st: VARCHAR(2), name]
      primary_key: [st]
"""


def texts(tables, settings=""):
    """A domain `d` with these tables, from line 4 on, beside the domain `raw`."""
    head = f"d:\n  schema: d\n{indent(dedent(settings), '  ')}  tables:\n"
    return {"raw.yaml": RAW, "d.yaml": head + indent(dedent(tables).strip("\n"), "    ") + "\n"}


def load(tables, settings=""):
    return load_project(texts(tables, settings))


def diagnostics(files):
    try:
        return load_project(files).warnings
    except LineageError as error:
        return error.diagnostics
