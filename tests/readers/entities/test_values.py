# ruff: noqa: E501
"""What each transform and rule makes of a value, on both engines."""

import csv
import json
import re
from datetime import datetime

import pytest
import yaml

from lineage import LineageError
from lineage.readers import load_project
from lineage.runtime.run import run
from tests.readers.entities.specs import entity, mapping, model, rules
from tests.runtime.warehouse import ask, contents

BAD = "rejected"
# The type, the path's members and the chain; then each input with its result as text.
CHAINS = {
    "int []": {"12": "12", " +7 ": "7", "12.0": "12", "12.7": BAD, "-0.4": BAD, "1e3": BAD, "0x1f": BAD, "1_000": BAD, "٣": BAD, "9223372036854775808": BAD, "-9223372036854775808": "-9223372036854775808", None: None},
    "decimal(5,2) []": {"1.005": "1.01", "-.5": "-0.50", "1e2": "100.00", "999.995": BAD, "NaN": BAD, "1,5": BAD, "Infinity": BAD},
    "bool []": {"TRUE": "true", " n": "false", "1": "true", "2": BAD, "tr": BAD, "on": BAD},
    "date []": {"2024-02-29": "2024-02-29", "2025-3-1": "2025-03-01", "2025-03-01T23:10": "2025-03-01", "2025-02-29": BAD, "0000-01-01": BAD, "today": BAD, "infinity": BAD, "03/01/2025": BAD},
    "timestamp []": {"2025-03-01": "2025-03-01 00:00:00", "2025-03-01T10:00:00+02:00": "2025-03-01 08:00:00", "2025-03-01 10:00:00.1234567": "2025-03-01 10:00:00.123457", "2025-03-01 24:00:00": BAD, "now": BAD},
    "variant []": {'{"b": [1, "a  b"], "a": null}': '{"b":[1,"a  b"],"a":null}', "7": "7", "seven": BAD, "[1,]": BAD, "NaN": BAD, '"\\u0000"': BAD, '"\\ud800"': BAD},
    "string .a.b []": {'{"a": {"b": "x"}}': "x", '{"a": {"b": [1, 2]}}': "[1,2]", '{"a": {"b": null}}': None, '{"a": 1}': None, "[]": None, "{a": BAD},
    "string .a []": {'{"a": 1.10}': "1.10", '{"a": 12345678901234567.89}': "12345678901234567.89", '{"a": 1, "a": [1e2]}': "[1e2]"},
    "int .a [to_int]": {'{"a": 3}': "3", '{"a": "4"}': "4", '{"a": true}': BAD, "{}": None},
    "string [trim, upper]": {" ab ": "AB"},
    "string [lower, {concat: \"'; --\"}]": {"Ab": "ab'; --", None: None},
    "string [{strip_prefix: a.}, {strip_suffix: $}]": {"a.a.b$$": "a.b$", "ab": "ab"},
    "string [{split_part: [-, 2]}]": {"a-b-c": "b", "a": ""},
    "int [{split_part: [-, 2]}, to_int]": {"a-1": "1", "a": None, "a-b": BAD},
    "string [{regex_extract: ['(\\w)-(\\d+)', 2]}]": {"x a-12 b-3": "12", "none": "", None: None},
    "string [{regex_extract: ['(a)b', 0]}]": {"cabd": "ab"},
    "string [{enum_map: [y, 'yes', no, 'no', 01, one]}]": {"y": "yes", "Y": "Y"},
    "int [to_int, {coalesce: 0}]": {None: "0", "junk": BAD},
    "int [{nullif: n/a}, to_int, {nullif: -1}]": {"n/a": None, "-1": None, "5": "5", "junk": BAD},
    "int [to_int, abs, {round: 2}]": {"-3": "3", "-9223372036854775808": BAD, "x": BAD},
    "int [{to_decimal: [5, 1]}, to_int]": {"3.0": "3", "3.5": BAD},
    "int [to_bool, to_int]": {"yes": "1"},
    "bool [to_int, to_bool]": {"-2": "true", "0": "false"},
    "decimal(3,1) [to_int, {to_decimal: [3, 1]}]": {"99": "99.0", "100": BAD},
    "decimal(9,4) [{to_decimal: [5, 2]}, {multiply: '-0.01'}]": {"123.45": "-1.2345", "x": BAD},
    "decimal(6,2) [{to_decimal: [5, 2]}, {divide: 3}]": {"2": "0.67", "-0.05": "-0.02"},
    "decimal(3,1) [{to_decimal: [2, 0]}, {divide: '0.1'}]": {"9": "90.0", "10": BAD},
    "decimal(3,1) [{to_decimal: [4, 2]}, {round: 1}]": {"-1.25": "-1.3", "99.99": BAD},
    "decimal(4,2) [{to_decimal: [4, 2]}, {coalesce: '1.5'}, abs]": {None: "1.50", "-2": "2.00"},
    "string [{to_decimal: [4, 2]}, to_string]": {"1.5": "1.50"},
    "string [{parse_date: ISO8601}, {coalesce: '2000-01-01'}, to_string]": {None: "2000-01-01"},
    "timestamp [{parse_ts: ISO8601}]": {"2025-03-01T10:00": "2025-03-01 10:00:00", "2025-03-01T10:00:00Z": "2025-03-01 10:00:00", "2025-03-01T10:00+01:00": BAD},
    "timestamp [{parse_ts: ISO8601}, {to_utc: UTC}]": {"2025-03-01T10:00:00Z": BAD},
    "timestamp [{parse_ts: ISO8601_INSTANT}]": {"2025-03-01T10:00:00Z": "2025-03-01 10:00:00", "2025-03-01 00:10-0530": "2025-03-01 05:40:00", "2025-03-01T10:00:00": BAD},
    "timestamp [{parse_ts: ISO8601}, {to_utc: Europe/Berlin}]": {"2025-07-01 12:00": "2025-07-01 10:00:00", "2025-10-26 02:30": "2025-10-26 01:30:00", "2025-03-30 02:30": "2025-03-30 01:30:00"},
    "timestamp [{parse_ts: ISO8601}, {to_utc: Japan}]": {"2025-07-01 12:00": "2025-07-01 03:00:00"},
    "timestamp [{parse_ts: ISO8601}, {to_utc: Etc/GMT+5}]": {"2025-07-01 12:00": "2025-07-01 17:00:00"},
    "date [{parse_date: '%Y-%j'}]": {"2024-366": "2024-12-31", "2025-60": "2025-03-01", "2025-366": BAD, "2025-0": BAD, "2025-x": BAD},
    "date [{parse_date: '%F %R'}]": {"2025-03-01 23:59": "2025-03-01", "2025-03-01 25:00": BAD},
    "variant [{json_path: $.a.b}]": {'{"a": {"b": "x"}}': '"x"', '{"a": {"b": {"c": 1}}}': '{"c":1}', "{}": None, "{": BAD},
    "string [{json_path: $.a}, {coalesce: none}, to_string]": {'{"a": "x"}': '"x"', "{}": '"none"'},
    "variant [to_int]": {"5": "5", None: None},
}  # fmt: skip
FORMATS = {
    "%d/%m/%Y": ["1/2/2025", "31/12/1999", "31/02/2025", "1/13/2025", "1/2/25", "1/2/2025 x"],
    "%y%j %X": ["24060 10:05:09", "24367 10:05:09"],
    "%Y%m%d": ["20250301", "20251301"],
    "%d %b %y %I:%M %p": ["5 mar 68 12:05 AM", "5 Mar 69 12:05 pm", "5 Mrz 25 1:00 PM", "5 Mar 25 13:00 PM"],
    "%A, %B %d (%Y) %H.%M.%S.%f": ["Monday, March 3 (2025) 7.5.9.25", "Monday, March 3 (2025) 24.00.00.0"],
}  # fmt: skip
PATTERNS = [
    r"^\d+$",
    r"^\w\s\W$",
    r"^a.b$",
    r"^[^\d-]{2,3}$|^x$",
    r"^(?:ab){300}$",
    r"^a{2,400}$",
    r"^[]a-c-e[&&]+$",
    r"^\d{02}$",
]
TEXTS = [
    "12",
    "٣",
    "12\n",
    "a !",
    "é !",
    "a\nb",
    "a.b",
    "x",
    "a-",
    "]&[e",
    "d",
    "ab" * 300,
    "a" * 400,
    "a" * 401,
]


