"""A few lines cannot stand for endless work. Each is refused under a cap on memory and time."""

import json
import subprocess
import sys

from tests.readers.entities.specs import entity, mapping, model, rules
from tests.readers.test_limits import capped


def domain(tables):
    return json.dumps({"d": {"tables": tables}})


def generations(count):
    below = {"children": generations(count - 1)} if count else {}
    return {f"t{count}": {"columns": ["id"], "primary_key": "id", **below}}


def field(given, kind="string", **more):
    return model({"m": entity({"x": kind}, **more)}, mapping("m", {"x": given}))


def expression(expr):
    return field({}, quality=[{"rule": "expression", "name": "e", "expr": expr, "on_fail": "flag"}])


def federation(column, tables):
    loaded = {f"t{at}": {"columns": ["id"]} for at in range(tables)}
    return domain(loaded | {"u": {"create": {"from": "t*"}, "columns": [column]}})


HUNDRED = list(range(100))
MODELS = {
    "this table has more than 10,000": domain({"t": {"columns": ["a[$n=1:9999]", "b[$n=1:9]"]}}),
    "stands for more than 10,000": federation(
        {"a": {"source": "$x$y$z", "x": HUNDRED, "y": HUNDRED, "z": HUNDRED}}, 1
    ),
    "more than 200,000 columns": federation(
        {"a[$n=1:999]": {"source": "$x$y", "x": HUNDRED, "y": HUNDRED}}, 1
    ),
    "more than 2,000,000 columns": federation("a[$n=1:5000]", 401),
    "more than 20,000,000 characters": domain(
        {"t": {"columns": [{"a[$n=1:9999]": {"doc": "$n" * 99999}}]}}
    ),
    "children are nested too deeply": domain(generations(101)),
    "chain: more than 20,000 terms": field({"transform": ["to_int", "to_string"] * 50}),
    "call: more than 20,000 terms": expression("ends_with(x, " * 25 + "x" + ")" * 25),
    "cast: more than 20,000 terms": expression(
        "CASE " * 22 + "x::int" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 22 + " > 0"
    ),
    "identifiers: more than 200,000 columns": domain(
        {
            "t": {"columns": ["a"]},
            "u": {
                "create": {"from": "t"},
                "columns": [
                    {"a[$n=1:500]": {"source": "a", "identifier": True}},
                    {"b": {"source": "{identifiers} || " * 500 + "a"}},
                ],
            },
        }
    ),
    "more than 100 steps": field({"transform": ["trim"] * 5000}),
    "longer than 10,000 characters": field(rules(f"pattern, regex: '{'[' * 200_000}'")),
    "more than 200 levels": expression(" OR ".join(["x = 'a'"] * 5000)),
}


LOAD_EACH = """
import json, sys, lineage
for text in json.load(sys.stdin):
    try:
        print(lineage.load_project({"model.yaml": text}) and "it loads")
    except lineage.LineageError as error:
        print(error.diagnostics[0].location, error.diagnostics[0].message)
"""


def test_refusals():
    command, given = [sys.executable, "-c", LOAD_EACH], json.dumps([*MODELS.values()])
    done = subprocess.run(command, input=given, preexec_fn=capped, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-500:]
    for words, line in zip(MODELS, done.stdout.splitlines(), strict=True):
        assert line.startswith("model.yaml:")
        assert words.rpartition(": ")[2] in line
