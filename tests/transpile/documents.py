"""Awkward JSON and awkward letters, and queries over them for every engine's judge."""

import re
from pathlib import Path

import psycopg

DOCUMENTS = r"""
{"a": 12345678901234567.89, "b": 1.10}
{"a": 1.10, "b": 1.1}
{"b":1.100,"a":1.1}
{"a": 1e2, "b": -1.50E-3, "c": [0.0e5, -0, -0.00, 12.5e+1, 123e-2, 0.05e1]}
{"a": 100, "b": 123456789012345678901234567890}
{"a": -0, "b": 1e30}
{"a": 1, "b": "first", "a": 2.50, "b": "last"}
{"a": "first", "\u0061": "escaped"}
{"b": {"a": 1.0, "a": [1.50, {"zz": 1, "y": 2.0}]}, "a": {"b": 0.10}}
 { "a" : [ 1.0 , [ ] , { } , "x, ]" ] , "b" : { "a" : null } }
{"a": "\u00e9\ud83d\ude00\/\n\u001F\"", "é": 1.0, "\u00e9": 2.0, "": 3.0}
{"b": "a", "x\"a": 5, "c": "\"a\": 7", "a b": "[{\\", "0": 1.0}
{"a": null, "b": true, "aa": false}
{"b": 1, "a": 2}
{"a":2.0,"b":1.00}
[1.10, "a", null, [2.50, {"a": 1E1}], "\u0062"]
[1.1]
[1.10]
[]
{}
1.0
1.00
-2.5
-2.55
10
0
"a"
"a b"
""
null
true
false
""".strip("\n").split("\n")

TEXTS = [
    *["ab", "aab", "abab", "a b", "", "a,b,,c", "12.50 x", "big_bigger big", "a\vb\nc", "<a><b>"],
    *["José Müller", "éab éa", "ÉCOLE", "straße", "Привет, мир", "中文 ab", "हिन्दी", "e\u0301a"],
    *["٣ 3²", "a\u2003b\u00a0c", "ΟΔΟΣ οδος", "\u212a \u017f", "İı", "€5 «x» Ⓐ", "ǅa"],
]


def _table(values, columns):
    rows = ", ".join(f"({at}, '{value}')" for at, value in enumerate(values, 1))
    listed = f"(VALUES {rows}, (0, NULL)) AS given (id, x)"
    return f"WITH d AS (SELECT id, {columns} FROM {listed})\n"


def _queries(name, table):
    blocks = (Path(__file__).parent / name).read_text(encoding="utf-8").split("\n\n")[1:]
    return [table + re.sub(r"(?m)^--.*\n", "", block).strip().rstrip(";") for block in blocks]


JSON_QUERIES = _queries(
    "queries_json.sql", _table(DOCUMENTS, "(x || ' ')::json AS h, x::jsonb AS j")
)
OVER_TEXTS = _table(TEXTS, "x")
PATTERN_QUERIES = _queries("queries_patterns.sql", OVER_TEXTS)


def knowing_letters(url):
    """A database beside the given one, whose locale knows the letters beyond ASCII."""
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {admin.info.dbname}_ TEMPLATE template0 LOCALE 'C.UTF-8'")
    return f"{url}_"
