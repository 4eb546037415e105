"""One model, in every language, whose names, descriptions and data all try to be more than text."""

import csv
import json

import pytest

from tests.support import IS_WINDOWS

MARKUP = "</title></pre><script>alert(1)</script>"
TEXTS = [
    MARKUP,
    "<img src=x onerror=alert(1)>",
    "javascript:alert(1) [a](javascript:alert(1))",
    'https://example.org/"onclick="alert(1)',
    "{{ 6 * 7 }} {% raw %} {# [bold]x[/bold] [/]",
    '\n```\n--8<-- "mkdocs.yml"\n# title',
    "../../up",
    "=1+1",
    "+1",
    "-1",
    "@SUM(1)",
    "\x1b[2J\x1b]0;x\x07\x9b\u202e\x15touch x\nforged: error",
    'a"]; b -> c [label=\\N] --> d %% end\\',
    "a'b\"c`touch x`$(touch x);|&!*",
    "名前",
    "__proto__",
]
ALL = " ".join(TEXTS)
TABLE = f"../{MARKUP}\x1b[2J\n'$(touch x)"
"""Has a column and a row for each of TEXTS. PostgreSQL's names end at 63 bytes."""
FILE = "=<img src=x onerror=alert(1)>\x1b[2J\r\n'$(touch x).csv"


def quoted(name):
    return '"{}"'.format(name.replace('"', '""'))


def literal(text):
    return "'{}'".format(text.replace("'", "''"))


SQL = f"""
CREATE VIEW {quoted(TABLE)} AS
SELECT id, {", ".join(f"note AS {quoted(name)}" for name in TEXTS)}
FROM notes WHERE note <> {literal(ALL)};
COMMENT ON VIEW {quoted(TABLE)} IS {literal(ALL)};
CREATE VIEW shown AS SELECT id, {" || ".join(map(quoted, TEXTS))} || {literal(ALL)} AS joined
FROM {quoted(TABLE)};
"""
ABOUT = {"description": ALL, "reference": " JavaScript:alert(1)//https://example.org"}
NOTES = ABOUT | {
    "files": "notes/*.csv",
    "primary_key": ["id"],
    "columns": [{"id": {"type": "INT"}}, {"note": ABOUT | {"tags": TEXTS}}],
}
DOMAIN = {"linked": ABOUT | {"tables": {"notes": NOTES}}}
RULES = [{"rule": "in_set", "values": TEXTS[1:], "on_fail": "quarantine"}]
ENTITIES = [
    {
        "spec_version": 1,
        "entities": {
            "remark": {
                "description": ALL,
                "grain": ALL,
                "key": ["id"],
                "fields": {
                    "id": {"type": "int"},
                    "day": {"type": "date"},
                    "said": {"type": "string", "description": ALL},
                },
                "quarantine": {"retention": "1d"},
            }
        },
    },
    {
        "mapping_version": 1,
        "description": ALL,
        "source": "remarks",
        "target": "remark",
        "key": {"id": {"from": "$.id"}},
        "fields": {
            "day": {"from": "$.day"},
            "said": {"from": "$.note", "transform": [{"coalesce": ALL}], "quality": RULES},
        },
        "unmapped": ["$._load_id", "$._ingested_at", "$._source_row_id"],
    },
    {
        "metrics_version": 1,
        "metrics": {
            "total": {
                "description": ALL,
                "grain": "remark",
                "additivity": "additive",
                "agg": "sum",
                "expr": "id",
            }
        },
    },
    {
        "marts_version": 1,
        "marts": {
            "talk": {
                "grain": "remark",
                "base": "remark",
                "flatten": [{"date": "day", "role": "said"}],
                "measures": ["total"],
            }
        },
    },
]
STEP = "<img src=x onerror=alert(1)>\x1b[2J"
WORKFLOW = {
    "cwlVersion": "v1.2",
    "class": "Workflow",
    "doc": ALL,
    "inputs": {"<i>in": {"type": "string", "doc": ALL, "default": ALL}},
    "steps": {
        STEP: {
            "run": "javascript:alert(1)",
            "doc": ALL,
            "when": ALL,
            "in": {"<script>": {"source": "<i>in", "valueFrom": ALL}},
        }
    },
}


def write_model(folder):
    if IS_WINDOWS:
        pytest.skip("Windows allows no files of these names")
    rows = [(number, text, "2025-01-01") for number, text in enumerate(TEXTS)]
    for table in ("notes", "remarks"):
        (folder / "data" / table).mkdir(parents=True)
        with (folder / "data" / table / FILE).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "note", "day"), *rows])
    for name, text in {
        "<b>\x1b[2J.sql": SQL,
        "domain.yaml": json.dumps(DOMAIN),
        "entities.yaml": "\n---\n".join(map(json.dumps, ENTITIES)),
        "<b>.cwl": json.dumps(WORKFLOW),
    }.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder
