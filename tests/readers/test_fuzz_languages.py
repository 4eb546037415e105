"""Damaged models in both YAML languages: a placed diagnostic or working SQL, never a traceback."""

import re
import warnings
from itertools import product

import duckdb
import pytest
import yaml

from lineage import LineageError, Target, build_graph, compile_project, load_project
from lineage.model import Location
from lineage.readers.entities.regexes import portable
from lineage.readers.yaml.key_schema import Word
from tests.fuzzing import fuzz, mutate_text, mutate_yaml
from tests.readers.domain.support import RAW
from tests.readers.entities.specs import DEDUPE, entity, mapping, model, rules

DOMAIN = """
d:
  schema: d
  schema.audit: audit
  index: all
  delimiter: tab
  tables:
    loaded:
      source_columns: [id, x]
      columns:
        - id: {type: INT NOT NULL, source: 0, index: {using: hash}}
        - dx[$n=1:2,a]: {source: code_$n, description: {text: Code $n, unit: [a]}}
        - month: {type: INT, source: {type: range, values: [1, 2]}}
        - paid: {source: {type: multi_column, pattern: "p_{:02d}"}}
        - twice: {type: INT, source: {type: generated, code: GENERATED ALWAYS AS (id * 2) STORED}}
        - n: {source: {type: compute, parameters: [id], columns: [x], code: "{1} + int({2})"}}
      primary_key: [id, month]
      indices: {i: {columns: [id, n], unique: true}}
      children:
        part: {hard_linked: true, columns: [x], invalid.records: {action: ignore}}
    visits:
      create: {type: view, from: [raw.visits_*], exclude: [visits_9]}
      columns:
        - id
        - st: {source: [st, state]}
        - born: {type: date, cast: {"*": "to_date({column_name}, 'YYYYMMDD')"}}
        - ms: {source: m_$m, m: [1, 2], optional: true}
        - next: {source: (id + 1)}
    people:
      create: {from: visits, group by: [st]}
      invalid.records: {action: insert, target: {schema: $schema.audit}}
      columns:
        - st
        - quality: VARCHAR(12) DEFAULT 'PASS'
        - born: {source: MIN(born), identifier: true, tags: [pii]}
        - ways: {source: "COUNT(DISTINCT {identifiers})"}
        - name: {source: {select: MAX(name), from: raw.states, where: name <> ''}}
    named:
      create: {type: materialized view, select: "*", from: people natural join raw.states}
      columns: [name: {source: None}]
"""
DOMAIN_WORDS = ["{identifiers}", "{column_name}", "$m", "x[$n=1:3]", "None", "raw.*", "visits"]
DOMAIN_WORDS += ["create", "select", "group by", "children", "generated", "table", "UNION SELECT"]

FIELDS = {
    "code": ("string", {"transform": ["trim", {"enum_map": ["a", "b"]}], **rules("in_enum")}),
    "n": ("int", {"from": "$.doc.n", **rules("range, min: 0", "unique", "in_set, values: [1]")}),
    "price": ("decimal(9,4)", {"transform": [{"to_decimal": [5, 2]}, {"multiply": "0.01"}]}),
    "at": ("timestamp", {"transform": [{"parse_ts": "ISO8601"}, {"to_utc": "Japan"}]}),
    "doc": ("variant", {"transform": [{"json_path": "$.a"}, {"coalesce": "none"}]}),
}
ROW_RULES = [
    {"rule": "referential", "via": "of", "on_missing": "unknown_member"},
    {"rule": "expression", "name": "own", "expr": "code::int / n > 1", "on_fail": "fail"},
]
CHECK = {"name": "c", "left": "sum(m.n) by id", "right": "m.n", "tolerance": 0, "on_fail": "flag"}
FLATTEN = [{"via": "of", "prefix": "p_"}, {"date": "at", "role": "seen"}]
ENTITIES = model(
    {
        "p": entity({"x": {"type": "int", "assert": {"min": 0, "regex": "[0-9]"}}}),
        "m": entity(
            {name: pair[0] for name, pair in FIELDS.items()},
            dedupe=DEDUPE,
            quality=ROW_RULES,
            partition_by=["days(at)"],
            quarantine={"retention": "1d", "redact": ["$.ssn"]},
        ),
    },
    mapping("p", {"x": {}}) | {"delimiter": ";", "files": "p*.csv"},
    mapping("m", {name: pair[1] for name, pair in FIELDS.items()}, unmapped=["$.ssn"]),
    {
        "metrics_version": 1,
        "metrics": {
            "total": {"grain": "m", "additivity": "additive", "agg": "sum", "expr": "n"},
            "share": {
                "additivity": "ratio",
                "ratio": {"numerator": "total", "denominator": "total"},
            },
        },
    },
    {
        "marts_version": 1,
        "marts": {"w": {"grain": "m", "base": "m", "flatten": FLATTEN, "measures": ["share"]}},
    },
    relationships=[
        {"name": "of", "from": "m", "to": "p", "via": {"code": "id"}, "cardinality": "many_to_one"}
    ],
    reconcile=[CHECK],
)
ENTITY_WORDS = ["m", "p", "id", "n", "doc", "at", "_load_id", "_source", "$._file", "$.a.b", "fail"]
ENTITY_WORDS += ["variant", "bool", "date", "to_int", "to_string", "abs", "coercible", "length"]