def run_fields(db, folder, fields, inputs):
    """Each input is a row of its own. Gives its value as text and its fired rules, in order."""
    rows = [(name, value) for name, values in zip(fields, inputs, strict=True) for value in values]
    with (folder / "ms.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["id", *fields])
        writer.writeheader()
        writer.writerows({"id": at, name: value} for at, (name, value) in enumerate(rows))
    kinds, mapped = ({name: pair[at] for name, pair in fields.items()} for at in (0, 1))
    run(load_project({"m.yaml": model({"m": entity(kinds)}, mapping("m", mapped))}), db, folder)
    texts = ", ".join(f"CAST({name} AS TEXT)" for name in fields)
    found = {
        int(at): (dict(zip(fields, values, strict=True))[rows[int(at)][0]], flags)
        for at, flags, *values in ask(db, f"SELECT id, _quality_flags, {texts} FROM silver.m")
    }
    for at, failed in ask(db, "SELECT raw ->> 'id', failed_rules FROM silver.m__reject"):
        found[int(at)] = BAD, failed
    return [found[at] for at in range(len(rows))]


def test_transforms(db, tmp_path):
    fields = {}
    for at, written in enumerate(CHAINS):
        kind, members, steps = re.fullmatch(r"(\S+) (\.\S+|) ?(\[.*)", written).groups()
        steps = yaml.load(steps, yaml.BaseLoader)
        fields[f"f{at}"] = kind, {"from": f"$.f{at}{members}", "transform": steps}
    found = iter(run_fields(db, tmp_path, fields, CHAINS.values()))
    assert {c: {given: next(found)[0] for given in CHAINS[c]} for c in CHAINS} == CHAINS


def test_formats_read_what_python_reads(db, tmp_path):
    def by_python(text, form):
        try:
            return datetime.strptime(text, form)
        except ValueError:
            return BAD

    fields = {
        f"f{at}": ("timestamp", {"transform": [{"parse_ts": f}]}) for at, f in enumerate(FORMATS)
    }
    found = [
        v if v == BAD else datetime.fromisoformat(v)
        for v, _ in run_fields(db, tmp_path, fields, FORMATS.values())
    ]
    assert found == [by_python(text, form) for form, texts in FORMATS.items() for text in texts]


@pytest.mark.filterwarnings("ignore:Possible (nested|set)")
def test_patterns_match_what_python_matches(db, tmp_path):
    fields = {
        f"f{at}": ("string", rules(f"pattern, regex: '{p}'")) for at, p in enumerate(PATTERNS)
    }
    found = run_fields(db, tmp_path, fields, [TEXTS] * len(PATTERNS))
    wanted = [bool(re.fullmatch(p, text, re.ASCII)) for p in PATTERNS for text in TEXTS]
    assert [value != BAD for value, _ in found] == wanted


def test_rules_and_their_names(db, tmp_path):
    flagging = {
        "Day": ("date", "range, min: '2025-01-01', max: '2025-01-31T12:00'"),
        "n": ("int", "range, min: 5", "range, min: '0.5'", "length, max: 1"),
        "b": ("bool", "in_set, values: [true]"),
        "v": ("variant", "unique"),
    }
    fields = {name: (kind, rules(*own, on_fail="flag")) for name, (kind, *own) in flagging.items()}
    inputs = [["2024-12-31", "2025-01-31"], ["0", "4", "10"], ["no"], ["[1, 2]", "[1,2]", "[3]"]]
    assert [flags for _, flags in run_fields(db, tmp_path, fields, inputs)] == [
        *(["day_range"], []),
        *(["n_range_min", "n_range_min_2"], ["n_range_min_2"], ["n_length_max"]),
        ["b_in_set"],
        *(["v_unique"], ["v_unique"], []),
    ]


def test_a_reject_keeps_more_columns_than_one_call_takes(db, tmp_path):
    names = [f"c{at}" for at in range(60)]
    (tmp_path / "ms.csv").write_text(f"id,x,{','.join(names)}\n1,bad,{','.join(names)}\n")
    text = model(
        {"m": entity({"x": "int"})}, mapping("m", {"x": {}}, unmapped=[f"$.{n}" for n in names])
    )
    run(load_project({"m.yaml": text}), db, tmp_path)
    ((raw,),) = ask(db, "SELECT CAST(raw AS TEXT) FROM silver.m__reject")
    assert json.loads(raw).items() >= {name: name for name in names}.items()


# Each with the rows that it flags.
EXPRESSIONS = {
    "a / b <= 0.5": "p",
    "a / 2 / 2 <> 0.75": "p",
    "a % b = 0": "p",
    "price / b < 0.25": "p",
    "day <= current_date AND day < now()": "q",
    "year(day) - month(day) - day(day) = 2015": "q",
    "date_diff('day', day, DATE '2020-03-01') * 2 = 54": "q",
    "NOT contains(code, 'b') OR len(code) > 2": "p",
    "ends_with(code, 'b')": "q",
    "CAST(code AS int) > 0": "pq",
    "COALESCE(CAST(NULLIF(code, 'x') AS date), day) IS NOT NULL": "p",
    "code = 'ab' OR code::int > 0": "q",
    "NOT (code <> 'ab' AND code::int > 0)": "q",
    "CASE code WHEN 'x' THEN TRUE ELSE code::int > 0 END": "p",
    "COALESCE(NULLIF(a, 0), code::int) = 3": "q",
    "CAST(price AS int) = 2": "q",
    "CAST(a * 100000 AS smallint) >= 0": "p",
    "NOT regexp_matches(ifnull(NULLIF(code, 'ab'), '1'), '[0-9]')": "p",
}


def test_expressions_mean_what_they_do_in_duckdb(db, tmp_path):
    kinds = {"a": "int", "b": "int", "price": "decimal(5,2)", "day": "date", "code": "string"}
    listed = [
        {"rule": "expression", "name": f"e{at}", "expr": expr, "on_fail": "flag"}
        for at, expr in enumerate(EXPRESSIONS)
    ]
    text = model({"m": entity(kinds, quality=listed)}, mapping("m", {name: {} for name in kinds}))
    (tmp_path / "ms.csv").write_text(
        "id,a,b,price,day,code\np,3,4,1.50,2020-02-03,ab\nq,0,0,1,9000-01-01,x\n"
    )
    run(load_project({"m.yaml": text}), db, tmp_path)
    flags = ask(db, "SELECT id, _quality_flags FROM silver.m ORDER BY id")
    assert {
        rule["expr"]: "".join(row for row, names in flags if rule["name"] in names)
        for rule in listed
    } == EXPRESSIONS


def test_a_cast_that_fails_in_a_rule_stops_at_its_record(db, tmp_path):
    rule = {"rule": "expression", "name": "own", "expr": "code::int > 0", "on_fail": "fail"}
    text = model({"m": entity({"code": "string"}, quality=[rule])}, mapping("m", {"code": {}}))
    (tmp_path / "ms.csv").write_text("id,code\np,1\nq,\nr,one\n")
    with pytest.raises(LineageError, match=r"ms\.csv:4: .*m_own"):
        run(load_project({"m.yaml": text}), db, tmp_path)


def test_a_source_says_how_its_files_are_written(tmp_path):
    settings = {"files": "{table}_*.txt", "encoding": "cp1251", "delimiter": "~", "header": False}
    mapped = mapping("m", {"x": {}}) | settings | {"source_columns": ["x", "id"]}
    (tmp_path / "ms_1.txt").write_bytes("1.5~Да\n1,5~Нет\n".encode("cp1251"))
    text = model({"m": entity({"x": "decimal(3,1)"})}, mapped)
    run(load_project({"m.yaml": text}), db := str(tmp_path / "w.duckdb"), tmp_path)
    assert ask(db, "SELECT id, CAST(x AS TEXT), _record FROM silver.m") == [("Да", "1.5", 1)]
    assert ask(db, "SELECT raw ->> 'x', _record FROM silver.m__reject") == [("1,5", 2)]


def test_averages_and_a_rejects_key_read_as_plain_values(db, tmp_path):
    kinds = {"at": "timestamp", "rate": "decimal(4,2)", "x": "decimal(4,2)"}
    mapped = mapping("m", {"x": {}})
    mapped["key"] |= {name: {"from": f"$.{name}"} for name in ("at", "rate")}
    check = {"name": "c", "left": "avg(m.x) by id", "right": "max(m.x) by id", "on_fail": "fail"}
    entities = {"m": entity(kinds, key=["id", "at", "rate"])}
    text = model(entities, mapped, reconcile=[check | {"tolerance": "0.05"}])
    lines = (f"a,2025-01-01T10:00,{at}.5,{x}\n" for at, x in enumerate(("1.1", "1.2", "bad")))
    (tmp_path / "ms.csv").write_text("id,at,rate,x\n" + "".join(lines))
    run(load_project({"m.yaml": text}), db, tmp_path)
    shown = "CAST(left_value AS TEXT), CAST(difference AS TEXT), within_tolerance"
    assert ask(db, f"SELECT {shown} FROM silver.c__reconcile") == [("1.15", "0.05", True)]
    ((key,),) = ask(db, "SELECT CAST(key_values AS TEXT) FROM silver.m__reject")
    assert json.loads(key) == {"id": "a", "at": "2025-01-01 10:00:00", "rate": 2.5}


def test_a_redacted_column_reaches_only_the_entity_that_reads_it(tmp_path):
    hiding = entity({"x": "int"}, quarantine={"retention": "1d", "redact": ["$.ssn"]})
    entities = {"hides": hiding, "lists": entity({"x": "int"}), "reads": entity({"ssn": "string"})}
    listing = (mapping(name, {"x": {}}, "people", ["$.ssn"]) for name in ("hides", "lists"))
    text = model(entities, *listing, mapping("reads", {"ssn": {}}, "people"))
    (tmp_path / "people.csv").write_text("id,x,ssn\n1,bad,SECRET\n")
    run(load_project({"m.yaml": text}), db := str(tmp_path / "w.duckdb"), tmp_path)
    holders = {table for table, rows in contents(db).items() if "SECRET" in repr(rows)}
    assert holders == {"bronze.people", "silver.reads"}
