"""Text that looks like SQL, a template or a parameter comes out of a run as it went in."""

import csv

import yaml

from lineage import load_project, run
from tests.readers.entities.specs import entity, mapping, model
from tests.runtime.warehouse import ask

ODD = r"""it's "a"; -- \n \ {{ x }} {0} $1 $$ $type %s ? :x /* ("""
NAME = r"o'k; -- \ {{x}} $1 %s ?"


def write(path, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)


def test_in_the_entity_language(db, tmp_path):
    def flag(rule, **parameters):
        return {"rule": rule, "on_fail": "quarantine", **parameters}

    regex = "".join(c if c.isalnum() else f"\\{c}" for c in ODD)
    steps = [{"strip_prefix": ODD}, {"enum_map": ["x", ODD]}]
    checks = [flag("in_enum"), flag("in_set", values=[ODD]), flag("pattern", regex=f"^{regex}$")]
    fields = {
        NAME: {"transform": steps, "quality": checks},
        "filled": {"transform": [{"nullif": ODD}, {"coalesce": ODD}, {"concat": ODD}]},
    }
    described = {"type": "string", "description": ODD, "assert": {"enum": [ODD]}}
    one = entity({NAME: described, "filled": "string"}, grain=ODD, description=ODD, key=["id"])
    write(tmp_path / "ms.csv", ["id", NAME, "filled"], [1, ODD + "x", ODD], [2, "y", ""])
    run(load_project({"m.yaml": model({"m": one}, mapping("m", fields))}), db, tmp_path)
    assert ask(db, f'SELECT "{NAME}", filled FROM silver.m') == [(ODD, ODD + ODD)]
    ((raw,),) = ask(db, "SELECT CAST(raw AS TEXT) FROM silver.m__reject")
    assert yaml.safe_load(raw)[NAME] == "y"


def test_in_the_domain_language(db, tmp_path):
    quoted = "'" + ODD.replace("'", "''") + "'"
    slots = "'{identifiers} {column_name}'"
    columns = [{NAME: {"description": ODD, "index": NAME}}, {"d": f"TEXT DEFAULT {quoted}"}]
    cast = {"type": "TEXT", "cast": {"*": f"{{column_name}} || {slots}"}}
    tables = {
        "t": {"columns": columns, "primary_key": [NAME], "description": ODD},
        "u": {"create": {"from": ["t"]}, "columns": [{NAME: cast}, "d"]},
        NAME: {
            "create": {"from": "u", "type": "view"},
            "columns": [NAME, "d", {"s": {"source": f"{slots} || {quoted}"}}],
        },
    }
    write(tmp_path / "t.csv", [NAME], [ODD])
    run(load_project({"d.yaml": yaml.safe_dump({"d": {"tables": tables}})}), db, tmp_path)
    plain = slots.strip("'")
    assert ask(db, f'SELECT "{NAME}", d, s FROM "{NAME}"') == [(ODD + plain, ODD, plain + ODD)]