def check(text):
    """Whether the model loads and compiles."""
    try:
        project = load_project({"raw.yaml": RAW, "model.yaml": text})
        build_graph(project)
        for dialect in ("duckdb", "postgres"):
            compile_project(project, Target.SQL, dialect)
    except LineageError as error:
        assert any(found.severity == "error" for found in error.diagnostics)
        assert all(one.location and one.location.line and one.fix for one in error.diagnostics), (
            str(error)
        )
        return False
    return True


def mutate_document(text, chance, tokens):
    documents = text.split("---\n")
    at = chance.randrange(len(documents))
    documents[at] = mutate_yaml(documents[at], chance, tokens)
    return "\n---\n".join(documents)


@pytest.mark.parametrize(
    ("text", "words", "rounds"),
    [(DOMAIN, DOMAIN_WORDS, 60), (ENTITIES, ENTITY_WORDS, 40)],
    ids=["domain", "entities"],
)
def test_models(text, words, rounds):
    assert check(text)
    fuzz(check, [text], mutate_document, rounds=rounds, tokens=words)


def field(kind, given=None, **more):
    entities = {"m": entity({"n": kind}, quarantine=None, quality=more.pop("quality", None))}
    return model(entities, mapping("m", {"n": given or {}}), **more)


def expression(expr):
    rule = {"rule": "expression", "name": "own", "expr": expr, "on_fail": "flag"}
    return field("string", quality=[rule]).replace(
        "    grain:", "    quarantine: {retention: 1d}\n    grain:"
    )


SMALL_LANGUAGES = {
    "sides": (
        lambda side: field("int", reconcile=[CHECK | {"left": side}]),
        ["sum(m.n) by id", "count( m.id ) by id, id", "m.n"],
        ["avg", " by ", "m.id", "_file"],
    ),
    "formats": (
        lambda form: field("date", {"transform": [{"parse_date": form}]}),
        ["%d/%m/%Y", "%y%j %I:%M %p", "%A, %-d %B (%Y) %T.%f %%"],
        ["%Y", "%j", "%z", "%F", "%-", "%H"],
    ),
    "extractions": (
        lambda regex: field("string", {"transform": [{"regex_extract": [regex, 1]}]}),
        [r"(?i)^(?P<a>\w+?)-([[:digit:]]{2,3})\b", r"(a|b)[^]\d-]*\.$"],
        ["(?<n>", "(?:", "(?=", r"\1", "{2}", "[", r"\Z"],
    ),
    "expressions": (
        expression,
        [
            "CASE n WHEN 'a' THEN n::int / 2 > 1 END",
            "len(n) % 2 = 0 OR COALESCE(n::date, now()) < now()",
        ],
        ["::int", " AND ", "year(", "NULL", "ARRAY[", " IN ", "(SELECT 1)"],
    ),
    "wildcards": (
        lambda name: yaml.safe_dump(
            {"d": {"tables": {"t": {"columns": [{name: {"source": "x$n"}}]}}}}
        ),
        ["dx[$n=1:3]", "a_[ $n = 1 : 2, b,c ]_z"],
        ["$n", "[$n=1:2]", "999"],
    ),
}


@pytest.mark.parametrize(
    ("build", "samples", "words"), SMALL_LANGUAGES.values(), ids=SMALL_LANGUAGES
)
def test_small_languages(build, samples, words):
    assert check(build(samples[-1]))
    fuzz(lambda text: check(build(text)), samples, mutate_text, rounds=25, tokens=words)


PATTERNS = [r"^[a-c\d-]+\.?$", r"^(?:a|\W){1,2}[^]\s]$|^$", r"^\D?[+-a&&[^]*.$", r"^(?:\w-?){2}\]$"]
PATTERN_WORDS = ["(?:", "[^", "{0}", "{2,}", r"\d", r"\S", r"\-", r"\n", "a-c", "--", "$|^", "[:"]
TEXTS = ["".join(text) for size in range(4) for text in product("ab1-]^& \né.", repeat=size)]


def test_an_accepted_pattern_matches_in_duckdb_what_it_does_in_python():
    connection, compared = duckdb.connect(), []
    connection.execute("CREATE TABLE texts AS SELECT unnest(?) AS text", [TEXTS])

    def compare(regex):
        if "|||" in regex:  # Python backtracks through empty alternatives for minutes
            return
        try:
            written = portable(Word.placed(regex, Location("model.yaml", 1)))
        except LineageError:
            return
        found = connection.execute("FROM texts WHERE regexp_matches(text, ?)", [written])
        with warnings.catch_warnings(action="ignore"):
            matches = re.compile(regex, re.ASCII).fullmatch
        assert {text for (text,) in found.fetchall()} == set(filter(matches, TEXTS))
        compared.append(regex)

    fuzz(compare, PATTERNS, mutate_text, rounds=600, tokens=PATTERN_WORDS)
    assert len(compared) > 20
